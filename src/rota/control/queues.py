"""Showing and changing queues and their members."""

import json
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from rota import wire
from rota.control import picture, users
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound
from rota.scheduler.reasons import overpromised
from rota.scheduler.resources import BASIC, scale_of
from rota.scheduler.rules import DEFAULT_QUEUE, Amounts
from rota.scheduler.state import State
from rota.spec.document import Document, parse_document
from rota.spec.overrides import set_value
from rota.spec.problems import validate
from rota.spec.queues import QueueSpec
from rota.spec.scalars import Plain
from rota.store import audit, people, projects, queries, queues
from rota.store.listing.counts import count_by_state
from rota.store.listing.filters import JobFilter
from rota.text import plural, quote, suggest

_OF_ITS_OWN_ADMINISTRATORS = ("description", "user_limit", "min_priority", "max_priority")
_NAMED_BY_ANY_TEXT = ("gpu_models", "devices")


class QueueEdit(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    source: str | None = None
    """All its settings, as YAML or JSON. Without it, those that it has are kept."""
    filename: str = "queue"
    changes: dict[str, Any] = {}
    """By paths such as `guarantee.gpu`. Null or empty text unsets one."""
    adopt_jobs: bool = False
    """Of a new queue: let its members see the jobs of a removed queue of the same name."""


def listing(engine: Engine, caller: Caller) -> list[wire.QueueInfo]:
    now = time.time()
    with engine.stores.database.read() as connection, engine.occupancy.look(connection, now) as (state, _):
        usages = engine.occupancy.recent_usage(connection, state, now)
        return _described(connection, caller, state, usages)


def _described(
    connection: Connection, caller: Caller, state: State, usages: Mapping[str, float]
) -> list[wire.QueueInfo]:
    specs, members = queues.load(connection), people.all_members(connection)
    counts = Counter[tuple[str, str]]()
    for (queue, job_state), count in queries.counts_by_queue(connection).items():
        counts[state.rules.account_for(queue), job_state] += count
    infos, is_divided = [], any(queue.guarantee for queue in state.rules.queues.values())
    for name, spec in ({DEFAULT_QUEUE: QueueSpec()} | specs).items():
        account = state.accounts.of(name)
        due = {**account.rules.guarantee, "gpu": account.rules.guaranteed_gpus} if is_divided else {}
        its = (
            wire.Member(name=m.name, role=m.role, from_sign_in=m.from_sign_in)
            for m in members
            if m.queue == name
        )
        infos.append(
            wire.QueueInfo(
                name=name,
                settings=spec.model_dump(mode="json", exclude_defaults=True),
                guarantee=_shown(account.rules.guarantee),
                ceiling=_shown(account.rules.ceiling),
                used=_shown(dict.fromkeys(BASIC, 0) | +account.held),
                borrowed=_shown({each: max(account.held[each] - most, 0) for each, most in due.items()}),
                recent_usage=round(usages.get(name, 0.0), 6),
                running=sum(counts[name, each] for each in queries.ACTIVE_STATES),
                waiting=counts[name, "queued"],
                in_review=counts[name, "review"],
                my_roles=sorted(caller.roles.get(name, ())),
                members=list(its) if caller.is_admin or name in caller.roles else None,
            )
        )
    return infos


def save(engine: Engine, caller: Caller, name: str, edit: QueueEdit) -> wire.QueueChange:
    with engine.announcing(picture.QUEUES_CHANGED) as connection:
        specs = queues.load(connection)
        if is_new := name not in specs and name != DEFAULT_QUEUE:
            caller.require_admin()
        if (twin := {each.lower(): each for each in (*specs, DEFAULT_QUEUE)}.get(name.lower(), name)) != name:
            raise Conflict(f"there is a queue {twin} already; two names cannot differ only in letter case")
        if is_new and not edit.adopt_jobs:
            _require_unused_name(connection, caller, name)
        before = specs.get(name) or QueueSpec()
        spec = specs[name] = validate(QueueSpec, _document(name, before, edit))
        changed = [key for key in QueueSpec.model_fields if getattr(spec, key) != getattr(before, key)]
        if not caller.is_admin and (
            beyond := [key for key in changed if key not in _OF_ITS_OWN_ADMINISTRATORS]
        ):
            allowed = ", ".join(_OF_ITS_OWN_ADMINISTRATORS)
            raise Forbidden(
                f"`{beyond[0]}` takes an administrator of the server; one of a queue sets {allowed}"
            )
        if spec.organisation:
            users.require_organisation(connection, spec.organisation)
        queues.save(connection, name, spec)
        settings = spec.model_dump(mode="json", exclude_defaults=True)
        caller.did(connection, "queue.set", name, json.dumps({key: settings.get(key) for key in changed}))
        warnings = _earlier_jobs(
            connection, name, is_new=is_new, is_reviewed=any(key.startswith("review") for key in changed)
        )
    return wire.QueueChange(settings=settings, warnings=warnings + _warnings(engine, specs, name))


def remove(engine: Engine, caller: Caller, name: str) -> None:
    with engine.announcing(picture.QUEUES_CHANGED) as connection:
        _require(connection, name)
        if count := sum(
            n
            for (queue, _), n in queries.counts_by_queue(connection, get_args(wire.JobKind)).items()
            if queue == name
        ):
            raise Conflict(f"the queue {name} has {plural(count, 'open job')}; see `rota ls --queue {name}`")
        for project in projects.listing(connection):
            # Any peer can send an invitation, which starts out in the default queue.
            if project.queue == name and (name, project.standing) != (DEFAULT_QUEUE, "invited"):
                raise Conflict(
                    f"the project {project.name} uses the queue {name}; "
                    f"move it first, with `rota project edit {project.name} --queue OTHER`"
                )
        queues.remove(connection, name)
        # That one always exists, and only loses its settings.
        if name != DEFAULT_QUEUE:
            people.revoke(connection, queue=name)
        caller.did(connection, "queue.remove", name)


def grant(engine: Engine, caller: Caller, name: str, member: str, role: wire.QueueRole) -> None:
    with engine.stores.database.write() as connection:
        _require(connection, name)
        if member.startswith(people.ORGANISATION):
            users.require_organisation(connection, member.removeprefix(people.ORGANISATION))
        elif member == engine.options.owner:
            raise Conflict(f"{member} holds the server's own token, and so has every role already")
        else:
            users.find(connection, member)
        people.grant(connection, name, member, role)
        caller.did(connection, "queue.grant", name, f"{role} to {member}")


def revoke(engine: Engine, caller: Caller, name: str, member: str, role: wire.QueueRole | None) -> None:
    matching: dict[str, object] = {"role": role} if role else {}
    matching |= {"from_sign_in": False} if engine.options.oidc else {}
    with engine.stores.database.write() as connection:
        if count := people.revoke(connection, queue=name, name=member, **matching):
            caller.did(connection, "queue.revoke", name, f"{role or 'every role'} from {member}")
        by_group = people.roles_by_group(connection, member)
    if kept := sorted(each for queue, each in by_group if queue == name and role in (None, each)):
        told = f"{member} is still {' and '.join(kept)} in the queue {name}"
        raise Conflict(f"{told}, {users.by_a_group(member)}")
    if not count:
        raise NotFound(f"{quote(member)} has no {f'role {role}' if role else 'role'} in the queue {name}")


def _require(connection: Connection, name: str) -> None:
    if name not in (known := [DEFAULT_QUEUE, *queues.load(connection)]):
        raise NotFound(f"there is no queue {quote(name)}; {suggest(name, known, 'queues')}")


def _require_unused_name(connection: Connection, caller: Caller, name: str) -> None:
    """A job is seen by its queue's name, which another team could otherwise inherit."""
    if not audit.page(connection, {"action": "queue.remove", "target": name}, since=0, before=None, limit=1):
        return
    if count := queries.count_of_others(connection, name, caller.name):
        raise Conflict(
            f"a removed queue named {name} has left {plural(count, 'job')}, which the new one's members "
            "would see; choose another name, or allow that with --adopt-jobs"
        )


def _document(name: str, before: QueueSpec, edit: QueueEdit) -> Document:
    document = Document(f"queue {name}", before.model_dump(mode="json", exclude_defaults=True))
    if edit.source is not None:
        document = parse_document(edit.source, edit.filename)
        if not document.value:
            raise InvalidInput(f"{edit.filename}: holds no setting, and would replace all that the queue has")
    if edit.changes and not isinstance(document.value, dict):
        raise InvalidInput(f"{document.name}: expected a mapping of `key: value` lines")
    for written, value in edit.changes.items():
        path = tuple(written.split(".", 2))
        set_value(document, path, Plain(value) if isinstance(value, str) else value, quote(written)[1:-1])
        if value in (None, "") and len(path) == 3 and path[1] in _NAMED_BY_ANY_TEXT:
            with suppress(AttributeError, KeyError, TypeError):  # Validation reports a wrong type.
                document.value[path[0]][path[1]].pop(path[2], None)
    return document


def _earlier_jobs(connection: Connection, name: str, *, is_new: bool, is_reviewed: bool) -> list[str]:
    counts = count_by_state(connection, JobFilter(queue=name, within="*")) if is_new or is_reviewed else {}
    warnings = [f"its members will see the {plural(sum(counts.values()), 'earlier job')} that name it"] * (
        is_new and bool(counts)
    )
    if is_reviewed and (count := sum(counts.get(state, 0) for state in ("waiting", "queued", "paused"))):
        warnings.append(
            f"a review is decided at submission, so this leaves {plural(count, 'waiting job')} unchanged"
        )
    return warnings


def _warnings(engine: Engine, specs: Mapping[str, QueueSpec], name: str) -> list[str]:
    state = State(picture.rules_of(specs, engine.options.scheduler))
    if not state.set_nodes([node.at_its_best() for node in engine.backend.nodes()]):
        return []
    if specs[name].nodes:
        has_some = any(name in room.node.queues for room in state.floor.rooms.values())
        return (
            [] if has_some else ["no node matches its `nodes`, so none of its jobs can run; see `rota nodes`"]
        )
    return overpromised(state)


def _shown(amounts: Amounts) -> dict[str, float]:
    return {resource: amount / scale_of(resource) for resource, amount in amounts.items()}
