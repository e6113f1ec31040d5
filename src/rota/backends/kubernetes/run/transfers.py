"""Reads a pod's spool through its keeper container."""

import asyncio
import time
from collections.abc import Callable

from rota.backends.kubernetes.link.api import Unreachable
from rota.backends.kubernetes.link.execute import execute
from rota.backends.kubernetes.plan import scripts
from rota.backends.kubernetes.plan.names import KEEPER
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.run.spool import SpoolCopy


async def copy_spool(
    context: Context,
    pod: str,
    copy: SpoolCopy,
    on_output: Callable[[float, dict[str, str]], None],
    *,
    follow: bool,
) -> None:
    """Without `follow`, it returns once all that the spool holds is in the log."""
    offset = copy.mark.spooled

    async def take(data: bytes) -> None:
        nonlocal offset
        context.term.check()
        on_output(time.time(), await asyncio.to_thread(copy.feed, offset, data))
        offset += len(data)

    script = scripts.FOLLOW_SPOOL if follow else scripts.READ_SPOOL
    linger = context.stores.storage.linger
    result = await execute(context.api, pod, KEEPER, script, [str(offset + 1)], take=take, linger=linger)
    if result.code or follow:
        raise Unreachable(f"reading it ended with code {result.code}: {result.said}")
