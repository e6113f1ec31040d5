"""Transfers a job's code from the coordinator to a site, as a zip that is checked like any upload."""

import asyncio
import os
import shutil
import stat
import tempfile
import time
import zipfile
from typing import IO

from rota.control.context import Context
from rota.control.federation.jobs import unapproved
from rota.control.federation.projects import membership
from rota.control.jobs import privacy
from rota.control.submission.federated import offer_contents
from rota.errors import InvalidInput, TooLarge
from rota.lifecycle.federated import participant
from rota.lifecycle.federated.messages import federation_of, messages_of
from rota.lifecycle.model import Job
from rota.peering.multiplexer import CHUNK, MuxConnection, Refusal, Stream
from rota.snapshot.archive import CodeArchive
from rota.snapshot.tree import MAX_UPLOAD_BYTES, digest_of
from rota.store.federation import audit_chain, repeats
from rota.store.jobs import offers
from rota.store.jobs.unit_of_work import job_transaction, load_jobs

_MODES = {"file": stat.S_IFREG | 0o644, "executable": stat.S_IFREG | 0o755, "link": stat.S_IFLNK | 0o777}


async def send(context: Context, peer: str, job_id: str, stream: Stream) -> None:
    with tempfile.TemporaryFile(dir=context.stores.scratch) as file:
        await asyncio.to_thread(_pack, context, peer, job_id, file)
        await stream.send({})
        while chunk := await asyncio.to_thread(file.read, CHUNK):
            await stream.write(chunk)


async def fetch(context: Context, link: MuxConnection, job: Job) -> None:
    """Fetches the job's code, or fails the job. Raises OSError or Unavailable if a retry may succeed."""
    problem = None
    code = "invalid"
    try:
        if not await asyncio.to_thread(privacy.owns, context.stores, job.owner, str(job.code)):
            with link.open() as stream, tempfile.TemporaryFile(dir=context.stores.scratch) as file:
                await stream.ask({"kind": "code", "job": job.id})
                stream.widen_window()
                while chunk := await stream.read():
                    await asyncio.to_thread(file.write, chunk)
                    if file.tell() > MAX_UPLOAD_BYTES:
                        raise TooLarge("it is larger than any code may be")
                unpacking = asyncio.ensure_future(asyncio.to_thread(_unpack, context, job, file))
                try:
                    await asyncio.shield(unpacking)
                finally:
                    # A thread cannot be cancelled, and a peer that withdraws must not start many at once.
                    await asyncio.gather(unpacking, return_exceptions=True)
    except unapproved.CodeLimitExceeded as error:
        problem, code = f"refused: {error}", "too_much_code"
    except (Refusal, InvalidInput) as error:
        problem = f"its code cannot be had: {error}"
    await asyncio.to_thread(_store_result, context, job.id, code, problem)


def _pack(context: Context, peer: str, job_id: str, file: IO[bytes]) -> None:
    stores = context.stores
    with stores.database.read() as connection:
        job = next(iter(load_jobs(connection, [job_id])), None)
        if not (job and job.federation_spec and job.code and (peer, f"offer/{job_id}") in messages_of(job)):
            raise Refusal("not_in_job", f"it asked for the code of a job that it was not offered, {job_id!a}")
        membership.shared_with(connection, peer, job.federation_spec.project)
        if (digest := job.federation_spec.offers[peer].code) is None:
            raise Refusal("not_in_job", f"it asked for code, and its part of job {job_id} has none")
    entries = stores.trees.entries(job.code)
    entries = offer_contents.entries_for(job, peer, entries, privacy.private_paths(stores.trees, entries))
    if digest_of(entries) != digest:
        why = f"the code that job {job_id} offered holds files that must stay at its site; submit it again"
        raise Refusal("not_shared", why)
    with stores.database.write() as connection:
        repeats.add(connection, audit_chain.Entry("sent", peer, f"code/{job_id}", digest))
    with zipfile.ZipFile(file, "w") as archive:
        for entry in entries:
            member = zipfile.ZipInfo(f"{entry.path}/" if entry.kind == "folder" else entry.path)
            member.external_attr, member.file_size = _MODES.get(entry.kind, 0) << 16, entry.size
            if entry.is_file:
                with stores.trees.open(entry) as content, archive.open(member, "w") as copy:
                    shutil.copyfileobj(content, copy)
            else:
                archive.writestr(member, os.fsencode(entry.content))
    file.seek(0)


def _unpack(context: Context, job: Job, file: IO[bytes]) -> None:
    archive, store = CodeArchive(file, filtered=True), context.stores.trees
    unapproved.charge_for_code(context, job, archive.unpacked_size(unapproved.BYTES_OF_A_PATH))
    with store.staging() as staging:
        if digest_of(entries := archive.entries(staging.keep)) != job.code:
            raise InvalidInput("it is not the code that was offered")
        store.add(staging, entries, job.owner, time.time())
    # The offer may have ended meanwhile. If not, garbage collection finds that its job uses the tree.
    with context.stores.database.write() as connection:
        offers.release(connection, str(job.code), time.time())
    context.stores.wake()


def _store_result(context: Context, job_id: str, code: str, problem: str | None) -> None:
    with job_transaction(context.stores.database) as changes:
        for job in changes.load([job_id]):
            federation, status = federation_of(job)
            status.has_code = problem is None
            if problem and not job.is_final:
                participant.drop_out(job, "failed", code, problem, time.time())
                detail = f"{code}: {problem}"
                entry = audit_chain.Entry("refused", federation.coordinator, f"code/{job_id}", detail)
                repeats.add(changes.connection, entry, code)
    context.changed([job_id])
