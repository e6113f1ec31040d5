import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, Self

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import connect

from rota.client.transport import Transport, error_from, split_url
from rota.errors import Unavailable

OUT, ERR = 1, 2


class ExecSession:
    """One thread may read a session's output while another writes its input."""

    def __init__(self, transport: Transport, path: str, request: dict[str, Any]) -> None:
        self.exit_code = 0
        self._opened = ExitStack()
        sock, url = transport.socket(), split_url(transport.url)
        try:
            # The socket has its TLS already.
            opening = connect(
                f"ws://{url.netloc}{url.path.rstrip('/')}/api/v1{path}",
                sock=sock,
                additional_headers={"Authorization": f"Bearer {transport.token()}"},
                compression=None,
                ping_timeout=None,
                max_size=None,
                close_timeout=1,
            )
            self._websocket = self._opened.enter_context(opening)
        except InvalidStatus as refusal:
            raise transport.error(refusal.response.status_code, bytes(refusal.response.body)) from None
        except (OSError, WebSocketException) as error:
            raise Unavailable(f"cannot open a WebSocket to {transport.url}: {error}") from None
        self._send(json.dumps(request))
        try:
            self.task: str = json.loads(self._receive())["task"]
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def write(self, data: bytes) -> None:
        self._send(data)

    def end_input(self) -> None:
        self._send('{"end": true}')

    def resize(self, rows: int, columns: int) -> None:
        self._send(json.dumps({"resize": {"rows": rows, "columns": columns}}))

    def output(self) -> Iterator[tuple[int, bytes]]:
        while isinstance(message := self._receive(), bytes):
            yield message[0], message[1:]
        self.exit_code = json.loads(message)["exit_code"]

    def _send(self, message: str | bytes) -> None:
        # The thread that reads reports why the connection closed.
        with suppress(ConnectionClosed):
            self._websocket.send(message)

    def _receive(self) -> str | bytes:
        try:
            message = self._websocket.recv()
        except ConnectionClosed:
            raise Unavailable("the connection to the server broke") from None
        if isinstance(message, str) and (error := json.loads(message).get("error")):
            raise error_from(error)
        return message
