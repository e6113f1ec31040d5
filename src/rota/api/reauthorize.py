"""Ends a WebSocket or a stream, which may stay open for days, when its token or permission ends."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.types import Message, Scope, Send

from rota.control.identity.permissions import Caller, Permission
from rota.errors import Forbidden, RotaError, Unavailable
from rota.lifecycle.model import Job

_CHECK_EVERY = 5.0
_NEEDS = "rota.needs"


def lasts_while_permitted(scope: Scope, permission: Permission, job: Job) -> None:
    scope[_NEEDS].append((permission, job))


async def while_permitted(
    identify: Callable[[], Awaitable[Caller]],
    scope: Scope,
    send: Send,
    serve: Callable[[Send], Awaitable[None]],
) -> None:
    """Runs `serve`, and keeps checking the caller. A request that ends before the first check is cheap."""
    needs: list[tuple[Permission, Job]] = scope.setdefault(_NEEDS, [])
    refusal: Exception | None = None
    watch: asyncio.Task[None] | None = None
    has_answered = False

    async def answer(message: Message) -> None:
        nonlocal has_answered
        has_answered = True
        await send(message)

    async def check() -> None:
        nonlocal refusal
        try:
            while True:
                with suppress(Unavailable):
                    _require(await identify(), needs)
                await asyncio.sleep(_CHECK_EVERY)
        except Exception as error:
            refusal = error
            limit.reschedule(0)

    def begin_to_watch() -> None:
        nonlocal watch
        watch = asyncio.create_task(check())

    timer = asyncio.get_running_loop().call_later(_CHECK_EVERY, begin_to_watch)
    try:
        async with asyncio.timeout(None) as limit:
            await serve(answer)
    except TimeoutError:
        if refusal is None:
            raise
        # An answer that has begun can only be cut off.
        if not (has_answered and isinstance(refusal, RotaError)):
            raise refusal from None
    finally:
        timer.cancel()
        if watch:
            watch.cancel()


def _require(caller: Caller, needs: list[tuple[Permission, Job]]) -> None:
    for permission, job in needs:
        if not caller.sees(job):
            raise Forbidden(f"{caller.name} no longer has a role in the queue {job.queue}")
        caller.require_on_job(permission, job)
