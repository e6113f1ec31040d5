"""These routes run commands in a task and reach its ports. docs/shells.md has the WebSockets' messages."""

import asyncio
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Request, WebSocket, WebSocketDisconnect
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, ValidationError

from rota import wire
from rota.aio import race
from rota.api.dependencies import ExecInJob, JobCall
from rota.api.errors import body_of
from rota.api.middleware import SUBPROTOCOL
from rota.api.proxy import tickets
from rota.api.proxy.http import note_use, open_socket
from rota.api.reauthorize import lasts_while_permitted
from rota.api.strict_route import StrictRoute
from rota.backends.capabilities import Exec
from rota.backends.exec import Channel, PortChannel, Terminal
from rota.control.identity.audit import record_refusal
from rota.control.identity.permissions import Permission
from rota.control.jobs import exec, ssh
from rota.control.jobs.exec import PortTarget
from rota.control.submission.models import NoNul
from rota.errors import Forbidden, InvalidInput, RotaError
from rota.spec.fields import StrictModel

Model = TypeVar("Model", bound=BaseModel)

_FIRST_MESSAGE_TIMEOUT = 30.0
_SHELL = ["/bin/sh", "-c", 'exec "$(command -v bash || echo /bin/sh)"']
_Length = Annotated[int, Field(ge=1, le=10_000)]

router = APIRouter(tags=["exec"], route_class=StrictRoute)


class _Screen(StrictModel):
    rows: _Length
    columns: _Length
    kind: Annotated[str, Field(pattern=r"^[A-Za-z0-9.+_-]{1,64}$")] = "xterm-256color"


class _Command(StrictModel):
    task: str | None = None
    command: list[NoNul] = []
    terminal: _Screen | None = None
    ssh_keys: list[Annotated[str, Field(pattern=r"^[a-z][ -~]+$")]] = []


class _Connection(StrictModel):
    task: str | None = None
    port: str | int | None = None


class _Control(StrictModel):
    resize: _Screen | None = None
    end: bool = False


@router.websocket("/jobs/{job}/exec")
async def run_command(call: ExecInJob, websocket: WebSocket) -> None:
    async with _session(call, websocket):
        request = await _first(websocket, _Command)
        target = await run_in_threadpool(exec.exec_target, call.context, call.job, request.task)
        if request.ssh_keys:
            argv, action, detail = ssh.server_for(target.job, request.ssh_keys), "job.ssh", ""
        else:
            argv, action = request.command or _SHELL, "job.exec"
            detail = shlex.join(request.command) or "a shell"
        await run_in_threadpool(exec.audit, call.context, call.caller, action, target, detail)
        terminal = Terminal(**request.terminal.model_dump()) if request.terminal else None
        backend = call.context.backends.of(target.job, Exec)
        async with backend.exec(target.job, target.task, argv, terminal) as channel:
            await _relay(call, target, websocket, channel)


@router.websocket("/jobs/{job}/forward")
async def forward_port(call: ExecInJob, websocket: WebSocket) -> None:
    async with _session(call, websocket):
        request = await _first(websocket, _Connection)
        port = None if request.port is None else str(request.port)
        target = await run_in_threadpool(exec.port_target, call.context, call.job, request.task, port)
        await run_in_threadpool(exec.audit, call.context, call.caller, "job.forward", target)
        with await open_socket(call.context, target) as sock:
            await _relay(call, target, websocket, PortChannel(sock))


@router.get("/jobs/{job}/port")
def find_port(call: ExecInJob, port: str | None = None, task: str | None = None) -> wire.PortInfo:
    """Returns the task and the port number that a port's name or number stands for."""
    return _info(exec.port_target(call.context, call.job, task, port))


@router.post("/jobs/{job}/links", status_code=201)
def make_link(
    call: ExecInJob, request: Request, port: str | None = None, task: str | None = None
) -> wire.PortLink:
    """Makes a URL that signs a browser in to one declared port, and to nothing else."""
    target = exec.port_target(call.context, call.job, task, port)
    url = tickets.link_to(call.context, call.caller, target, request.url)
    exec.audit(call.context, call.caller, "job.link", target)
    return wire.PortLink(**_info(target), url=url)


def _info(target: PortTarget) -> wire.PortInfo:
    return wire.PortInfo(task=target.task.name, name=target.port_name, number=target.port)


@asynccontextmanager
async def _session(call: JobCall, websocket: WebSocket) -> AsyncIterator[None]:
    """Accepts the WebSocket, and sends errors as messages, since a browser cannot read a refusal."""
    await websocket.accept(SUBPROTOCOL if SUBPROTOCOL in websocket.scope.get("subprotocols", ()) else None)
    with suppress(WebSocketDisconnect, OSError):
        try:
            yield
        except RotaError as error:
            if isinstance(error, Forbidden):
                context, caller, job = call
                action = f"GET {websocket.url.path}"
                await run_in_threadpool(record_refusal, context, caller, action, job, str(error))
            await websocket.send_json({"error": body_of(error)})
        await websocket.close()


async def _first(websocket: WebSocket, model: type[Model]) -> Model:
    return _parsed(model, (await asyncio.wait_for(_receive(websocket), _FIRST_MESSAGE_TIMEOUT)).get("text"))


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


async def _relay(call: JobCall, target: PortTarget, websocket: WebSocket, channel: Channel) -> None:
    async def to_task() -> None:
        while message := await _receive(websocket):
            await note_use(call.context, target)
            if message.get("bytes") is not None:
                await channel.write(message["bytes"])
                continue
            control = _parsed(_Control, message.get("text"))
            if control.resize:
                await channel.resize(control.resize.rows, control.resize.columns)
            if control.end:
                await channel.end_input()

    async def to_client() -> None:
        async for stream, data in channel.output():
            await websocket.send_bytes(bytes([stream]) + data)
            await note_use(call.context, target)
        await websocket.send_json({"exit_code": await channel.exit_code()})

    lasts_while_permitted(websocket.scope, Permission.EXEC_IN_JOB, target.job)
    await websocket.send_json({"task": target.task.name})
    await note_use(call.context, target)
    await race(to_task(), to_client())
