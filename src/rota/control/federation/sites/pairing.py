import asyncio
import os
import time
from functools import partial

from sqlalchemy import Connection

from rota import wire
from rota.control.context import PEERS_CHANGED, Context
from rota.control.federation import departures
from rota.control.federation.projects import membership
from rota.control.federation.projects.projects import changing_projects
from rota.control.federation.sites import own_site
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller, hash_of
from rota.errors import Conflict, InvalidInput, NotFound, Unavailable
from rota.peering import handshake
from rota.peering.identity import Invitation, SiteDescriptor
from rota.peering.multiplexer import Refusal
from rota.peering.pipe import connect
from rota.spec import addresses
from rota.store.federation import audit_chain, deferred, former_members, outbox, peers, projects, repeats
from rota.text import quote, suggest, timestamp


def listing(context: Context) -> list[wire.PeerInfo]:
    with context.stores.database.read() as connection:
        rows, unsent = peers.listing(connection), outbox.counts(connection)
    return [
        wire.PeerInfo(
            name=row.name,
            domain=descriptor.domain,
            address=descriptor.address,
            fingerprint=descriptor.fingerprint,
            expires_at=timestamp(descriptor.expires_at),
            introduced_by=row.introduced_by,
            state="revoked" if row.is_revoked else "linked" if row.is_linked else "away",
            trouble=None if row.is_revoked or row.is_linked else row.link_error,
            unconfirmed=unsent.get(row.name, 0),
            record_head=row.their_head,
        )
        for row in rows
        for descriptor in [SiteDescriptor.model_validate(row.descriptor)]
    ]


def invite(
    context: Context, caller: Caller, name: str | None, lasts: float, conditions: Conditions
) -> wire.NewInvitation:
    """Makes an invitation. A retry withdraws the one that its earlier try made, which nobody has seen."""
    secret, expires_at = os.urandom(32).hex(), time.time() + lasts
    with context.stores.database.write() as connection:
        descriptor = own_site.load(context, connection).descriptor
        if descriptor.address is None:
            raise Conflict(
                "this site only dials out, so nobody could answer an invitation; "
                f"ask the other site for one, or run `rota site init {descriptor.name} --listen HOST:PORT`"
            )
        row = {"hash": hash_of(secret), "site": name, "expires_at": expires_at, "used_by": None}
        if unseen := conditions.made_earlier(connection):
            peers.withdraw_invitation(connection, unseen)
        peers.save_invitation(connection, row)
        conditions.record(connection, row["hash"])
        caller.audit(connection, "site.invite", name or "any site")
    made = Invitation(site=descriptor.name, address=descriptor.address, key=descriptor.key, secret=secret)
    return wire.NewInvitation(invitation=made.as_text(), expires_at=timestamp(expires_at))


def join(context: Context, caller: Caller, text: str, conditions: Conditions) -> wire.PeerInfo:
    invitation = Invitation.of(text)
    with context.stores.database.read() as connection:
        identity = own_site.load(context, connection)
        if invitation.key == identity.descriptor.key:
            raise InvalidInput("that is this site's own invitation; it is for the other site's administrator")
        if not _is_free(connection, invitation.site, invitation.key, identity.descriptor.name):
            raise Conflict(f"another site is already known here as {invitation.site}; revoke that one first")
    dial = partial(connect, *addresses.split(invitation.address))
    scratch, where = context.stores.scratch, f"{invitation.site} at {invitation.address}"
    exchange = partial(handshake.exchange_descriptors, dial, identity, invitation.key, invitation.address)
    try:
        descriptor = asyncio.run(exchange(scratch, invitation.secret))
    except Refusal as refusal:
        raise Conflict(f"cannot join {where}: {handshake.explain(refusal)}") from None
    except OSError as error:
        raise Unavailable(f"cannot reach {where}: {handshake.explain(error)}") from None
    if descriptor.name != invitation.site:
        raise Conflict(
            f"cannot join {where}: it now calls itself {descriptor.name}; ask for a new invitation"
        )
    with context.announcing(PEERS_CHANGED) as connection:
        if conditions.claim(connection):
            _pair(connection, descriptor)
            caller.audit(connection, "site.join", descriptor.name, descriptor.fingerprint)
    return next(peer for peer in listing(context) if peer["name"] == descriptor.name)


