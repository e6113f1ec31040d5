import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import IO, NamedTuple
from urllib.parse import SplitResult

from rota.errors import InvalidInput, Unavailable

TIMEOUT = 600.0
_CHUNK = 256 * 1024


class Trust(NamedTuple):
    """Says what a server's certificate is checked against."""

    ca_file: str | None = None
    """The default is the system's trust store."""
    is_pinned: bool = False
    """A pinned file holds the server's own certificate, so the host name is not checked."""


class Streamed(NamedTuple):
    """A streamed body is produced as it is sent. `chunks` starts it again for each try."""

    size: int
    chunks: Callable[[], Iterator[bytes]]


Body = bytes | IO[bytes] | Streamed


class _Response(HTTPResponse):
    def begin(self) -> None:
        """Skips every interim response. `http.client` itself skips only 100 Continue."""
        super().begin()
        while self.status < 200:
            self.headers = None  # type: ignore[assignment]
            super().begin()


class Connection(HTTPConnection):
    # A silent reconnection would skip TLS and the personal server's proof.
    auto_open = False
    response_class = _Response

    def __init__(
        self, url: SplitResult, trust: Trust, tunnel: socket.socket | None = None, timeout: float = TIMEOUT
    ) -> None:
        """`tunnel` is a socket that already leads to the server."""
        self._url, is_secure = url, url.scheme == "https"
        super().__init__(url.hostname or "", url.port or (443 if is_secure else 80), timeout)
        if tunnel:
            tunnel.settimeout(timeout)
            self.sock = tunnel
        else:
            self.connect()
        if is_secure:
            self.sock = _secured(self.sock, url, trust)

    def exchange(self, method: str, target: str, headers: Mapping[str, str], body: Body) -> HTTPResponse:
        """Sends a request, and returns the response with its body unread. Raises OSError if that fails."""
        if isinstance(body, Streamed):
            size = body.size
        else:
            size = len(body) if isinstance(body, bytes) else body.seek(0, 2)
        target = self._url.path.rstrip("/") + target
        headers = {"Host": self._url.netloc, "Content-Length": str(size), **headers}
        try:
            self.request(method, target, body if isinstance(body, bytes) else None, headers)
            if isinstance(body, Streamed):
                # A server that refuses the request may hang up, and its response then says why.
                with suppress(ConnectionError), self.sock.makefile("wb", _CHUNK) as stream:
                    stream.writelines(body.chunks())
            elif not isinstance(body, bytes):
                body.seek(0)
                self.sock.sendfile(body)
            return self.getresponse()
        except ConnectionError:
            raise
        except HTTPException:
            raise ConnectionError("it does not speak HTTP") from None


def is_loopback(url: SplitResult) -> bool:
    name = url.hostname or ""
    return name in ("localhost", "::1") or name.startswith("127.")


def _secured(plain: socket.socket, url: SplitResult, trust: Trust) -> socket.socket:
    with plain:
        try:
            context = ssl.create_default_context(cafile=trust.ca_file)
        except OSError as error:
            raise InvalidInput(f"cannot read certificates from {trust.ca_file}: {error.strerror}") from None
        context.check_hostname = not trust.is_pinned
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            return context.wrap_socket(plain, server_hostname=url.hostname)
        except ssl.SSLCertVerificationError as error:
            raise Unavailable(
                f"the certificate of {url.netloc} is not trusted: {error.verify_message.rstrip('.')}; "
                "name its authority with `rota login --ca-file`, or ROTA_CA_FILE"
            ) from None
