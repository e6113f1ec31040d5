"""How sites come to know each other, and cease to."""

import asyncio
import os
import time
from functools import partial

from sqlalchemy import Connection

from rota import wire
from rota.control.access import Caller, hash_of
from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation import own, rosters, severing
from rota.control.views import timestamp
from rota.errors import Conflict, InvalidInput, NotFound, Unavailable
from rota.federation import handshake
from rota.federation.identity import Card, Invitation
from rota.federation.link import Refusal
from rota.federation.splicing import connect
from rota.spec import addresses
from rota.store import early, former, letters, peers, projects, record, repeats
from rota.store.jobs import changing
from rota.text import quote, suggest


def listing(engine: Engine) -> list[wire.PeerInfo]:
    with engine.stores.database.read() as connection:
        rows, unsent = peers.listing(connection), letters.counts(connection)
    return [
        wire.PeerInfo(
            name=row.name,
            domain=card.domain,
            address=card.address,
            fingerprint=card.fingerprint,
            expires_at=timestamp(card.expires_at),
            introduced_by=row.introduced_by,
            state="revoked" if row.is_revoked else "linked" if row.is_linked else "away",
            trouble=None if row.is_revoked or row.is_linked else row.trouble,
            unconfirmed=unsent.get(row.name, 0),
            record_head=row.their_head,
        )
        for row in rows
        for card in [Card.model_validate(row.card)]
    ]


def invite(engine: Engine, caller: Caller, name: str | None, lasts: float) -> wire.NewInvitation:
    secret, expires_at = os.urandom(32).hex(), time.time() + lasts
    with engine.stores.database.write() as connection:
        card = own.load(engine, connection).card
        if card.address is None:
            raise Conflict(
                "this site only dials out, so nobody could answer an invitation; "
                f"ask the other site for one, or run `rota site init {card.name} --listen HOST:PORT`"
            )
        row = {"hash": hash_of(secret), "site": name, "expires_at": expires_at, "used_by": None}
        peers.save_invitation(connection, row)
        caller.did(connection, "site.invite", name or "any site")
    text = Invitation(site=card.name, address=card.address, key=card.key, secret=secret).as_text()
    return wire.NewInvitation(invitation=text, expires_at=timestamp(expires_at))


def join(engine: Engine, caller: Caller, text: str) -> wire.PeerInfo:
    invitation = Invitation.of(text)
    with engine.stores.database.read() as connection:
        identity = own.load(engine, connection)
        if invitation.key == identity.card.key:
            raise InvalidInput("that is this site's own invitation; it is for the other site's administrator")
        if not _is_free(connection, invitation.site, invitation.key, identity.card.name):
            raise Conflict(f"another site is already known here as {invitation.site}; revoke that one first")
    dial = partial(connect, *addresses.split(invitation.address))
    scratch, where = engine.stores.scratch, f"{invitation.site} at {invitation.address}"
    try:
        card = asyncio.run(
            handshake.greet(dial, identity, invitation.key, invitation.address, scratch, invitation.secret)
        )
    except Refusal as refusal:
        raise Conflict(f"cannot join {where}: {handshake.explain(refusal)}") from None
    except OSError as error:
        raise Unavailable(f"cannot reach {where}: {handshake.explain(error)}") from None
    if card.name != invitation.site:
        raise Conflict(f"cannot join {where}: it now calls itself {card.name}; ask for a new invitation")
    with engine.announcing(PEERS_CHANGED) as connection:
        _pair(connection, card)
        caller.did(connection, "site.join", card.name, card.fingerprint)
    return next(peer for peer in listing(engine) if peer["name"] == card.name)


