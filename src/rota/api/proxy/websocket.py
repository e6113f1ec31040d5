from contextlib import suppress

from starlette.types import Receive, Send
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.typing import Subprotocol

from rota.aio import race
from rota.api.proxy.http import UpstreamUnavailable, end_to_end, note_use, open_socket
from rota.control.context import Context
from rota.control.jobs.exec import PortTarget
from rota.errors import Conflict, InvalidInput
from rota.http_connection import Headers
from rota.wire import MAX_JSON_BYTES


async def forward(
    context: Context,
    target: PortTarget,
    path: bytes,
    headers: Headers,
    protocols: list[str],
    receive: Receive,
    send: Send,
) -> None:
    fields = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in end_to_end(headers)]
    with await open_socket(context, target) as sock:
        try:
            task = await connect(
                f"ws://{dict(fields).get('host', 'localhost')}{path.decode('latin-1')}",
                sock=sock.dup(),
                subprotocols=[Subprotocol(each) for each in protocols] or None,
                additional_headers=[
                    each for each in fields if not each[0].startswith(("host", "sec-websocket-"))
                ],
                user_agent_header=None,
                compression=None,
                ping_interval=None,
                max_size=4 * MAX_JSON_BYTES,
                max_queue=1,
                close_timeout=1,
            )
        except InvalidStatus as refusal:
            raise Conflict(
                f"{target.label} refused the WebSocket, with status {refusal.response.status_code}"
            ) from None
        except InvalidURI:
            raise InvalidInput("that is not an address for a WebSocket") from None
        except (OSError, ValueError, WebSocketException):
            raise UpstreamUnavailable(target) from None

    async def to_task() -> None:
        while (message := await receive())["type"] == "websocket.receive":
            await task.send(message["text"] if message.get("bytes") is None else message["bytes"])
            await note_use(context, target)
        await task.close(_sendable(message.get("code")), message.get("reason") or "")

    async def to_client() -> None:
        with suppress(ConnectionClosed):
            async for data in task:
                await send({"type": "websocket.send", "text" if isinstance(data, str) else "bytes": data})
                await note_use(context, target)
        await send(
            {"type": "websocket.close", "code": _sendable(task.close_code), "reason": task.close_reason}
        )

    async with task:
        with suppress(ConnectionClosed, OSError):
            await receive()
            await send({"type": "websocket.accept", "subprotocol": task.subprotocol})
            await race(to_task(), to_client())


def _sendable(code: int | None) -> int:
    """Replaces the close codes that only report a missing code, and so cannot be sent."""
    return {None: 1000, 1005: 1000, 1006: 1011, 1015: 1011}.get(code, code or 1000)
