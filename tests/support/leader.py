"""A reconciler and a planner on a real store, with a backend and a clock that the test controls."""

from collections import defaultdict
from functools import partial
from types import SimpleNamespace

from rota.control.leader.controllers.cascades import CascadeController
from rota.control.leader.controllers.workflows import WorkflowController
from rota.control.leader.passes import Passes
from rota.control.leader.reconciler import Reconciler
from rota.control.leader.scheduling import Planner
from rota.control.leader.work_queue import WorkQueue
from rota.lifecycle.facts import Ended, Started
from rota.scheduler.resources import WHOLE, Node, need_of
from rota.spec.queues import SchedulerSettings
from rota.store.db.lease import LeaseTerm
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import Submission, job_transaction, load_jobs
from rota.store.vault import Vault
from tests.support.jobs import job_of


class Backend:
    """It is its own runner. A step raises what `faults` holds under the step's and the job's name."""

    name = "pretend"

    def __init__(self):
        self.known_nodes = [node_of("a")]
        self.faults = {}
        self.launched = defaultdict(set)
        """By a job's name, the attempts that it was told to run."""
        self.recoveries = 0

    def lead(self, report, term):
        self._strike("lead", None)
        return self

    def nodes(self):
        self._strike("nodes", None)
        return self.known_nodes

    def needs(self, spec):
        self._strike("needs", spec.name)
        return {name: need_of(role) for name, role in spec.roles.items()}

    def render(self, job):
        self._strike("render", job.name)
        return {"attempt": job.attempt}, {}

    def sync(self, job, launch):
        self._strike("sync", job.name)
        if job.has_live_attempt:
            self.launched[job.name].add(launch().rendering["attempt"])

    def recovered(self):
        self.recoveries += 1

    def last_output(self, job):
        return 0

    def seen_running(self, job):
        return float("inf")

    def flush(self):
        pass

    def _strike(self, step, name):
        if error := self.faults.get((step, name)) or self.faults.get(step):
            raise error


def node_of(name, gpus=4):
    return Node(name, 16 * WHOLE, 2**36, gpus)


class Leader:
    def __init__(self, database):
        self.database, self.backend, self.now = database, Backend(), 1000.0
        self.restart()

    def restart(self):
        self.term = LeaseTerm()
        stores = SimpleNamespace(database=self.database, vault=Vault(b"k" * 32))
        planner = Planner(self.backend, SchedulerSettings())
        work_queue = WorkQueue(lambda: self.now)
        self.cascades = CascadeController(self.database, work_queue.enqueue)
        controllers = [self.cascades, WorkflowController(work_queue.enqueue)]
        parts = stores, self.backend, planner, self.term, work_queue, controllers
        lead = partial(Passes, *parts, lambda _: None, lambda: self.now)
        self.reconciler = Reconciler(work_queue, lead, lambda: self.now)

    def submit(self, name, gpu=1, **keys):
        job = job_of({"name": name, "command": "true", "resources": {"gpu": gpu}} | keys, id=name)
        job.preemptible = keys.get("preemptible", False)
        with job_transaction(self.database) as changes:
            changes.add([(job, Submission("job.yaml", ""))])
        self.reconciler.work_queue.enqueue([name])

    def change(self, name, request):
        with job_transaction(self.database) as changes:
            request(*changes.load([name]), "alice", self.now)
        self.reconciler.work_queue.enqueue([name])

    def report(self, name, *, exit_code=None, **ending):
        """Its tasks start, and end too if the keywords say how."""
        job = self[name]
        keys = [job.key_of(task) for task in job.tasks]
        ends = [Ended(key, self.now, exit_code, **ending) for key in keys if ending or exit_code is not None]
        self.reconciler.work_queue.report([*(Started(key, self.now) for key in keys), *ends])

    def turn(self, after=0):
        """The second turn takes what the first has left in the work queue."""
        self.now += after
        for _ in range(2):
            self.reconciler.turn(wait=False)

    def __getitem__(self, name):
        with self.database.read() as connection:
            return load_jobs(connection, [name])[0]

    def how(self, name):
        return self[name].state, self[name].reason_code

    def events(self, name):
        with self.database.read() as connection:
            return [each.kind for each in queries.events_of(connection, self[name].seq)]
