"""The sampler, turn by turn."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from rota.backends.capabilities import Sample, UsageSamples
from rota.control.leader.workers.sampler import Sampler
from rota.control.settings import MonitoringSettings
from rota.lifecycle import attempts
from rota.lifecycle.facts import Started
from rota.lifecycle.model import Placement
from rota.store.db.lease import LeaseTerm
from rota.store.db.sqlite import Sqlite
from rota.store.files.layout import log_key
from rota.store.files.storage import Folder
from rota.store.jobs import metrics
from rota.store.jobs.unit_of_work import Submission, job_transaction, load_jobs
from tests.support.jobs import job_of

FLOOD = b"::metric loss=1\n" * 2**17
"""Just 2 MiB."""


def test_a_flood_of_metrics_does_not_keep_it_from_the_log_limit(tmp_path):
    with closing(Sqlite(tmp_path / "rota.db")) as database:
        database.migrate()
        with job_transaction(database) as changes:
            changes.add([(job := job_of({"command": "flood"}), Submission("job.yaml", ""))])
        with job_transaction(database) as changes:
            (job,) = changes.load([job.id])
            attempts.begin(job, [Placement("node")], 1)
            attempts.observe(job, [Started(job.key_of(job.tasks[0]), 2, 77)], 2)
        stores = SimpleNamespace(database=database, storage=Folder(tmp_path))
        # No machine reads all of it in one such interval.
        settings = MonitoringSettings(every=0.001, log_limit="2Mi")
        sampler = Sampler(stores, SimpleNamespace(sample=lambda _: {}), LeaseTerm(), settings, lambda _: None)
        sampler.notice([job])

        def turn(offset, printed):
            stores.storage.write_log(log_key(job.id, 1, "main-0"), offset, printed)
            time.sleep(2 * settings.every)
            sampler.work_on("samples")
            with database.read() as connection:
                return metrics.positions(connection, job.seq)[1, "main-0", False].offset, *load_jobs(
                    connection, [job.id]
                )

        first, _ = turn(0, FLOOD)
        second, _ = turn(len(FLOOD), b"")
        assert 0 < first < second < len(FLOOD)
        assert turn(len(FLOOD), b"more")[1].reason.startswith("the log of main-0 passed")


IDLE = Sample(0, 1, 0, 0, 0, is_active=False)


class Turns(UsageSamples):
    """A running job with two GPUs, and a sampler whose clock and samples are the test's."""

    def __init__(self, database, folder):
        self.database, self.now, self.answer = database, 0.0, IDLE
        job = job_of({"command": "lab", "idle_timeout": 100, "resources": {"gpu": 2}})
        with job_transaction(database) as changes:
            changes.add([(job, Submission("job.yaml", ""))])
            attempts.begin(job, [Placement("node", (0, 1))], 1)
            attempts.observe(job, [Started(job.key_of(job.tasks[0]), 2, 77)], 2)
        self._job, self.storage = job, Folder(folder)
        stores, settings = (
            SimpleNamespace(database=database, storage=self.storage),
            MonitoringSettings(every=10),
        )
        self._sampler = Sampler(stores, self, LeaseTerm(), settings, lambda _: None, lambda: self.now)
        self._sampler.notice([job])

    def sample(self, jobs):
        if isinstance(self.answer, Exception):
            raise self.answer
        return {jobs[0].key_of(jobs[0].tasks[0]): self.answer} if self.answer else {}

    def take(self, count, answer=IDLE, every=10):
        self.answer = answer
        for _ in range(count):
            self.now += every
            time.sleep(0.002)  # Samples are stored by the wall clock's millisecond.
            self._sampler.work_on("samples")
        with self.database.read() as connection:
            return load_jobs(connection, [self._job.id])[0].state

    def print(self):
        self.storage.write_log(log_key(self._job.id, 1, "main-0"), 0, b"step 1")

    def visit(self):
        with job_transaction(self.database) as changes:
            changes.load([self._job.id])[0].used_at = 5


INTERRUPTIONS = {
    "no sample": lambda turns: turns.take(30, None),
    "a failing backend": lambda turns: turns.take(30, OSError("no answer")),
    "GPUs that cannot be read": lambda turns: turns.take(30, IDLE._replace(busiest_gpu=None)),
    "only the metrics server's figures": lambda turns: turns.take(30, IDLE._replace(is_active=None)),
    "one busy GPU": lambda turns: turns.take(1, IDLE._replace(gpu=4, busiest_gpu=8)),
    "traffic": lambda turns: turns.take(1, IDLE._replace(is_active=True)),
    "a frozen server": lambda turns: turns.take(1, every=3600),
    "output": Turns.print,
    "a visit": Turns.visit,
}


@pytest.mark.parametrize("interrupt", INTERRUPTIONS.values(), ids=INTERRUPTIONS)
def test_a_job_ends_only_after_it_was_seen_idle_for_the_whole_time(tmp_path, interrupt):
    with closing(Sqlite(tmp_path / "rota.db")) as database:
        database.migrate()
        turns = Turns(database, tmp_path)
        turns.take(9)
        interrupt(turns)
        assert (turns.take(9), turns.take(2)) == ("running", "stopping")
