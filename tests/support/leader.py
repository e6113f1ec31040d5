"""A reconciler and a planner on a real store, with a backend and a clock that the test controls."""

from collections import defaultdict
from types import SimpleNamespace

from rota.control.planner import Planner
from rota.control.reconciler import Reconciler
from rota.lifecycle.facts import Ended, Started
from rota.scheduler.resources import WHOLE, Node, need_of
from rota.spec.queues import SchedulerSettings
from rota.store import queries
from rota.store.jobs import Submission, changing, load_jobs
from rota.store.lease import Term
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

    def keeps_checkpoints(self, job):
        return True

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
        self.term = Term()
        stores = SimpleNamespace(database=self.database, vault=Vault(b"k" * 32))
        planner = Planner(self.backend, SchedulerSettings())
        self.reconciler = Reconciler(
            stores, self.backend, planner, self.term, None, lambda _: None, lambda: self.now
        )

    def submit(self, name, gpu=1, **keys):
        job = job_of({"name": name, "command": "true", "resources": {"gpu": gpu}} | keys, id=name)
        job.preemptible = keys.get("preemptible", False)
        with changing(self.database) as changes:
            changes.add([(job, Submission("job.yaml", ""))])
        self.reconciler.inbox.touch([name])

    def change(self, name, request):
        with changing(self.database) as changes:
            request(*changes.load([name]), "alice", self.now)
        self.reconciler.inbox.touch([name])

    def report(self, name, *, exit_code=None, **ending):
        """Its tasks start, and end too if the keywords say how."""
        job = self[name]
        keys = [job.key_of(task) for task in job.tasks]
        ends = [Ended(key, self.now, exit_code, **ending) for key in keys if ending or exit_code is not None]
        self.reconciler.inbox.report([*(Started(key, self.now) for key in keys), *ends])

    def turn(self, after=0):
        """The second turn takes what the first has left in the inbox."""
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
