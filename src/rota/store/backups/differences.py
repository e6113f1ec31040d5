import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, select

from rota.store import site
from rota.store.db import tables
from rota.store.site import IDENTITY

_MAX_NAMED = 10
_Row = Mapping[Any, Any]
_CHANGE_BY_THEMSELVES = {
    *("confirmed_until", "refresh_token", "sso_error", "updated_at"),
    *("is_linked", "link_error", "received", "their_head", "our_head", "quarantined_until", "losses"),
}
_IN_WORDS = {"descriptor": "certificate", "sealed": "value", "subject": "account", "used_by": "used"}


class _Kind(NamedTuple):
    noun: str
    table: Table
    label: str
    """The label is a format string for a row's name. It must show nothing secret."""
    gone: str = "removed"


_KINDS = (
    _Kind("tokens", tables.tokens, "{id} of {owner}", "revoked"),
    _Kind("users", tables.users, "{name}"),
    _Kind("organisations", tables.organisations, "{name}"),
    _Kind("queues", tables.queues, "{name}"),
    _Kind("roles", tables.members, "{name} as {role} in {queue}", "revoked"),
    _Kind("secrets", tables.secrets, "{name} of {owner}", "deleted"),
    _Kind("peers", tables.peers, "{name}"),
    _Kind("invitations", tables.invitations, "{hash:.8}"),
    _Kind("projects", tables.projects, "{name}"),
    _Kind("projects' sites", tables.project_sites, "{site} in {project}"),
    _Kind("standing approvals", tables.standing_approvals, "{digest:.12} in {project}", "ended"),
    _Kind("node statuses", tables.node_status, "{name}"),
)


def between(backup: Connection, live: Connection, *, with_sealed: bool) -> list[str]:
    kinds = (kind for kind in _KINDS if with_sealed or kind.table is not tables.secrets)
    lines = [line for kind in kinds for line in _of_a_kind(kind, backup, live)]
    if with_sealed and site.find(backup, IDENTITY) != site.find(live, IDENTITY):
        lines.append("this site's certificates or address")
    return [f"  {line}" for line in lines]


def templates_back(backup: Connection, live: Connection) -> list[str]:
    names = select(tables.templates.c.name)
    back = sorted(set(backup.scalars(names)) - set(live.scalars(names)))
    return [f"these templates were removed, and everybody can run them again: {listed(back)}"] if back else []


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _of_a_kind(kind: _Kind, backup: Connection, live: Connection) -> Iterator[str]:
    old, new, label = _rows(backup, kind.table), _rows(live, kind.table), kind.label.format_map
    changes = {key: ", ".join(_changes(row, new[key])) for key, row in old.items() if key in new}
    for what, names in {
        kind.gone: [label(row) for key, row in old.items() if key not in new],
        "changed": [f"{label(new[key])} ({how})" for key, how in changes.items() if how],
        "added": [label(row) for key, row in new.items() if key not in old],
    }.items():
        if names:
            yield f"{kind.noun} {what}: {listed(sorted(names))}"


def _rows(connection: Connection, table: Table) -> dict[object, _Row]:
    query = select(table)
    if "expires_at" in table.c:
        query = query.where(table.c.expires_at > time.time())
    rows = connection.execute(query).mappings()
    return {tuple(row[column.name] for column in table.primary_key): row for row in rows}


def _changes(old: _Row, new: _Row) -> Iterator[str]:
    for name, value in new.items():
        if name not in _CHANGE_BY_THEMSELVES and value != old[name]:
            words = _IN_WORDS.get(name, name.removeprefix("is_").replace("_", " "))
            yield f"not {words}" if value is False else words
