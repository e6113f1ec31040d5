"""This site's own name, key and certificates."""

from typing import Annotated

from pydantic import Base64Bytes, Field
from sqlalchemy import Connection

from rota import wire
from rota.control.access import Caller
from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation.variables import IDENTITY, NAME, own_name
from rota.control.views import timestamp
from rota.errors import Conflict, InvalidInput
from rota.federation import bundles
from rota.federation.identity import Credential, Identity, issue
from rota.spec import addresses
from rota.spec.addresses import Domain, HostAndPort
from rota.spec.fields import Section, SiteName
from rota.spec.sites import ALL, HERE
from rota.store import peers, record, site

_File = Annotated[Base64Bytes, Field(max_length=1024**2)]


class Setup(Section):
    name: SiteName
    domain: Domain | None = None
    """By default, as it was, or else the name."""
    listen: HostAndPort | None = None
    """Where the peer port is opened. Without it, the site only dials out."""
    address: HostAndPort | None = None
    """Where peers reach that port. By default `listen`, with the domain for a host such as 0.0.0.0."""


class Certificates(Section):
    """Files in base64. With none, Rota issues a new certificate."""

    certificate: _File | None = None
    """PEM, with its chain after it."""
    key: _File | None = None
    bundle: _File | None = None
    """Fedlearner's tar.gz."""


def load(engine: Engine, connection: Connection) -> Identity:
    own_name(connection)
    return Identity.model_validate(
        engine.stores.vault.unwrap(site.find(connection, IDENTITY) or "", IDENTITY)
    )


def describe(engine: Engine) -> wire.SiteInfo:
    with engine.stores.database.read() as connection:
        own = load(engine, connection)
    return wire.SiteInfo(
        name=own.card.name,
        domain=own.card.domain,
        listen=own.listen,
        address=own.card.address,
        fingerprint=own.card.fingerprint,
        expires_at=timestamp(own.card.expires_at),
        trouble=engine.exchange.trouble if engine.exchange else None,
    )


def set_up(engine: Engine, caller: Caller, setup: Setup) -> wire.SiteInfo:
    if meaning := {ALL: "every site", HERE: "the submitting site"}.get(setup.name):
        raise InvalidInput(f"`{setup.name}` stands for {meaning} in job files; choose another name")
    if setup.address and not setup.listen:
        raise InvalidInput("an address needs a port behind it; give --listen too")
    with engine.announcing(PEERS_CHANGED) as connection:
        before = load(engine, connection) if site.find(connection, NAME) else None
        if before and before.card.name != setup.name and peers.listing(connection):
            raise Conflict(f"its peers know this site as {before.card.name}, so that stays its name")
        domain = setup.domain or (before.card.domain if before else setup.name)
        address = setup.address or setup.listen
        if address and (place := addresses.split(address))[0] in ("0.0.0.0", "::"):
            address = f"{domain}:{place[1]}"
        keeps = before if before and (before.is_brought or before.card.domain == domain) else None
        own = Identity.make(
            before,
            (keeps.server, keeps.client) if keeps else issue(domain),
            name=setup.name,
            domain=domain,
            address=address,
            listen=setup.listen,
            is_brought=bool(keeps and keeps.is_brought),
        )
        if not (before and _placing(before) == _placing(own)):
            _save(engine, connection, caller, own, "site.init")
    return describe(engine)


def rotate(engine: Engine, caller: Caller, given: Certificates) -> wire.SiteInfo:
    brought = _brought(given)
    if brought:
        bundles.rehearse(*brought, engine.stores.scratch)
    with engine.announcing(PEERS_CHANGED) as connection:
        own = load(engine, connection)
        own = own.with_credentials(brought or issue(own.card.domain), is_brought=bool(brought))
        _save(engine, connection, caller, own, "site.rotate")
    return describe(engine)


def _brought(given: Certificates) -> tuple[Credential, Credential] | None:
    if given.bundle is not None and (given.certificate, given.key) == (None, None):
        return bundles.from_bundle(given.bundle)
    if given.certificate is not None and given.key is not None and given.bundle is None:
        return bundles.from_files(given.certificate, given.key)
    if (given.bundle, given.certificate, given.key) != (None, None, None):
        raise InvalidInput("give either a bundle, or both a certificate and its key")
    return None


def _placing(own: Identity) -> tuple[str | None, ...]:
    return own.card.name, own.card.domain, own.card.address, own.listen


def _save(engine: Engine, connection: Connection, caller: Caller, own: Identity, action: str) -> None:
    site.change(connection, NAME, own.card.name)
    site.change(connection, IDENTITY, engine.stores.vault.wrap(own.model_dump(), IDENTITY))
    caller.did(connection, action, own.card.name)
    record.append(
        connection, [record.Entry("certificate", detail=f"card {own.card.serial}, by {caller.name}")]
    )
