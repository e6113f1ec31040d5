from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, exists, func, insert, select, update

from rota.store.db.database import upsert
from rota.store.db.tables import jobs, members, organisations, secrets, templates, tokens, users
from rota.wire import QueueRole

ORGANISATION = "org:"
"""A member whose name has this prefix is an organisation."""

_TOKEN = select(tokens).where(tokens.c.hash == bindparam("hash"))
_USER = select(users).where(users.c.name == bindparam("name"))
_ROLES = select(members).where(members.c.name.in_([bindparam("user"), bindparam("organisation")]))
_NEW_USER = dict.fromkeys(("is_admin", "is_admin_by_group", "is_disabled", "uses_sso"), False)


def user(connection: Connection, name: str) -> Row[Any] | None:
    return connection.execute(_USER, {"name": name}).first()


def user_by_subject(connection: Connection, subject: str) -> Row[Any] | None:
    return connection.execute(select(users).where(users.c.subject == subject)).first()


def all_users(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(users).order_by(users.c.name)).all()


def with_refresh_tokens(connection: Connection, now: float) -> Sequence[Row[Any]]:
    """Returns the users who have a refresh token, and a token or password that works without the provider."""
    has_token = exists().where(tokens.c.owner == users.c.name, tokens.c.expires_at > now)
    query = select(users).where(users.c.refresh_token.is_not(None), ~users.c.is_disabled)
    query = query.where(has_token | users.c.password.is_not(None))
    return connection.execute(query.order_by(users.c.confirmed_until)).all()


def has_belongings(connection: Connection, name: str) -> bool:
    tables = jobs, secrets, templates
    return any(connection.scalar(select(exists().where(table.c.owner == name))) for table in tables)


def other_owner_as(connection: Connection, name: str, account: str) -> str | None:
    """Returns another user whose jobs ran as that Unix user, if there is one."""
    query = select(jobs.c.owner).where(jobs.c.unix_user == account, jobs.c.owner != name)
    owner: str | None = connection.scalar(query.limit(1))
    return owner


def add_user(connection: Connection, name: str) -> None:
    connection.execute(insert(users), _NEW_USER | {"name": name})
    revoke_tokens(connection, name)


def change_user(connection: Connection, name: str, values: Mapping[str, object]) -> None:
    if values:
        connection.execute(update(users).where(users.c.name == name).values(**values))


def roles_of(connection: Connection, name: str, organisation: str | None) -> dict[str, set[QueueRole]]:
    roles: dict[str, set[QueueRole]] = {}
    names = {"user": name, "organisation": f"{ORGANISATION}{organisation or ''}"}
    for row in connection.execute(_ROLES, names):
        roles.setdefault(row.queue, set()).add(row.role)
    return roles


def roles_by_group(connection: Connection, name: str) -> set[tuple[str, QueueRole]]:
    """Returns each queue and role that the user has through the identity provider."""
    query = select(members.c.queue, members.c.role).filter_by(name=name, from_sign_in=True)
    return {(queue, role) for queue, role in connection.execute(query)}


def all_members(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(members).order_by(members.c.name, members.c.role)).all()


def grant(
    connection: Connection, queue: str, name: str, role: QueueRole, *, from_sign_in: bool = False
) -> None:
    row = {"queue": queue, "name": name, "role": role, "from_sign_in": from_sign_in}
    connection.execute(upsert(connection, members), row)


def revoke(connection: Connection, **matching: object) -> int:
    """Deletes the roles whose columns have these values, and says how many there were."""
    return connection.execute(delete(members).filter_by(**matching)).rowcount


def all_organisations(connection: Connection) -> Sequence[Row[Any]]:
    count = select(func.count()).where(users.c.organisation == organisations.c.name).scalar_subquery()
    query = select(organisations, count.label("users")).order_by(organisations.c.name)
    return connection.execute(query).all()


def set_organisation(connection: Connection, name: str, description: str | None) -> None:
    connection.execute(upsert(connection, organisations), {"name": name, "description": description})


def delete_organisation(connection: Connection, name: str) -> None:
    revoke(connection, name=ORGANISATION + name)
    connection.execute(delete(organisations).where(organisations.c.name == name))


def token(connection: Connection, hash: str) -> Row[Any] | None:
    return connection.execute(_TOKEN, {"hash": hash}).first()


def tokens_of(connection: Connection, owner: str | None, now: float) -> Sequence[Row[Any]]:
    """Returns the owner's unexpired tokens, oldest first. With no owner, it returns everybody's."""
    query = select(tokens).where(tokens.c.expires_at > now).order_by(tokens.c.created_at)
    return connection.execute(query if owner is None else query.where(tokens.c.owner == owner)).all()


def add_token(connection: Connection, row: Mapping[str, Any]) -> None:
    expired = tokens.c.owner == row["owner"], tokens.c.expires_at <= row["created_at"]
    connection.execute(delete(tokens).where(*expired))
    connection.execute(insert(tokens), row)


def revoke_tokens(connection: Connection, owner: str, ids: Iterable[str] | None = None) -> None:
    """Revokes the owner's tokens, or those in `ids`, and every token that was made with them."""
    theirs = select(tokens.c.id).where(tokens.c.owner == owner)
    found = connection.scalars(theirs if ids is None else theirs.where(tokens.c.id.in_(list(ids)))).all()
    while found:
        connection.execute(delete(tokens).where(tokens.c.id.in_(found)))
        found = connection.scalars(select(tokens.c.id).where(tokens.c.made_with.in_(found))).all()
