"""What moves between the server and one task's pod, all of it through the keeper container."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from rota.backends.kubernetes.link.api import Api, Unreachable
from rota.backends.kubernetes.link.execute import Result, execute
from rota.backends.kubernetes.plan import scripts
from rota.backends.kubernetes.plan.names import KEEPER, OUTPUTS
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.run.spool import SpoolCopy
from rota.lifecycle.model import RunKey
from rota.snapshot.tree import Entry
from rota.store.layout import job_key
from rota.store.tars import as_tar
from rota.text import format_bytes


def outputs_folder(job_id: str) -> str:
    """Holds a tar for each run that wrote any, until the job ends."""
    return f"{job_key(job_id)}/outputs"


def outputs_name(key: RunKey) -> str:
    return f"{key.attempt}.{key.task}.{key.restart}"


class _Enough(Exception):
    pass


async def pack(api: Api, pod: str, folder: str, into: Path, limit: int) -> Result:
    """Writes a tar of `folder`, or an empty file if it holds nothing. Code 1 means that a file changed."""

    async def take(data: bytes) -> None:
        await asyncio.to_thread(file.write, data)
        if file.tell() > limit:
            raise _Enough

    with into.open("wb") as file:
        try:
            return await execute(api, pod, KEEPER, scripts.PACK, [folder], take=take)
        except _Enough:
            return Result(
                2, f"they are larger than {format_bytes(limit)}, the site's `kubernetes.fetch_limit`"
            )


async def send_code(context: Context, pod: str, digest: str) -> Result:
    trees = context.stores.trees
    entries = await asyncio.to_thread(trees.entries, digest)
    return await execute(context.api, pod, KEEPER, scripts.RECEIVE_CODE, feed=as_tar(entries, trees.open))


async def send_inputs(context: Context, pod: str, inputs: Mapping[str, str | None]) -> Result:
    trees = context.stores.trees

    def entries() -> Iterator[Entry]:
        for name, digest in inputs.items():
            yield Entry(name, "folder")
            yield from (
                each._replace(path=f"{name}/{each.path}")
                for each in (trees.entries(digest) if digest else ())
            )

    return await execute(context.api, pod, KEEPER, scripts.RECEIVE_INPUTS, feed=as_tar(entries(), trees.open))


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


async def save_outputs(context: Context, pod: str, key: RunKey) -> tuple[bool, str | None]:
    """Whether there were any, and a warning."""
    with tempfile.TemporaryDirectory(dir=context.stores.scratch) as folder:
        tar = Path(folder, "tar")
        result = await pack(context.api, pod, OUTPUTS, tar, context.site.settings.fetch_limit)
        if result.code > 128:
            raise Unreachable("its pod ended while they were being read")
        if has_any := tar.stat().st_size > 0:
            context.term.check()
            await asyncio.to_thread(
                context.stores.storage.keep, {f"{outputs_folder(key.job_id)}/{outputs_name(key)}": tar}
            )
    return has_any, f"not all of {key.task}'s outputs could be read: {result.said}" if result.code else None
