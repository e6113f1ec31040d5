"""Sends requests to the server. Each is safe to repeat, so a restart of the server goes unnoticed."""

import json
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from string import punctuation
from typing import IO, Any
from urllib.parse import SplitResult, urlencode, urlsplit
from urllib.parse import quote as escape

from rota.client import personal, server_check
from rota.client.connection import Body, Connection, Streamed, Trust
from rota.errors import BY_CODE, InvalidInput, RotaError, TooLarge, Unavailable
from rota.home import Home
from rota.host import is_on_a_network_disk
from rota.text import format_bytes, quote
from rota.wire import MAX_JSON_BYTES, ErrorBody

_RECONNECT_TIMEOUT = 60.0
"""A server that has answered before gets this long to come back."""
_GATEWAY_ERRORS = (502, 503, 504)
"""A reverse proxy answers with one of these while the server behind it is down."""


class Transport:
    """With no `url`, a transport talks to the personal server, and starts it if it is not running."""

    def __init__(self, url: str | None, token: str | None, home: Home, ca_file: str | None = None) -> None:
        self.home = home
        self.is_personal = url is None
        self.url = url or ""
        self._token = token or ""
        self._trust = Trust(ca_file)
        self._idle: list[Connection] = []
        self._lock = threading.Lock()
        self._has_answered = False

    def token(self) -> str:
        if self.is_personal:
            self.url = personal.ensure_running(self.home).url
            return self._owners_token()
        return self._token

    def other_machine(self) -> str | None:
        """Returns the name of the personal server's machine, or None if that is this one."""
        address = self.home.address() if self.is_personal else None
        return address.other_machine if address else None

    def shares(self, path: Path) -> bool:
        """Returns whether the server's tasks find the same file at this path."""
        return self.is_personal and (not self.other_machine() or is_on_a_network_disk(path))

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def socket(self) -> socket.socket:
        """Opens a new connection, which the caller must close."""
        try:
            sock: socket.socket = self._new_connection().sock
        except OSError as error:
            raise Unavailable(f"cannot reach the server at {self.url}: {error}") from None
        return sock

    def call(self, method: str, path: str, body: object = None, /, **query: object) -> Any:
        try:
            payload = b"" if body is None else json.dumps(body, allow_nan=False, default=_to_json).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"cannot be sent as JSON: {error}") from None
        if len(payload) > MAX_JSON_BYTES:
            raise TooLarge(f"the request is larger than {format_bytes(MAX_JSON_BYTES)}; send less at once")
        return self._exchange(method, path, query, payload, "application/json")

    def upload(self, path: str, file: IO[bytes], **query: object) -> Any:
        return self._exchange("POST", path, query, file, "application/zip")

    def send(self, path: str, body: Streamed, **query: object) -> Any:
        return self._exchange("POST", path, query, body, "application/octet-stream")

    @contextmanager
    def stream(self, path: str, /, **query: object) -> Iterator[HTTPResponse]:
        connection, response, _ = self._send("GET", path, query, b"", "application/json", read=False)
        with closing(connection), response:
            yield response

    def _exchange(self, method: str, path: str, query: Mapping[str, object], body: Body, kind: str) -> Any:
        connection, _, content = self._send(method, path, query, body, kind, read=True)
        if connection.sock:
            with self._lock:
                self._idle.append(connection)
        try:
            return json.loads(content or "null")
        except ValueError:
            raise Unavailable(f"{self.url} does not answer as a Rota server; check ROTA_URL") from None

    def _send(
        self, method: str, path: str, query: Mapping[str, object], body: Body, kind: str, *, read: bool
    ) -> tuple[Connection, HTTPResponse, bytes]:
        given = {name: value for name, value in query.items() if value is not None}
        path = escape(path, safe=punctuation, errors="replace")
        target = f"/api/v1{path}?{urlencode(given, doseq=True, errors='replace')}".rstrip("?")
        deadline, pause = None, 0.0
        while True:
            try:
                return self._send_once(method, target, body, kind, read=read)
            except (OSError, HTTPException) as error:
                self.close()
                timeout = _RECONNECT_TIMEOUT if self._has_answered or self.is_personal else 0
                deadline = deadline or time.monotonic() + timeout
                if time.monotonic() >= deadline:
                    raise Unavailable(f"cannot reach the server at {self.url}: {error}") from None
            time.sleep(pause)
            pause = min(pause * 2 + 0.02, 1.0)

    def _send_once(
        self, method: str, target: str, body: Body, kind: str, *, read: bool
    ) -> tuple[Connection, HTTPResponse, bytes]:
        connection = self._connection()
        try:
            headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
            response = connection.exchange(method, target, headers, body)
            content = response.read() if read or response.status >= 300 else b""
            if response.status in _GATEWAY_ERRORS and _error_in(content) is None:
                raise ConnectionError(f"a proxy in front of it answered with status {response.status}")
            self._has_answered = True
            if response.status >= 300:
                raise self.error(response.status, content)
        except BaseException:
            # Closing also tells the server that the rest of an unfinished body will not come.
            connection.close()
            raise
        return connection, response, content

    def _connection(self) -> Connection:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        return self._new_connection()

    def _new_connection(self) -> Connection:
        if self.is_personal:
            address, connection = server_check.connect(self.home, keep_waiting=self._has_answered)
            self.url, self._token = address.url, self._owners_token()
            return connection
        if not (self._token.isascii() and self._token.isprintable()):
            raise InvalidInput("the token holds characters that no token has; copy ROTA_TOKEN again")
        return Connection(split_url(self.url), self._trust)

    def _owners_token(self) -> str:
        try:
            return self.home.token.read_text().strip()
        except FileNotFoundError:
            raise Unavailable(f"{self.home.token} is gone; `rota server restart` makes a new one") from None

    def error(self, status: int, content: bytes) -> RotaError:
        hint = f"see {self.home.server_log}" if self.is_personal else "check ROTA_URL"
        unknown = Unavailable(f"the server at {self.url} answered with status {status}; {hint}")
        return _error_in(content) or unknown


def _error_in(content: bytes) -> RotaError | None:
    try:
        return error_from(json.loads(content))
    except (ValueError, KeyError, TypeError):
        return None


def error_from(body: ErrorBody) -> RotaError:
    return BY_CODE.get(body["code"], RotaError)(body["message"], body["details"])


def path_of(*names: str) -> str:
    if not all(name.strip() for name in names):
        raise InvalidInput("a name is empty")
    return "".join(f"/{escape(name, safe='', errors='replace')}" for name in names)


def split_url(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = url.isascii() and url.isprintable() and " " not in url and parts.port != 0
        if is_plain and parts.scheme in ("http", "https") and parts.hostname:
            return parts
    raise InvalidInput(f"{quote(url)} is not a URL such as https://rota.example.org")


def _to_json(value: Any) -> object:
    """Converts paths and NumPy values, which JSON does not know."""
    if hasattr(value, "__fspath__"):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{quote(value)} is a {type(value).__name__}")
