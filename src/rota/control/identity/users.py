import time
from typing import Annotated, Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.backends.capabilities import UnixAccounts, unix_user_on
from rota.control.context import Context
from rota.control.identity.conditions import Conditions
from rota.control.identity.passwords import Password, hashed
from rota.control.identity.permissions import Caller
from rota.control.identity.tokens import sign_in_by
from rota.errors import Conflict, NotFound
from rota.spec.fields import Identifier, StrictModel, matching
from rota.store import queues
from rota.store import users as stored_users
from rota.text import format_duration, plural, quote, suggest


class UserChange(StrictModel):
    """A field that is left out keeps its value."""

    organisation: Identifier | None = None
    is_admin: bool = False
    is_disabled: bool = False
    unix_user: Annotated[str, matching(r"\w[\w.@$-]{0,63}", "the name of a Unix user")] | None = None
    """The user's local tasks run as this Unix user. The default has the user's own name."""
    password: Password | None = None
    uses_sso: bool = False
    """The next person of this name whom the identity provider vouches for becomes this user."""


def enrol(context: Context, connection: Connection, name: str, account: str | None = None) -> None:
    if isinstance(context.backend, UnixAccounts):
        context.backend.require_privacy()
    if name == context.options.owner:
        raise Conflict(f"{name} is the name of whoever holds the server's own token; choose another")
    if stored_users.has_belongings(connection, name):
        raise Conflict(f"an earlier owner named {name} has left jobs or secrets here; choose another name")
    _require_own_account(connection, name, account or name)
    stored_users.add_user(connection, name)


def save(
    context: Context, caller: Caller, name: str, change: UserChange, conditions: Conditions, *, is_new: bool
) -> wire.UserInfo:
    values = change.model_dump(exclude_unset=True)
    detail = ", ".join(
        f"{key}={'***' if key == 'password' and value else value}" for key, value in values.items()
    )
    if change.password:
        values["password"] = hashed(change.password)
    if change.unix_user:
        unix_user_on(context.backend, name, change.unix_user)
    if "uses_sso" in values:
        values |= dict.fromkeys(("subject", "confirmed_until", "refresh_token", "sso_error"))
    if "uses_sso" in values or values.get("is_admin") is False:
        values["is_admin_by_group"] = False
    with context.stores.database.write() as connection:
        if not conditions.claim(connection):
            return _info(connection, find(connection, name))
        if is_new and stored_users.user(connection, name):
            raise conditions.taken("user", name, "; change them with `rota users set`")
        if is_new:
            enrol(context, connection, name, change.unix_user)
        before = find(connection, name)
        is_demoted = values.get("is_admin") is False and not (change.is_disabled or "uses_sso" in values)
        if is_demoted and before.is_admin_by_group and context.options.oidc:
            raise Conflict(f"{name} is an administrator {by_a_group(name)}")
        if change.organisation:
            require_organisation(connection, change.organisation)
        if "unix_user" in values:
            _require_own_account(connection, name, change.unix_user or name)
        stored_users.change_user(connection, name, values)
        if "uses_sso" in values:
            stored_users.revoke(connection, name=name, from_sign_in=True)
        if change.is_disabled or not values.keys().isdisjoint(("password", "uses_sso")):
            theirs = stored_users.tokens_of(connection, name, time.time())
            ended = (each.id for each in theirs if change.is_disabled or each.from_sign_in)
            stored_users.revoke_tokens(connection, name, ended)
        caller.audit(connection, "user.add" if is_new else "user.change", name, detail)
        return _info(connection, find(connection, name))


def by_a_group(name: str) -> str:
    """Says why a role cannot be taken away here: the next check of the user's groups would bring it back."""
    advice = f"take them out of it there, or use `rota users set {name} --disable`"
    return f"through a group at the identity provider; {advice}"


