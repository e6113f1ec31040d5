"""One HTTP connection. Importing `http.client` would add a quarter to the time of every command."""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any, NamedTuple
from urllib.parse import SplitResult

from httptools import HttpParserError, HttpResponseParser

from rota.errors import InvalidInput, Unavailable

TIMEOUT = 600.0
_RECEIVE_BYTES = 256 * 1024


class Trust(NamedTuple):
    """What a server's certificate is checked against."""

    ca_file: str | None = None
    """By default, the system's authorities."""
    is_pinned: bool = False
    """The file holds the server's very certificate, so its name does not matter."""


class Streamed(NamedTuple):
    """A body that is made as it is sent. `pieces` starts it afresh for each try."""

    size: int
    pieces: Callable[[], Iterator[bytes]]


Body = bytes | IO[bytes] | Streamed


class Response:
    """Reads like a file. One that is cut short raises ConnectionError."""

    def __init__(self, sock: socket.socket) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        """By lower-case name."""
        self.keeps_alive = False
        self._socket = sock
        self._parser = HttpResponseParser(self)
        self._body = bytearray()
        self._is_whole = False
        while not self.status:
            self._receive()

    def read(self, size: int = -1) -> bytes:
        while not self._is_whole and (size < 0 or len(self._body) < size):
            self._receive()
        data = bytes(self._body if size < 0 else self._body[:size])
        del self._body[: len(data)]
        return data

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self.status, self.keeps_alive = self._parser.get_status_code(), self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        self._body += data

    def on_message_complete(self) -> None:
        self._is_whole = True

    def _receive(self) -> None:
        if not (data := self._socket.recv(_RECEIVE_BYTES)):
            raise ConnectionError("it closed the connection")
        try:
            self._parser.feed_data(data)
        except HttpParserError:
            raise ConnectionError("it does not speak HTTP") from None


class Connection:
    def __init__(
        self, url: SplitResult, trust: Trust, opened: socket.socket | None = None, timeout: float = TIMEOUT
    ) -> None:
        """`opened` leads to the server already."""
        self._url = url
        secure = url.scheme == "https"
        # As bytes, which spares loading the codec for international names.
        host: Any = (url.hostname or "").encode()
        self.socket = opened or socket.create_connection((host, url.port or (443 if secure else 80)), timeout)
        if opened:
            opened.settimeout(timeout)
        else:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if secure:
            self.socket = _secured(self.socket, url, trust)

    def close(self) -> None:
        self.socket.close()

    def request(self, method: str, target: str, headers: Mapping[str, str], body: Body) -> Response:
        if isinstance(body, Streamed):
            size = body.size
        else:
            size = len(body) if isinstance(body, bytes) else body.seek(0, 2)
        fields = {"Host": self._url.netloc, "Content-Length": size, **headers}
        lines = [
            f"{method} {self._url.path.rstrip('/')}{target} HTTP/1.1",
            *(f"{k}: {v}" for k, v in fields.items()),
        ]
        head = "\r\n".join([*lines, "", ""]).encode()
        if isinstance(body, bytes):
            self.socket.sendall(head + body)
        elif isinstance(body, Streamed):
            # A server that refuses the request may hang up, and its answer then says why.
            with suppress(ConnectionError), self.socket.makefile("wb", _RECEIVE_BYTES) as stream:
                stream.write(head)
                stream.writelines(body.pieces())
        else:
            self.socket.sendall(head)
            body.seek(0)
            self.socket.sendfile(body)
        return Response(self.socket)


def is_loopback(url: SplitResult) -> bool:
    name = url.hostname or ""
    return name in ("localhost", "::1") or name.startswith("127.")


def _secured(plain: socket.socket, url: SplitResult, trust: Trust) -> socket.socket:
    import ssl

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
