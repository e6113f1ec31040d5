"""Tells a page when to reload its data. It says nothing else, so it needs no permission on any job."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from rota.aio import race
from rota.api.dependencies import SignedIn
from rota.api.middleware import SUBPROTOCOL
from rota.control.events import ANYTHING

_MIN_INTERVAL = 0.1
_MAX_INTERVAL = 10.0
"""Some changes are not announced, such as a node that joins or a user changed by another replica."""

router = APIRouter(tags=["events"])


@router.websocket("/changes")
async def follow_changes(call: SignedIn, websocket: WebSocket) -> None:
    async def notify() -> None:
        with call.context.changes.listening(ANYTHING) as listener:
            while True:
                await websocket.send_json({})
                await asyncio.sleep(_MIN_INTERVAL)
                await listener.wait(_MAX_INTERVAL)

    await websocket.accept(SUBPROTOCOL if SUBPROTOCOL in websocket.scope.get("subprotocols", ()) else None)
    with suppress(WebSocketDisconnect, OSError):
        await race(notify(), websocket.receive())
