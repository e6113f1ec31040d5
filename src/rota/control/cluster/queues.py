import json
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

from sqlalchemy import Connection

from rota import wire
from rota.control import cluster_state
from rota.control.context import Context
from rota.control.identity import users
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound
from rota.lifecycle.status import KINDS_WITH_TASKS
from rota.scheduler.reasons import overcommitted
from rota.scheduler.resources import BASIC, scale_of
from rota.scheduler.rules import DEFAULT_QUEUE, Amounts
from rota.scheduler.state import State
from rota.spec.fields import StrictModel
from rota.spec.overrides import set_value
from rota.spec.queues import QueueSpec
from rota.spec.yaml.document import Document, parse_document
from rota.spec.yaml.problems import validate
from rota.spec.yaml.scalars import Plain
from rota.store import audit, queues
from rota.store import users as stored_users
from rota.store.federation import projects
from rota.store.jobs import queries
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter
from rota.text import plural, quote, suggest

_QUEUE_ADMIN_KEYS = ("description", "user_limit", "min_priority", "max_priority")
_FREE_FORM_KEYS = ("gpu_models", "devices")


class QueueEdit(StrictModel):
    source: str | None = None
    """This YAML or JSON replaces all the queue's settings. Without it, they are kept."""
    filename: str = "queue"
    changes: dict[str, Any] = {}
    """These settings change, by paths such as `guarantee.gpu`. Null or empty text unsets one."""
    adopt_jobs: bool = False
    """A new queue's members may see the jobs of a removed queue of the same name."""


def listing(context: Context, caller: Caller) -> list[wire.QueueInfo]:
    now = time.time()
    with context.stores.database.read() as connection, context.cluster.read(connection, now) as (state, _):
        usages = context.cluster.recent_usage(connection, state, now)
        return _described(connection, caller, state, usages)


def _described(
    connection: Connection, caller: Caller, state: State, usages: Mapping[str, float]
) -> list[wire.QueueInfo]:
    specs, members = queues.load(connection), stored_users.all_members(connection)
    counts = Counter[tuple[str, str]]()
    for (queue, job_state), count in queues.count_open_jobs(connection, KINDS_WITH_TASKS).items():
        counts[state.rules.account_for(queue), job_state] += count
    infos, is_divided = [], any(queue.guarantee for queue in state.rules.queues.values())
    for name, spec in ({DEFAULT_QUEUE: QueueSpec()} | specs).items():
        account = state.accounts.of(name)
        due = {**account.rules.guarantee, "gpu": account.rules.guaranteed_gpus} if is_divided else {}
        its = (m for m in members if m.queue == name)
        shown = [wire.Member(name=m.name, role=m.role, from_sign_in=m.from_sign_in) for m in its]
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
                members=shown if caller.is_admin or name in caller.roles else None,
            )
        )
    return infos


def save(
    context: Context, caller: Caller, name: str, edit: QueueEdit, conditions: Conditions
) -> wire.QueueChange:
    with context.announcing(cluster_state.QUEUES_CHANGED) as connection:
        specs = queues.load(connection)
        if not conditions.claim(connection):
            settings = specs.get(name, QueueSpec()).model_dump(mode="json", exclude_defaults=True)
            return wire.QueueChange(settings=settings, warnings=[])
        is_new = name not in specs and name != DEFAULT_QUEUE
        conditions.check("queue", name, exists=not is_new)
        if is_new:
            caller.require_admin()
        known = {each.lower(): each for each in (*specs, DEFAULT_QUEUE)}
        if (twin := known.get(name.lower(), name)) != name:
            raise Conflict(f"there is a queue {twin} already; two names cannot differ only in letter case")
        if is_new and not edit.adopt_jobs:
            _require_unused_name(connection, caller, name)
        before = specs.get(name) or QueueSpec()
        spec = specs[name] = validate(QueueSpec, _document(name, before, edit))
        changed = [key for key in QueueSpec.model_fields if getattr(spec, key) != getattr(before, key)]
        if not caller.is_admin and (beyond := [key for key in changed if key not in _QUEUE_ADMIN_KEYS]):
            allowed = f"one of a queue sets {', '.join(_QUEUE_ADMIN_KEYS)}"
            raise Forbidden(f"`{beyond[0]}` takes an administrator of the server; {allowed}")
        if spec.organisation:
            users.require_organisation(connection, spec.organisation)
        queues.save(connection, name, spec)
        settings = spec.model_dump(mode="json", exclude_defaults=True)
        caller.audit(connection, "queue.set", name, json.dumps({key: settings.get(key) for key in changed}))
        is_reviewed = any(key.startswith("review") for key in changed)
        warnings = _earlier_jobs(connection, name, is_new=is_new, is_reviewed=is_reviewed)
    return wire.QueueChange(settings=settings, warnings=warnings + _warnings(context, specs, name))


