"""A site fetches its part's code from the coordinator, as a zip that is checked as any upload is."""

import asyncio
import os
import shutil
import stat
import tempfile
import time
import zipfile
from typing import IO

from rota.control import privacy
from rota.control.engine import Engine
from rota.control.federation import completing, rosters, unapproved
from rota.errors import InvalidInput, TooLarge
from rota.federation.link import PIECE, Link, Refusal, Stream
from rota.lifecycle.federated import part
from rota.lifecycle.federated.letters import letters_of, parts_of
from rota.lifecycle.model import Job
from rota.snapshot.archive import CodeArchive
from rota.snapshot.tree import MAX_UPLOAD_BYTES, digest_of
from rota.store import offers, record, repeats, trees
from rota.store.jobs import changing, load_jobs

_MODES = {"file": stat.S_IFREG | 0o644, "executable": stat.S_IFREG | 0o755, "link": stat.S_IFLNK | 0o777}


async def send(engine: Engine, peer: str, job_id: str, stream: Stream) -> None:
    with tempfile.TemporaryFile(dir=engine.stores.scratch) as file:
        await asyncio.to_thread(_pack, engine, peer, job_id, file)
        await stream.tell({})
        while piece := await asyncio.to_thread(file.read, PIECE):
            await stream.write(piece)


async def fetch(engine: Engine, link: Link, job: Job) -> None:
    """It raises OSError or Unavailable if another try may go better."""
    problem = None
    code = "invalid"
    try:
        if not await asyncio.to_thread(_is_here, engine, job):
            with link.open() as stream, tempfile.TemporaryFile(dir=engine.stores.scratch) as file:
                await stream.ask({"kind": "code", "job": job.id})
                stream.widen()
                while piece := await stream.read():
                    await asyncio.to_thread(file.write, piece)
                    if file.tell() > MAX_UPLOAD_BYTES:
                        raise TooLarge("it is larger than any code may be")
                unpacking = asyncio.ensure_future(asyncio.to_thread(_unpack, engine, job, file))
                try:
                    await asyncio.shield(unpacking)
                finally:
                    # A thread cannot be cancelled, and a peer that withdraws must not start many at once.
                    await asyncio.gather(unpacking, return_exceptions=True)
    except unapproved.NoRoom as error:
        problem, code = f"refused: {error}", "too_much_code"
    except (Refusal, InvalidInput) as error:
        problem = f"its code cannot be had: {error}"
    await asyncio.to_thread(_settle, engine, job.id, code, problem)


def _pack(engine: Engine, peer: str, job_id: str, file: IO[bytes]) -> None:
    stores = engine.stores
    with stores.database.read() as connection:
        job = next(iter(load_jobs(connection, [job_id])), None)
        if not (job and job.pact and job.code and (peer, f"offer/{job_id}") in letters_of(job)):
            raise Refusal("not_in_job", f"it asked for the code of a job that it was not offered, {job_id!a}")
        rosters.shared_with(connection, peer, job.pact.project)
        if (digest := job.pact.offers[peer].code) is None:
            raise Refusal("not_in_job", f"it asked for code, and its part of job {job_id} has none")
    entries = stores.trees.entries(job.code)
    entries = completing.entries_for(job, peer, entries, privacy.private_paths(stores.trees, entries))
    if digest_of(entries) != digest:
        raise Refusal(
            "not_shared",
            f"the code that job {job_id} offered holds files that must stay at its site; submit it again",
        )
    with stores.database.write() as connection:
        repeats.add(connection, record.Entry("sent", peer, f"code/{job_id}", digest))
    with zipfile.ZipFile(file, "w") as archive:
        for entry in entries:
            member = zipfile.ZipInfo(entry.path + "/" * (entry.kind == "folder"))
            member.external_attr, member.file_size = _MODES.get(entry.kind, 0) << 16, entry.size
            if entry.is_file:
                with stores.trees.open(entry) as content, archive.open(member, "w") as copy:
                    shutil.copyfileobj(content, copy)
            else:
                archive.writestr(member, os.fsencode(entry.content))
    file.seek(0)


def _is_here(engine: Engine, job: Job) -> bool:
    with engine.stores.database.read() as connection:
        return trees.owns(connection, job.owner, str(job.code))


def _unpack(engine: Engine, job: Job, file: IO[bytes]) -> None:
    archive, store = CodeArchive(file, filtered=True), engine.stores.trees
    unapproved.take_room_for_code(engine, job, archive.room(unapproved.BYTES_OF_A_PATH))
    with store.staging() as staging:
        if digest_of(entries := archive.entries(staging.keep)) != job.code:
            raise InvalidInput("it is not the code that was offered")
        store.add(staging, entries, job.owner, time.time())
    # The offer may have ended meanwhile. If not, the sweep finds that its job uses the tree.
    with engine.stores.database.write() as connection:
        offers.release(connection, str(job.code), time.time())
    engine.stores.wake()


def _settle(engine: Engine, job_id: str, code: str, problem: str | None) -> None:
    with changing(engine.stores.database) as changes:
        for job in changes.load([job_id]):
            pact, accord = parts_of(job)
            accord.has_code = problem is None
            if problem and not job.is_final:
                part.drop_out(job, "failed", code, problem, time.time())
                entry = record.Entry("refused", pact.coordinator, f"code/{job_id}", f"{code}: {problem}")
                repeats.add(changes.connection, entry, code)
    engine.changed([job_id])
