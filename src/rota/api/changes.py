"""Tells a page when to look again. It says no more than that, so it needs no permission on any job."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from rota.api.context import SignedIn
from rota.api.guard import SUBPROTOCOL
from rota.api.racing import until_one_ends
from rota.control.bell import ANYTHING

_SHORTEST_GAP = 0.1
_LONGEST_GAP = 10.0
"""Not all is announced: a node may join, or another replica change a user."""

router = APIRouter(tags=["changes"])


@router.websocket("/changes")
async def follow_changes(call: SignedIn, websocket: WebSocket) -> None:
    async def tell() -> None:
        with call.engine.bell.listening(ANYTHING) as listener:
            while True:
                await websocket.send_json({})
                await asyncio.sleep(_SHORTEST_GAP)
                await listener.wait(_LONGEST_GAP)

    await websocket.accept(SUBPROTOCOL if SUBPROTOCOL in websocket.scope.get("subprotocols", ()) else None)
    with suppress(WebSocketDisconnect, OSError):
        await until_one_ends(tell(), websocket.receive())
