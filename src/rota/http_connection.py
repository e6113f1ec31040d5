"""Speaks HTTP/1.1, with h11, over a socket that a backend has opened to a task's port."""

import asyncio
import socket
from string import punctuation
from urllib.parse import quote

import h11

from rota.errors import InvalidInput

Headers = list[tuple[bytes, bytes]]

_CHUNK = 256 * 1024


class HttpConnection:
    """One task may send a request's body while another reads the response. A bad response is an OSError."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock, self._loop = sock, asyncio.get_running_loop()
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_CHUNK)
        self._is_sent = False

    def close(self) -> None:
        self._sock.close()

    async def send_head(self, method: bytes, target: bytes, headers: Headers) -> None:
        try:
            await self._send(h11.Request(method=method, target=quote(target, punctuation), headers=headers))
        except h11.LocalProtocolError as error:
            raise InvalidInput(f"the request is not valid HTTP: {error}") from None

    async def send_body(self, data: bytes, *, more: bool) -> None:
        if data:
            await self._send(h11.Data(data=data))
        if not more:
            await self._send(h11.EndOfMessage())
            self._is_sent = True

    async def read_head(self) -> tuple[int, Headers]:
        """Returns the final response's status, and its headers with lower-case names."""
        while isinstance(event := await self._next_event(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise ConnectionError("it closed the connection")
        return event.status_code, list(event.headers)

    async def read_body(self) -> bytes:
        """Returns the next chunk of the response's body, or nothing at its end."""
        event = await self._next_event()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    def reset(self) -> bool:
        """Prepares the connection for another request, and returns whether it can take one."""
        is_done = self._is_sent and self._http.our_state is self._http.their_state is h11.DONE
        if not is_done or self._http.trailing_data[0]:
            return False
        self._http.start_next_cycle()
        self._is_sent = False
        return True

    async def _send(self, event: h11.Event) -> None:
        if data := self._http.send(event):
            await self._loop.sock_sendall(self._sock, data)

    async def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                # A socket that always has data would never let other tasks run.
                await asyncio.sleep(0)
                self._http.receive_data(await self._loop.sock_recv(self._sock, _CHUNK))
        except h11.RemoteProtocolError as error:
            raise ConnectionError(str(error)) from None
        return event
