"""WebSockets into a running task. docs/shells.md has their messages."""

import asyncio
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rota import wire
from rota.api.context import EnteringJob, JobCall
from rota.api.errors import body_of
from rota.api.guard import SUBPROTOCOL
from rota.api.lasting import lasts_while_permitted
from rota.api.proxy import passes
from rota.api.proxy.upstream import note_use, reach
from rota.api.racing import until_one_ends
from rota.api.routing import StrictRoute
from rota.backends.visits import Channel, PortChannel, Terminal
from rota.control import entering, ssh
from rota.control.access import Permission
from rota.control.drafts import NoNul
from rota.control.entering import Place
from rota.errors import Forbidden, InvalidInput, RotaError

Model = TypeVar("Model", bound=BaseModel)

_PATIENCE = 30.0
_SHELL = ["/bin/sh", "-c", 'exec "$(command -v bash || echo /bin/sh)"']
_Length = Annotated[int, Field(ge=1, le=10_000)]

router = APIRouter(tags=["visits"], route_class=StrictRoute)


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Screen(_Message):
    rows: _Length
    columns: _Length
    kind: Annotated[str, Field(pattern=r"^[A-Za-z0-9.+_-]{1,64}$")] = "xterm-256color"


class _Command(_Message):
    task: str | None = None
    command: list[NoNul] = []
    terminal: _Screen | None = None
    ssh_keys: list[Annotated[str, Field(pattern=r"^[a-z][ -~]+$")]] = []


class _Connection(_Message):
    task: str | None = None
    port: str | int | None = None


class _Control(_Message):
    resize: _Screen | None = None
    end: bool = False


@router.websocket("/jobs/{job}/exec")
async def run_command(call: EnteringJob, websocket: WebSocket) -> None:
    async with _session(call, websocket):
        asked = await _first(websocket, _Command)
        place = await run_in_threadpool(entering.task_to_enter, call.engine, call.job, asked.task)
        if asked.ssh_keys:
            argv, action, told = ssh.server_for(place.job, asked.ssh_keys), "job.ssh", ""
        else:
            argv, action, told = asked.command or _SHELL, "job.exec", shlex.join(asked.command) or "a shell"
        await run_in_threadpool(entering.audit, call.engine, call.caller, action, place, told)
        terminal = Terminal(**asked.terminal.model_dump()) if asked.terminal else None
        async with call.engine.backend.visit(place.job, place.task, argv, terminal) as channel:
            await _carry(call, place, websocket, channel)


@router.websocket("/jobs/{job}/forward")
async def forward_port(call: EnteringJob, websocket: WebSocket) -> None:
    async with _session(call, websocket):
        asked = await _first(websocket, _Connection)
        port = None if asked.port is None else str(asked.port)
        place = await run_in_threadpool(entering.port_to_reach, call.engine, call.job, asked.task, port)
        await run_in_threadpool(entering.audit, call.engine, call.caller, "job.forward", place)
        with await reach(call.engine, place) as sock:
            await _carry(call, place, websocket, PortChannel(sock))


@router.get("/jobs/{job}/port")
def find_port(call: EnteringJob, port: str | None = None, task: str | None = None) -> wire.PortInfo:
    """The task and number that a port's name or number stands for."""
    return _info(entering.port_to_reach(call.engine, call.job, task, port))


@router.post("/jobs/{job}/links", status_code=201)
def make_link(
    call: EnteringJob, request: Request, port: str | None = None, task: str | None = None
) -> wire.PortLink:
    """A URL that signs a browser in to one declared port, and to nothing else."""
    place = entering.port_to_reach(call.engine, call.job, task, port)
    url = passes.link_to(call.engine, call.caller, place, request.url)
    entering.audit(call.engine, call.caller, "job.link", place)
    return wire.PortLink(**_info(place), url=url)


def _info(place: Place) -> wire.PortInfo:
    return wire.PortInfo(task=place.task.name, name=place.port_name, number=place.port)


@asynccontextmanager
async def _session(call: JobCall, websocket: WebSocket) -> AsyncIterator[None]:
    """A browser cannot read why a WebSocket was refused, so errors come as messages."""
    await websocket.accept(SUBPROTOCOL if SUBPROTOCOL in websocket.scope.get("subprotocols", ()) else None)
    with suppress(WebSocketDisconnect, OSError):
        try:
            yield
        except RotaError as error:
            if isinstance(error, Forbidden):
                action = f"GET {websocket.url.path}"
                await run_in_threadpool(call.engine.record_refusal, call.caller, action, call.job, str(error))
            await websocket.send_json({"error": body_of(error)})
        await websocket.close()


async def _first(websocket: WebSocket, model: type[Model]) -> Model:
    return _parsed(model, (await asyncio.wait_for(_receive(websocket), _PATIENCE)).get("text"))


async def _receive(websocket: WebSocket) -> dict[str, Any]:
    if (message := await websocket.receive())["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return dict(message)


def _parsed(model: type[Model], text: str | None) -> Model:
    try:
        return model.model_validate_json(text or "")
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(f"{'.'.join(map(str, first['loc'])) or 'the message'}: {first['msg']}") from None


async def _carry(call: JobCall, place: Place, websocket: WebSocket, channel: Channel) -> None:
    async def inwards() -> None:
        while message := await _receive(websocket):
            await note_use(call.engine, place)
            if message.get("bytes") is not None:
                await channel.write(message["bytes"])
                continue
            control = _parsed(_Control, message.get("text"))
            if control.resize:
                await channel.resize(control.resize.rows, control.resize.columns)
            if control.end:
                await channel.end_input()

    async def outwards() -> None:
        async for stream, data in channel.output():
            await websocket.send_bytes(bytes([stream]) + data)
            await note_use(call.engine, place)
        await websocket.send_json({"exit_code": await channel.exit_code()})

    lasts_while_permitted(websocket.scope, Permission.ENTER_JOB, place.job)
    await websocket.send_json({"task": place.task.name})
    await note_use(call.engine, place)
    await until_one_ends(inwards(), outwards())
