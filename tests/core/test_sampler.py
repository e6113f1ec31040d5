"""The sampler, turn by turn."""

import time
from contextlib import closing
from types import SimpleNamespace

from rota.control.sampler import Sampler
from rota.control.settings import MonitoringSettings
from rota.lifecycle import attempts
from rota.lifecycle.facts import Started
from rota.lifecycle.model import Placement
from rota.store import metrics
from rota.store.jobs import Submission, changing, load_jobs
from rota.store.layout import log_key
from rota.store.lease import Term
from rota.store.sqlite import Sqlite
from rota.store.storage import Folder
from tests.support.jobs import job_of

FLOOD = b"::metric loss=1\n" * 2**17
"""Just 2 MiB."""


def test_a_flood_of_metrics_does_not_keep_it_from_the_log_limit(tmp_path):
    with closing(Sqlite(tmp_path / "rota.db")) as database:
        database.migrate()
        with changing(database) as changes:
            changes.add([(job := job_of({"command": "flood"}), Submission("job.yaml", ""))])
        with changing(database) as changes:
            (job,) = changes.load([job.id])
            attempts.begin(job, [Placement("node")], 1)
            attempts.observe(job, [Started(job.key_of(job.tasks[0]), 2, 77)], 2)
        stores = SimpleNamespace(database=database, storage=Folder(tmp_path))
        # No machine reads all of it in one such interval.
        settings = MonitoringSettings(every=0.001, log_limit="2Mi")
        sampler = Sampler(stores, SimpleNamespace(sample=lambda _: {}), Term(), settings, lambda _: None)
        sampler.notice([job])

        def turn(offset, printed):
            stores.storage.write_log(log_key(job.id, 1, "main-0"), offset, printed)
            time.sleep(2 * settings.every)
            sampler.work_on("samples")
            with database.read() as connection:
                return metrics.marks(connection, job.seq)[1, "main-0", False].offset, *load_jobs(
                    connection, [job.id]
                )

        first, _ = turn(0, FLOOD)
        second, _ = turn(len(FLOOD), b"")
        assert 0 < first < second < len(FLOOD)
        assert turn(len(FLOOD), b"more")[1].reason.startswith("the log of main-0 passed")