def receive_card(engine: Engine, card: Card, invitation: object) -> None:
    """From the lobby, where anybody may call."""
    with engine.stores.database.read() as connection:
        known = peers.find(connection, card.name)
    if invitation is None:
        if known is None or known.card["key"] != card.key:
            raise Refusal("unknown", f"a site that calls itself {card.name} is not a peer")
        if known.is_revoked:
            raise Refusal("revoked", f"{card.name} has been revoked")
        if card.serial < known.card["serial"]:
            raise Refusal("certificate", f"{card.name} showed a certificate that has been replaced")
    if card.expires_at <= time.time():
        raise Refusal("expired", f"the certificate of {card.name} has expired")
    if invitation is None and known and card.serial == known.card["serial"]:
        return
    with engine.announcing(PEERS_CHANGED) as connection:
        if invitation is not None:
            _redeem(engine, connection, card, str(invitation))
        elif (known := peers.find(connection, card.name)) and card.serial > known.card["serial"]:
            peers.change(connection, card.name, card=card.model_dump())
            repeats.add(connection, record.Entry("certificate", card.name, detail=f"card {card.serial}"))


def revoke(engine: Engine, caller: Caller, name: str) -> None:
    with changing(engine.stores.database) as changes:
        connection = changes.connection
        if peers.find(connection, name) is None:
            known = (row.name for row in peers.listing(connection))
            raise NotFound(f"there is no peer {quote(name)}; {suggest(name, known, 'peers')}")
        peers.change(connection, name, is_revoked=True, is_linked=False)
        early.drop(connection, name)
        caller.did(connection, "site.revoke", name)
        record.append(connection, [record.Entry("revoked", name, detail=f"by {caller.name}")])
        severing.sever(changes, name, None, "revoked", f"{caller.name} revoked {name}")
        for project in projects.listing(connection):
            if name in project.sites:
                project.sites[name] = projects.Partner("left")
                if project.host is None:
                    del project.sites[name]
                rosters.save(connection, project)
        engine.stores.database.announce(connection, [PEERS_CHANGED])
    engine.changed([PEERS_CHANGED, *changes.changed])


def _redeem(engine: Engine, connection: Connection, card: Card, secret: str) -> None:
    who, row = (
        f"a site that calls itself {card.name}",
        peers.invitation(connection, hash_of(ascii(secret)[1:-1])),
    )
    known = peers.find(connection, card.name)
    if row is None:
        raise Refusal("invitation_unknown", f"{who} showed an unknown invitation")
    if row.used_by == card.key and known and known.card["key"] == card.key and not known.is_revoked:
        return  # It never got the answer.
    if row.used_by:
        raise Refusal("invitation_used", f"{who} showed an invitation that has been used")
    if row.expires_at <= time.time():
        raise Refusal("invitation_expired", f"{who} showed an invitation that has expired")
    if row.site not in (None, card.name):
        raise Refusal("invitation_for_another", f"{who} showed the invitation for {row.site}")
    # An open invitation is no consent to have a revoked site back, or another in its place.
    is_barred = known and known.is_revoked and row.site is None
    if is_barred or not _is_free(connection, card.name, card.key, own.load(engine, connection).card.name):
        raise Refusal("name_taken", f"{who} tried to join, but that name is taken")
    peers.save_invitation(connection, row._asdict() | {"used_by": card.key})
    _pair(connection, card)


def _is_free(connection: Connection, name: str, key: str, own_name: str) -> bool:
    known = peers.find(connection, name)
    return name != own_name and (known is None or known.is_revoked or known.card["key"] == key)


def _pair(connection: Connection, card: Card) -> None:
    known = peers.find(connection, card.name)
    if known and known.card["key"] == card.key:
        newest = max(known.card, card.model_dump(), key=lambda each: each["serial"])
        peers.change(connection, card.name, card=newest, is_revoked=False, trouble=None)
    else:
        # They were meant for whoever had the name before.
        letters.drop(connection, card.name)
        former.forget(connection, card.name)
        peers.add(connection, card.name, card.model_dump(), None)
    record.append(connection, [record.Entry("joined", card.name, detail=f"fingerprint {card.fingerprint}")])