def remove(context: Context, caller: Caller, name: str) -> None:
    with context.announcing(cluster_state.QUEUES_CHANGED) as connection:
        _require(connection, name)
        counts = queues.count_open_jobs(connection, get_args(wire.JobKind))
        if count := sum(n for (queue, _), n in counts.items() if queue == name):
            raise Conflict(f"the queue {name} has {plural(count, 'open job')}; see `rota ls --queue {name}`")
        for project in projects.listing(connection):
            # Any peer can send an invitation, which starts out in the default queue.
            if project.queue == name and (name, project.state) != (DEFAULT_QUEUE, "invited"):
                raise Conflict(
                    f"the project {project.name} uses the queue {name}; "
                    f"move it first, with `rota project edit {project.name} --queue OTHER`"
                )
        queues.remove(connection, name)
        # The default queue always exists, and only loses its settings.
        if name != DEFAULT_QUEUE:
            stored_users.revoke(connection, queue=name)
        caller.audit(connection, "queue.remove", name)


def grant(
    context: Context, caller: Caller, name: str, member: str, role: wire.QueueRole, conditions: Conditions
) -> None:
    with context.stores.database.write() as connection:
        if not conditions.claim(connection):
            return
        _require(connection, name)
        if member.startswith(stored_users.ORGANISATION):
            users.require_organisation(connection, member.removeprefix(stored_users.ORGANISATION))
        elif member == context.options.owner:
            raise Conflict(f"{member} holds the server's own token, and so has every role already")
        else:
            users.find(connection, member)
        stored_users.grant(connection, name, member, role)
        caller.audit(connection, "queue.grant", name, f"{role} to {member}")


def revoke(context: Context, caller: Caller, name: str, member: str, role: wire.QueueRole | None) -> None:
    matching: dict[str, object] = {"role": role} if role else {}
    matching |= {"from_sign_in": False} if context.options.oidc else {}
    with context.stores.database.write() as connection:
        if count := stored_users.revoke(connection, queue=name, name=member, **matching):
            caller.audit(connection, "queue.revoke", name, f"{role or 'every role'} from {member}")
        by_group = stored_users.roles_by_group(connection, member)
    if kept := sorted(each for queue, each in by_group if queue == name and role in (None, each)):
        told = f"{member} is still {' and '.join(kept)} in the queue {name}"
        raise Conflict(f"{told}, {users.by_a_group(member)}")
    if not count:
        raise NotFound(f"{quote(member)} has no {f'role {role}' if role else 'role'} in the queue {name}")


def _require(connection: Connection, name: str) -> None:
    if name not in (known := [DEFAULT_QUEUE, *queues.load(connection)]):
        raise NotFound(f"there is no queue {quote(name)}; {suggest(name, known, 'queues')}")


def _require_unused_name(connection: Connection, caller: Caller, name: str) -> None:
    """Refuses a name whose old jobs another team would inherit, since jobs are seen by queue name."""
    if not audit.page(connection, {"action": "queue.remove", "target": name}, since=0, before=None, limit=1):
        return
    if count := queries.count_of_others(connection, name, caller.name):
        raise Conflict(
            f"a removed queue named {name} has left {plural(count, 'job')}, which the new one's members "
            "would see; choose another name, or allow that with `--adopt-jobs`"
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
        if value in (None, "") and len(path) == 3 and path[1] in _FREE_FORM_KEYS:
            with suppress(AttributeError, KeyError, TypeError):  # Validation reports a wrong type.
                document.value[path[0]][path[1]].pop(path[2], None)
    return document


def _earlier_jobs(connection: Connection, name: str, *, is_new: bool, is_reviewed: bool) -> list[str]:
    counts = count_by_state(connection, JobFilter(queue=name, within="*")) if is_new or is_reviewed else {}
    warnings = []
    if is_new and (count := sum(counts.values())):
        warnings.append(f"its members will see the {plural(count, 'earlier job')} that name it")
    if is_reviewed and (count := sum(counts.get(state, 0) for state in ("waiting", "queued", "paused"))):
        warnings.append(
            f"a review is decided at submission, so this leaves {plural(count, 'waiting job')} unchanged"
        )
    return warnings


def _warnings(context: Context, specs: Mapping[str, QueueSpec], name: str) -> list[str]:
    state = State(cluster_state.rules_of(specs, context.options.scheduler))
    if not state.set_nodes([node.healthy() for node in context.backend.nodes()]):
        return []
    if not specs[name].nodes:
        return overcommitted(state)
    has_some = any(name in node_state.node.queues for node_state in state.nodes.by_name.values())
    return [] if has_some else ["no node matches its `nodes`, so none of its jobs can run; see `rota nodes`"]


def _shown(amounts: Amounts) -> dict[str, float]:
    return {resource: amount / scale_of(resource) for resource, amount in amounts.items()}
