from typing import Annotated

from pydantic import Base64Bytes, Field
from sqlalchemy import Connection

from rota import wire
from rota.control.context import PEERS_CHANGED, Context
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller
from rota.control.submission.federated.variables import own_name
from rota.errors import Conflict, InvalidInput
from rota.peering import bundles
from rota.peering.identity import Credential, Identity, issue
from rota.spec import addresses
from rota.spec.addresses import Domain, HostAndPort
from rota.spec.fields import Section, SiteName, StrictModel
from rota.spec.sites import ALL, HERE
from rota.store import site
from rota.store.federation import audit_chain, peers
from rota.store.site import IDENTITY, NAME
from rota.text import timestamp

_File = Annotated[Base64Bytes, Field(max_length=1024**2)]


class Setup(Section):
    name: SiteName
    domain: Domain | None = None
    """By default the domain stays as it was, or else is the name."""
    listen: HostAndPort | None = None
    """The peer port is opened here. Without it, the site only dials out."""
    address: HostAndPort | None = None
    """Peers reach that port here. By default it is `listen`, with the domain for a host such as 0.0.0.0."""


class SetupChange(StrictModel):
    """A field that is left out stays as it is. Null gives it the default that it has at the first setup."""

    name: SiteName | None = None
    domain: Domain | None = None
    listen: HostAndPort | None = None
    address: HostAndPort | None = None


class Certificates(Section):
    """Each file is in base64. With none, Rota issues a new certificate."""

    certificate: _File | None = None
    """The certificate is in PEM, with its chain after it."""
    key: _File | None = None
    bundle: _File | None = None
    """The bundle is Fedlearner's tar.gz."""


def load(context: Context, connection: Connection) -> Identity:
    own_name(connection)
    sealed = site.find(connection, IDENTITY) or ""
    return Identity.model_validate(context.stores.vault.unwrap(sealed, IDENTITY))


def describe(context: Context) -> wire.SiteInfo:
    with context.stores.database.read() as connection:
        own = load(context, connection)
    return wire.SiteInfo(
        name=own.descriptor.name,
        domain=own.descriptor.domain,
        listen=own.listen,
        address=own.descriptor.address,
        fingerprint=own.descriptor.fingerprint,
        expires_at=timestamp(own.descriptor.expires_at),
        trouble=context.federation.listen_error if context.federation else None,
    )


def set_up(context: Context, caller: Caller, setup: Setup, conditions: Conditions) -> wire.SiteInfo:
    with context.announcing(PEERS_CHANGED) as connection:
        if conditions.claim(connection):
            name = site.find(connection, NAME)
            conditions.check("site", name or setup.name, exists=name is not None)
            _apply(context, connection, caller, load(context, connection) if name else None, setup)
    return describe(context)


def change(context: Context, caller: Caller, given: SetupChange) -> wire.SiteInfo:
    with context.announcing(PEERS_CHANGED) as connection:
        before = load(context, connection)
        name, domain, address, listen = _addressing(before)
        # An address that only follows from the port and the domain must go on following them.
        is_implied = address == _reachable(listen, before.descriptor.domain)
        values = {"domain": domain, "listen": listen, "address": None if is_implied else address}
        values |= given.model_dump(exclude_unset=True) | {"name": given.name or name}
        values["domain"] = values["domain"] or values["name"]
        _apply(context, connection, caller, before, Setup.model_validate(values))
    return describe(context)


def _apply(
    context: Context, connection: Connection, caller: Caller, before: Identity | None, setup: Setup
) -> None:
    if meaning := {ALL: "every site", HERE: "the submitting site"}.get(setup.name):
        raise InvalidInput(f"`{setup.name}` stands for {meaning} in job files; choose another name")
    if setup.address and not setup.listen:
        raise InvalidInput("an address needs a port behind it; give `--listen` too")
    if before and before.descriptor.name != setup.name and peers.listing(connection):
        raise Conflict(f"its peers know this site as {before.descriptor.name}, so that stays its name")
    domain = setup.domain or (before.descriptor.domain if before else setup.name)
    kept = before if before and (before.is_external or before.descriptor.domain == domain) else None
    own = Identity.make(
        before,
        (kept.server, kept.client) if kept else issue(domain),
        name=setup.name,
        domain=domain,
        address=_reachable(setup.address or setup.listen, domain),
        listen=setup.listen,
        is_external=bool(kept and kept.is_external),
    )
    if not (before and _addressing(before) == _addressing(own)):
        _save(context, connection, caller, own, "site.init")


def _reachable(address: str | None, domain: str) -> str | None:
    if address and (place := addresses.split(address))[0] in ("0.0.0.0", "::"):
        return f"{domain}:{place[1]}"
    return address


def rotate(context: Context, caller: Caller, given: Certificates) -> wire.SiteInfo:
    external = _external(given)
    if external:
        bundles.check_handshake(*external, context.stores.scratch)
    with context.announcing(PEERS_CHANGED) as connection:
        own = load(context, connection)
        own = own.with_credentials(external or issue(own.descriptor.domain), is_external=bool(external))
        _save(context, connection, caller, own, "site.rotate")
    return describe(context)


def _external(given: Certificates) -> tuple[Credential, Credential] | None:
    if given.bundle is not None and (given.certificate, given.key) == (None, None):
        return bundles.from_bundle(given.bundle)
    if given.certificate is not None and given.key is not None and given.bundle is None:
        return bundles.from_files(given.certificate, given.key)
    if (given.bundle, given.certificate, given.key) != (None, None, None):
        raise InvalidInput("give either a bundle, or both a certificate and its key")
    return None


def _addressing(own: Identity) -> tuple[str | None, ...]:
    return own.descriptor.name, own.descriptor.domain, own.descriptor.address, own.listen


def _save(context: Context, connection: Connection, caller: Caller, own: Identity, action: str) -> None:
    site.change(connection, NAME, own.descriptor.name)
    site.change(connection, IDENTITY, context.stores.vault.wrap(own.model_dump(), IDENTITY))
    caller.audit(connection, action, own.descriptor.name)
    audit_chain.add(connection, "certificate", detail=f"card {own.descriptor.serial}, by {caller.name}")
