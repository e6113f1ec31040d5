"""The trees that a job holds, in `rota du` and in a queue's limit."""

import io

from rota.snapshot.tree import Entry
from rota.store.files import trees
from rota.store.files.storage import Folder
from rota.store.jobs import space, usage
from rota.store.jobs.unit_of_work import Submission, job_transaction
from tests.support.jobs import job_of


def test_held_trees_count_by_their_names_and_once_for_a_user(database, tmp_path):
    store = trees.TreeStore(database, storage := Folder(tmp_path), tmp_path)

    def tree(size, owner="alice"):
        with store.staging() as staging:
            content, _ = staging.keep(io.BytesIO(bytes(size)))
            return store.add(staging, [Entry("file", "file", size, content)], owner, 0)

    first, second = (job_of({"command": "x"}) for _ in range(2))
    held = {"input/a": tree(1, "bob"), "stdin": tree(10), "checkpoints": tree(100), "main-0": tree(1000)}
    with job_transaction(database) as changes:
        changes.add([(job, Submission("job.yaml", "")) for job in (first, second)])
        trees.hold_for(changes.connection, first.id, held, 0)
        trees.hold_for(changes.connection, second.id, {"checkpoints": held["checkpoints"]}, 0)
    family = space.family_of(first.id)
    with database.read() as connection:
        sizes = space.bytes_by_kind(connection, family)
        assert sizes == {"inputs": 11, "checkpoints": 100, "working_files": 1000}
        assert usage.stored_bytes(connection, "alice", first.queue) == 1111
    assert space.stored_bytes(database, storage, space.only_used_by(family), alone=True) == 1011
