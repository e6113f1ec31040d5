"""From a socket to a link with a known site.

A caller first comes to the lobby, with no certificate, where the two swap signed cards. So each knows the
other's present certificate, however long they were apart. Then it calls again, with mutual TLS.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rota.federation.identity import Card, Identity, client_context
from rota.federation.link import Link, Refusal, Stream
from rota.spec import addresses

PROTOCOLS = [1]
"""The versions that this Rota speaks."""
PATIENCE = 10.0
MAX_GREETING_BYTES = 64 * 1024

Dial = Callable[[], Awaitable[socket.socket]]

_EXPLAINED = {
    "protocol": "it speaks another version of the peer protocol; upgrade the older Rota",
    "unknown": "it does not know this site",
    "revoked": "it has revoked this site",
    "expired": "this site's certificate has expired; run `rota site rotate`",
    "certificate": "it does not accept this site's certificate",
    "invitation_unknown": "it does not know that invitation",
    "invitation_used": "that invitation has been used; ask for another",
    "invitation_expired": "that invitation has expired; ask for another",
    "invitation_for_another": "that invitation is for a site of another name",
    "name_taken": "it already knows a site of this name; if it revoked that, it must invite it by name",
}


class Distrust(Refusal):
    """It is this site that refuses the one which it called."""


def is_revocation(error: Exception) -> bool:
    """Returns whether the other site refused because it has revoked this one."""
    return isinstance(error, Refusal) and not isinstance(error, Distrust) and error.reason == "revoked"


def explain(error: Exception) -> str:
    if isinstance(error, Refusal):
        return (
            str(error)
            if isinstance(error, Distrust)
            else _EXPLAINED.get(error.reason, f"it refused: {error.reason!a}")
        )
    if isinstance(error, ssl.SSLError):
        return str(getattr(error, "verify_message", None) or error.reason or "TLS").lower().replace("_", " ")
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, OSError) and (error.errno or 0) > 0:
        return os.strerror(error.errno or 0)
    return str(getattr(error, "strerror", None) or error) or "it hung up"


def card_in(message: dict[str, Any]) -> Card:
    try:
        return Card.model_validate(message.get("card"))
    except ValidationError:
        raise Distrust("malformed", "its card is not a signed one") from None


def require_protocol(message: dict[str, Any]) -> None:
    theirs = message.get("protocols")
    if not (isinstance(theirs, list) and any(each in theirs for each in PROTOCOLS)):
        raise Refusal("protocol", f"it speaks the protocols {str(theirs)[:40]}, and this site {PROTOCOLS}")


def require_unexpired(card: Card) -> None:
    if card.expires_at <= time.time():
        raise Distrust("expired", f"the certificate of {card.name} has expired")


async def greet(
    dial: Dial, own: Identity, key: str, address: str | None, scratch: Path, invitation: str | None = None
) -> Card:
    """The present card of the site that has this key. Nothing is said before it proves to be that."""
    async with _calling(dial, client_context(None, scratch), address) as link:
        with link.open() as stream:
            card = card_in(await stream.ask({"kind": "greet", "protocols": PROTOCOLS}))
            if card.key != key:
                raise Distrust("unknown", "another site answers there")
            _require_its_own(link, card)
            await stream.ask({"card": own.card.model_dump(), "invitation": invitation})
    link.close(gently=True)
    return card


async def call(
    dial: Dial, own: Identity, card: Card, scratch: Path, on_stream: Callable[[Stream], object]
) -> Link:
    async with _calling(dial, client_context(own.client, scratch), card.address) as link:
        _require_its_own(link, card)
        link.on_stream = on_stream
        with link.open() as stream:
            await stream.ask({"kind": "hello", "protocols": PROTOCOLS, "site": own.card.name})
    return link


def _require_its_own(link: Link, card: Card) -> None:
    if not card.names(link.certificate, as_server=True):
        raise Distrust("certificate", f"what answers there does not have the certificate of {card.name}")
    require_unexpired(card)


@asynccontextmanager
async def _calling(dial: Dial, context: ssl.SSLContext, address: str | None) -> AsyncIterator[Link]:
    async with asyncio.timeout(PATIENCE):
        # An Ingress that passes TLS through goes by this name.
        name = addresses.split(address)[0] if address else ""
        _, link = await asyncio.get_running_loop().create_connection(
            lambda: Link(has_dialled=True), sock=await dial(), ssl=context, server_hostname=name
        )
        try:
            yield link
        except BaseException:
            link.close()
            raise
