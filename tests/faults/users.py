"""Submits, cancels, pauses and resumes, and keeps a record of what the server acknowledged."""

import random
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import rota
from rota.errors import Conflict, NotFound, Unavailable
from rota.wire import FINAL_STATES

SCRIPT = Path(__file__).with_name("task.sh").read_text()
TRIALS = 3
_KINDS = ("job", "job", "blink", "blink", "gang", "failure", "endless", "sweep", "workflow")
_FOR_EVER = 10**6


@dataclass
class Order:
    spec: dict
    ends: str | None
    """If it is left alone. None for one that runs until it is cancelled."""
    parts: int = 0
    job: rota.Job | None = None
    """Once it is acknowledged."""
    asked: set = field(default_factory=set)
    granted: set = field(default_factory=set)


@dataclass
class Record:
    orders: list = field(default_factory=list)
    endings: dict = field(default_factory=dict)
    """By a job's id: what each look at it showed, from the first that showed it ended."""
    forgotten: list = field(default_factory=list)
    """Pauses that were acknowledged and did not hold."""
    miscounts: list = field(default_factory=list)
    granted: list = field(default_factory=list)

    def see(self, summary, *, had_ended=False):
        if had_ended or summary["state"] in FINAL_STATES:
            seen = tuple(summary[key] for key in ("state", "attempt", "exit_code", "ended_at"))
            self.endings.setdefault(summary["id"], set()).add(seen)

    def look(self, list_jobs):
        # Two users look at once, so a page may be older than an ending that is already recorded.
        ended = set(self.endings)
        for summary in (jobs := list_jobs()):
            self.see(summary, had_ended=summary["id"] in ended)
        return jobs


class User:
    def __init__(self, rig, client, record, seed, most_open=5):
        self._rig, self._client, self._record = rig, client, record
        self._name, self._dice, self._work = seed, random.Random(seed), random.Random(f"{seed} work")
        self._open, self._most_open = [], most_open

    def keep_busy(self, until):
        while not until.wait(self._dice.uniform(0, 0.3)):
            # What is missing, the checks report.
            with suppress(Unavailable, NotFound):
                self._record.look(lambda: self._client.jobs(within="*", limit=60)["jobs"])
                self._count()
                self._open = [each for each in self._open if not self._has_ended(each)]
                self._act()

    def wind_up(self):
        """Asks again only for what was never acknowledged, so that a forgotten request shows."""
        for order in self._open:
            self._submit(order)
            with suppress(NotFound):
                if (order.ends is None or "cancel" in order.asked) and "cancel" not in order.granted:
                    self._ask(order, "cancel")
                elif "pause" in order.asked:
                    self._resume(order)

    def order(self, kind):
        spec, ends, parts = getattr(self, f"_{kind}")()
        name = f"{self._name}-{self._work.getrandbits(40):x}"
        order = Order(spec | {"name": name, "notify": ["dead", "hook"]}, ends, parts)
        self._record.orders.append(order)
        self._open.append(order)
        self._submit(order)
        return order

    def _count(self):
        """A page and its total are read in one view, so they agree while jobs move."""
        state = self._dice.choice(["waiting", "queued", "starting", "running", "stopping", "paused"])
        page = self._client.jobs(state=state, within="*", limit=1000)
        if page["total"] != len(page["jobs"]):
            self._record.miscounts.append(f"{len(page['jobs'])} were listed as {state}, of {page['total']}")

    def _act(self):
        if not self._open or (len(self._open) < self._most_open and self._dice.random() < 0.7):
            self.order(self._work.choice(_KINDS))
            return
        order, chance = self._dice.choice(self._open), self._dice.random()
        if order.job is None:
            self._submit(order)
        elif "pause" in order.asked and chance < 0.9:
            self._resume(order)
        elif chance < 0.15:
            self._ask(order, "pause")
        elif chance > (0.95 if order.ends else 0.7) and "cancel" not in order.granted:
            self._ask(order, "cancel")

    def _has_ended(self, order):
        return order.job and (order.job.id in self._record.endings or order.job.state in FINAL_STATES)

    def _submit(self, order):
        order.job = order.job or self._client.submit(order.spec, idempotency_key=order.spec["name"])

    def _ask(self, order, action):
        order.asked.add(action)
        with suppress(Conflict):
            getattr(order.job, action)()
            order.granted.add(action)
            self._record.granted.append(action)

    def _resume(self, order):
        if "pause" in order.granted and (state := order.job.state) in ("queued", "starting", "running"):
            self._record.forgotten.append(f"{order.job.id} was paused, and is {state}")
        order.granted.discard("pause")
        with suppress(Conflict):
            order.job.resume()
            self._record.granted.append("resume")
        order.asked.discard("pause")

    def _job(self, *more, blocks=None, exit_code=0, **keys):
        dice = self._work
        width = 1 if blocks else dice.choice([1, 1, 50, 5000])
        arguments = self._rig.witnesses, blocks or dice.randint(1, 6), width, exit_code, dice.random() < 0.1
        command = ["bash", "-c", SCRIPT, "task", str(arguments[0])]
        command += [*(str(int(each)) for each in arguments[1:]), *more]
        spec = {"command": command, "resources": self._rig.slot, "retries": "unlimited"}
        return self._rig.job_defaults | spec | {"backoff": 0.05, "grace": 1} | keys, "succeeded", 0

    def _blink(self):
        """So short that supervisors go from one run to the next."""
        return self._job(blocks=1)

    def _gang(self):
        return self._job(replicas=self._work.randint(2, 3))

    def _failure(self):
        return self._job(exit_code=3, retries=1)[0], "failed", 0

    def _endless(self):
        return self._job(blocks=_FOR_EVER, backoff=0)[0], None, 0

    def _sweep(self):
        sweep = {"params": {"x": list(range(TRIALS))}, "parallel": 2}
        return self._job("${{ params.x }}", sweep=sweep)[0], "succeeded", TRIALS

    def _workflow(self):
        jobs = {
            "first": self._job()[0],
            "left": self._job("${{ jobs.first.values.rows }}", needs=["first"])[0],
            "right": self._job("${{ jobs.first.outputs }}", needs=["first"])[0],
        }
        return {"jobs": jobs}, "succeeded", len(jobs)