def examine(context: Context) -> list[wire.Check]:
    """Says whether access follows the identity provider's accounts."""
    if context.options.oidc is None:
        return []
    with context.stores.database.read() as connection:
        users = stored_users.all_users(connection)
    linked = [user for user in users if user.subject and not user.is_disabled]
    name, lasts = "identity provider", format_duration(context.options.access.sign_in_lasts)
    if failing := [user for user in linked if user.refresh_token and user.sso_error]:
        detail = f"{plural(len(failing), 'user')} cannot be checked, and will lose access within {lasts}"
        return [wire.Check(name=name, result="problem", message=f"{detail}: {failing[0].sso_error}")]
    if count := sum(not user.refresh_token and user.confirmed_until > time.time() for user in linked):
        detail = f"there is no refresh token for {plural(count, 'user')}, whose groups count for {lasts}"
        advice = "they get one by signing in, if this client may use `offline_access` and `refresh_token`"
        return [wire.Check(name=name, result="warning", message=f"{detail} after each sign-in; {advice}")]
    every = format_duration(context.options.oidc.check_every)
    return [wire.Check(name=name, result="ok", message=f"its users' groups are checked every {every}")]


def find(connection: Connection, name: str) -> Row[Any]:
    if (user := stored_users.user(connection, name)) is None:
        raise NotFound(f"there is no user {quote(name)}; see `rota users`")
    return user


def listing(context: Context) -> list[wire.UserInfo]:
    with context.stores.database.read() as connection:
        users = [_info(connection, each) for each in stored_users.all_users(connection)]
    return [_OWNER | {"name": context.options.owner}, *users]


def describe(context: Context, caller: Caller) -> wire.UserInfo:
    if caller.is_owner:
        return _OWNER | {"name": caller.name}
    with context.stores.database.read() as connection:
        return _info(connection, find(connection, caller.name))


def organisations(context: Context) -> list[wire.OrganisationInfo]:
    with context.stores.database.read() as connection:
        rows = stored_users.all_organisations(connection)
    return [
        wire.OrganisationInfo(name=row.name, description=row.description, users=row.users) for row in rows
    ]


def save_organisation(
    context: Context, caller: Caller, name: str, description: str | None, conditions: Conditions
) -> None:
    with context.stores.database.write() as connection:
        if not conditions.claim(connection):
            return
        known = {row.name.lower(): row for row in stored_users.all_organisations(connection)}
        existing = known.get(name.lower())
        if existing and existing.name != name:
            raise Conflict(
                f"there is an organisation {existing.name} already; names cannot differ only in letter case"
            )
        conditions.check("organisation", name, exists=existing is not None)
        before = existing.description if existing else None
        stored_users.set_organisation(connection, name, description or before)
        caller.audit(connection, "organisation.set", name, description or "")


def remove_organisation(context: Context, caller: Caller, name: str) -> None:
    with context.stores.database.write() as connection:
        users = require_organisation(connection, name).users
        theirs = sum(spec.organisation == name for spec in queues.load(connection).values())
        if users or theirs:
            raise Conflict(
                f"{name} still has {plural(users, 'user')} and {plural(theirs, 'queue')}; move them first"
            )
        stored_users.delete_organisation(connection, name)
        caller.audit(connection, "organisation.remove", name)


def require_organisation(connection: Connection, name: str) -> Row[Any]:
    known = {row.name: row for row in stored_users.all_organisations(connection)}
    if name not in known:
        advice = suggest(name, known, "organisations")
        raise NotFound(
            f"there is no organisation {quote(name)}; {advice} (`rota organisations add` makes one)"
        )
    return known[name]


_OWNER = wire.UserInfo(
    name="",
    organisation=None,
    is_admin=True,
    is_disabled=False,
    unix_user=None,
    sign_in=["owner's token"],
    roles={},
    sign_in_by=None,
)


def _require_own_account(connection: Connection, name: str, account: str) -> None:
    for other in stored_users.all_users(connection):
        if other.name != name and (other.unix_user or other.name) == account:
            raise Conflict(
                f"the tasks of {other.name} run as the Unix user {account}, so those of {name} cannot"
            )
    if former := stored_users.other_owner_as(connection, name, account):
        raise Conflict(f"jobs of {former} have files that belong to the Unix user {account}; choose another")


def _info(connection: Connection, user: Row[Any]) -> wire.UserInfo:
    roles = stored_users.roles_of(connection, user.name, user.organisation)
    info = wire.UserInfo(
        name=user.name,
        organisation=user.organisation,
        is_admin=user.is_admin or user.is_admin_by_group,
        is_disabled=user.is_disabled,
        unix_user=user.unix_user,
        sign_in=["password"] if user.password else [],
        roles={queue: sorted(roles[queue]) for queue in sorted(roles)},
        sign_in_by=sign_in_by(user),
    )
    if user.uses_sso:
        info["sign_in"].append("sso")
    return info
