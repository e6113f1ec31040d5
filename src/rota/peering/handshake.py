"""Turns a socket into an authenticated link with a known site.

A caller first connects with no certificate, and the two sites exchange signed descriptors. Each then knows
the other's current certificate, however long they were apart. The caller connects again with mutual TLS.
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

from rota.peering.identity import Identity, SiteDescriptor, client_context
from rota.peering.multiplexer import MuxConnection, Refusal, Stream
from rota.spec import addresses

PROTOCOLS = [1]
"""This Rota speaks these versions of the peer protocol."""
TIMEOUT = 10.0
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


class UntrustedPeer(Refusal):
    """This site refuses the site that it dialled."""


def is_revocation(error: Exception) -> bool:
    """Returns whether the other site refused because it has revoked this one."""
    return isinstance(error, Refusal) and not isinstance(error, UntrustedPeer) and error.reason == "revoked"


def explain(error: Exception) -> str:
    if isinstance(error, UntrustedPeer):
        return str(error)
    if isinstance(error, Refusal):
        return _EXPLAINED.get(error.reason, f"it refused: {error.reason!a}")
    if isinstance(error, ssl.SSLError):
        return str(getattr(error, "verify_message", None) or error.reason or "TLS").lower().replace("_", " ")
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, OSError) and (error.errno or 0) > 0:
        return os.strerror(error.errno or 0)
    return str(getattr(error, "strerror", None) or error) or "it hung up"


def descriptor_in(message: dict[str, Any]) -> SiteDescriptor:
    try:
        return SiteDescriptor.model_validate(message.get("card"))
    except ValidationError:
        raise UntrustedPeer("malformed", "its site descriptor is not signed") from None


def require_protocol(message: dict[str, Any]) -> None:
    theirs = message.get("protocols")
    if not (isinstance(theirs, list) and any(each in theirs for each in PROTOCOLS)):
        raise Refusal("protocol", f"it speaks the protocols {str(theirs)[:40]}, and this site {PROTOCOLS}")


def require_unexpired(descriptor: SiteDescriptor) -> None:
    if descriptor.expires_at <= time.time():
        raise UntrustedPeer("expired", f"the certificate of {descriptor.name} has expired")


async def exchange_descriptors(
    dial: Dial, own: Identity, key: str, address: str | None, scratch: Path, invitation: str | None = None
) -> SiteDescriptor:
    """Returns the current descriptor of the site with this key. It sends its own only to that site."""
    async with _connecting(dial, client_context(None, scratch), address) as link:
        with link.open() as stream:
            descriptor = descriptor_in(await stream.ask({"kind": "greet", "protocols": PROTOCOLS}))
            if descriptor.key != key:
                raise UntrustedPeer("unknown", "another site answers there")
            _require_certificate(link, descriptor)
            await stream.ask({"card": own.descriptor.model_dump(), "invitation": invitation})
    link.close(gently=True)
    return descriptor


async def connect(
    dial: Dial, own: Identity, descriptor: SiteDescriptor, scratch: Path, on_stream: Callable[[Stream], None]
) -> MuxConnection:
    async with _connecting(dial, client_context(own.client, scratch), descriptor.address) as link:
        _require_certificate(link, descriptor)
        link.on_stream = on_stream
        with link.open() as stream:
            await stream.ask({"kind": "hello", "protocols": PROTOCOLS, "site": own.descriptor.name})
    return link


def _require_certificate(link: MuxConnection, descriptor: SiteDescriptor) -> None:
    if not descriptor.has_certificate(link.certificate, as_server=True):
        raise UntrustedPeer(
            "certificate", f"what answers there does not have the certificate of {descriptor.name}"
        )
    require_unexpired(descriptor)


@asynccontextmanager
async def _connecting(
    dial: Dial, context: ssl.SSLContext, address: str | None
) -> AsyncIterator[MuxConnection]:
    async with asyncio.timeout(TIMEOUT):
        # An Ingress that passes TLS through goes by this name.
        name = addresses.split(address)[0] if address else ""
        _, link = await asyncio.get_running_loop().create_connection(
            lambda: MuxConnection(has_dialled=True), sock=await dial(), ssl=context, server_hostname=name
        )
        try:
            yield link
        except BaseException:
            link.close()
            raise