def receive_descriptor(context: Context, descriptor: SiteDescriptor, invitation: object) -> None:
    """Checks the descriptor and invitation of a caller that is not authenticated, and stores what is new."""
    with context.stores.database.read() as connection:
        known = peers.find(connection, descriptor.name)
    if invitation is None:
        if known is None or known.descriptor["key"] != descriptor.key:
            raise Refusal("unknown", f"a site that calls itself {descriptor.name} is not a peer")
        if known.is_revoked:
            raise Refusal("revoked", f"{descriptor.name} has been revoked")
        if descriptor.serial < known.descriptor["serial"]:
            raise Refusal("certificate", f"{descriptor.name} showed a certificate that has been replaced")
    if descriptor.expires_at <= time.time():
        raise Refusal("expired", f"the certificate of {descriptor.name} has expired")
    if invitation is None and known and descriptor.serial == known.descriptor["serial"]:
        return
    with context.announcing(PEERS_CHANGED) as connection:
        if invitation is not None:
            _redeem(context, connection, descriptor, str(invitation))
            return
        known = peers.find(connection, descriptor.name)
        if known and descriptor.serial > known.descriptor["serial"]:
            peers.change(connection, descriptor.name, descriptor=descriptor.model_dump())
            entry = audit_chain.Entry("certificate", descriptor.name, detail=f"card {descriptor.serial}")
            repeats.add(connection, entry)


def revoke(context: Context, caller: Caller, name: str) -> None:
    with changing_projects(context) as changes:
        connection = changes.connection
        if peers.find(connection, name) is None:
            known = (row.name for row in peers.listing(connection))
            raise NotFound(f"there is no peer {quote(name)}; {suggest(name, known, 'peers')}")
        peers.change(connection, name, is_revoked=True, is_linked=False)
        deferred.drop(connection, name)
        caller.audit(connection, "site.revoke", name)
        audit_chain.add(connection, "revoked", name, detail=f"by {caller.name}")
        departures.apply_to_jobs(changes, name, None, "revoked", f"{caller.name} revoked {name}")
        for project in projects.listing(connection):
            if name in project.sites:
                project.sites[name] = projects.Partner("left")
                if project.host is None:
                    del project.sites[name]
                membership.save(connection, project)


def _redeem(context: Context, connection: Connection, descriptor: SiteDescriptor, secret: str) -> None:
    who = f"a site that calls itself {descriptor.name}"
    row = peers.invitation(connection, hash_of(ascii(secret)[1:-1]))
    known = peers.find(connection, descriptor.name)
    if row is None:
        raise Refusal("invitation_unknown", f"{who} showed an unknown invitation")
    if known and not known.is_revoked and row.used_by == descriptor.key == known.descriptor["key"]:
        return  # This is a retry by a caller that never got the answer.
    if row.used_by:
        raise Refusal("invitation_used", f"{who} showed an invitation that has been used")
    if row.expires_at <= time.time():
        raise Refusal("invitation_expired", f"{who} showed an invitation that has expired")
    if row.site not in (None, descriptor.name):
        raise Refusal("invitation_for_another", f"{who} showed the invitation for {row.site}")
    # An open invitation is no consent to have a revoked site back, or another in its place.
    is_barred = known and known.is_revoked and row.site is None
    own_name = own_site.load(context, connection).descriptor.name
    if is_barred or not _is_free(connection, descriptor.name, descriptor.key, own_name):
        raise Refusal("name_taken", f"{who} tried to join, but that name is taken")
    peers.save_invitation(connection, row._asdict() | {"used_by": descriptor.key})
    _pair(connection, descriptor)


def _is_free(connection: Connection, name: str, key: str, own_name: str) -> bool:
    known = peers.find(connection, name)
    return name != own_name and (known is None or known.is_revoked or known.descriptor["key"] == key)


def _pair(connection: Connection, descriptor: SiteDescriptor) -> None:
    known = peers.find(connection, descriptor.name)
    if known and known.descriptor["key"] == descriptor.key:
        newest = max(known.descriptor, descriptor.model_dump(), key=lambda each: each["serial"])
        peers.change(connection, descriptor.name, descriptor=newest, is_revoked=False, link_error=None)
    else:
        # These messages were for the site that had the name before.
        outbox.drop(connection, descriptor.name)
        former_members.forget(connection, descriptor.name)
        peers.add(connection, descriptor.name, descriptor.model_dump(), None)
    audit_chain.add(connection, "joined", descriptor.name, detail=f"fingerprint {descriptor.fingerprint}")
