"""Keeps what a job is given for as long as the job exists."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, exists, select

from rota.errors import Conflict
from rota.lifecycle.model import Job
from rota.store import vault
from rota.store.db import tables
from rota.store.files import trees
from rota.text import quote


def hold(connection: Connection, job: Job) -> None:
    """Keeps the job's trees until it is purged. Call this in the transaction that stores it."""
    held = {f"input/{path}": digest for path, digest in _placed_trees(job).items()}
    if "stdin" in job.inputs:
        held["stdin"] = job.inputs["stdin"]
    if "resumed" in job.inputs:
        held["resumed"] = job.inputs["resumed"]["tree"]
    if held:
        trees.hold_for(connection, job.id, held, time.time())


def hand_down(connection: Connection, children: Sequence[Job]) -> None:
    """Lets new trials and replicas keep the trees and the env file of the job that made them."""
    for job in children:
        hold(connection, job)
        if job.has_own_values:
            vault.copy_variables(connection, str(job.parent), job.seq)


def require_stored(connection: Connection, job: Job) -> None:
    """Refuses the job if the job or template that an input came from has been purged since it was read."""
    for path, digest in _placed_trees(job).items():
        if not connection.scalar(select(exists().where(tables.trees.c.digest == digest))):
            raise Conflict(f"the files of the input {quote(path)} have just been purged; name another source")


def _placed_trees(job: Job) -> dict[str, str]:
    return {path: each["tree"] for path, each in job.inputs.get("placed", {}).items() if "tree" in each}
