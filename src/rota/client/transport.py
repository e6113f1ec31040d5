"""HTTP to the server. Every request is safe to repeat, so a restart of the server goes unnoticed.

It uses the standard library because importing httpx would take longer than a whole command does.
"""

import http.client
import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import urlencode, urlsplit

from rota.client import personal
from rota.errors import BY_CODE, InvalidInput, RotaError, TooLarge, Unavailable
from rota.home import Home
from rota.text import format_bytes, quote
from rota.wire import MAX_JSON_BYTES

_TIMEOUT = 600.0
_PATIENCE = 60.0
"""How long a server that has answered before is given to come back."""
_CONNECTIONS: dict[str, type[http.client.HTTPConnection]] = {
    "http": http.client.HTTPConnection,
    "https": http.client.HTTPSConnection,
}


class Transport:
    """With no `url` it talks to the personal server, and starts it when it is not running."""

    def __init__(self, url: str | None, token: str | None, home: Home) -> None:
        self.home = home
        self.is_personal = url is None
        self._url = url or ""
        self._token = token or ""
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()
        self._has_answered = False

    def token(self) -> str:
        if self.is_personal:
            self._find_server()
        return self._token

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def call(self, method: str, path: str, body: object = None, /, **query: object) -> Any:
        try:
            payload = None if body is None else json.dumps(body, allow_nan=False, default=_plain).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"cannot be sent as JSON: {error}") from None
        if payload and len(payload) > MAX_JSON_BYTES:
            raise TooLarge(f"the request is larger than {format_bytes(MAX_JSON_BYTES)}; send less at once")
        return self._exchange(method, path, query, payload, {"Content-Type": "application/json"})

    def upload(self, path: str, file: IO[bytes], size: int, **query: object) -> Any:
        headers = {"Content-Type": "application/zip", "Content-Length": str(size)}
        return self._exchange("POST", path, query, file, headers)

    @contextmanager
    def stream(self, path: str, /, **query: object) -> Iterator[http.client.HTTPResponse]:
        connection, response, _ = self._send("GET", path, query, None, {}, read=False)
        try:
            yield response
        finally:
            connection.close()

    def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        body: bytes | IO[bytes] | None,
        headers: dict[str, str],
    ) -> Any:
        connection, _, content = self._send(method, path, query, body, headers, read=True)
        with self._lock:
            self._idle.append(connection)
        try:
            return json.loads(content or "null")
        except ValueError:
            raise Unavailable(f"{self._url} does not answer as a Rota server; check ROTA_URL") from None

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        body: bytes | IO[bytes] | None,
        headers: dict[str, str],
        *,
        read: bool,
    ) -> tuple[http.client.HTTPConnection, http.client.HTTPResponse, bytes]:
        given = {name: value for name, value in query.items() if value is not None}
        target = f"/api/v1{path}?{urlencode(given, doseq=True, errors='replace')}".rstrip("?")
        deadline, pause = None, 0.0
        while True:
            connection = self._connection()
            try:
                if body is not None and not isinstance(body, bytes):
                    body.seek(0)
                prefix = urlsplit(self._url).path.rstrip("/")
                connection.request(
                    method, prefix + target, body, headers | {"Authorization": f"Bearer {self._token}"}
                )
                response = connection.getresponse()
                content = response.read() if read or response.status >= 300 else b""
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                self.close()
                deadline = deadline or time.monotonic() + _PATIENCE * (self._has_answered or self.is_personal)
                if time.monotonic() >= deadline:
                    raise Unavailable(f"cannot reach the server at {self._url}: {error}") from None
                time.sleep(pause)
                pause = min(pause * 2 + 0.02, 1.0)
                continue
            self._has_answered = True
            if response.status >= 300:
                connection.close()
                raise self._error(response.status, content)
            return connection, response, content

    def _connection(self) -> http.client.HTTPConnection:
        with self._lock:
            if self._idle and (connection := self._idle.pop()).sock:
                return connection
        if self.is_personal:
            self._find_server()
        try:
            parts = urlsplit(self._url)
            if not (self._token.isascii() and self._token.isprintable()):
                raise InvalidInput("the token holds characters that no token has; copy ROTA_TOKEN again")
            return _CONNECTIONS[parts.scheme](parts.netloc, timeout=_TIMEOUT, blocksize=1024**2)
        except (KeyError, ValueError, http.client.InvalidURL):
            raise InvalidInput(f"{quote(self._url)} is not a URL such as https://rota.example.org") from None

    def _find_server(self) -> None:
        self._url = personal.ensure_running(self.home).url
        self._token = self.home.token.read_text().strip()

    def _error(self, status: int, content: bytes) -> RotaError:
        try:
            body = json.loads(content)
            return BY_CODE.get(body["code"], RotaError)(body["message"], body["details"])
        except (ValueError, KeyError, TypeError):
            hint = f"see {self.home.server_log}" if self.is_personal else "check ROTA_URL"
            return Unavailable(f"the server at {self._url} answered with status {status}; {hint}")


def _plain(value: Any) -> object:
    """Paths and NumPy values, which people pass without a thought."""
    if hasattr(value, "__fspath__"):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{quote(value)} is a {type(value).__name__}")
