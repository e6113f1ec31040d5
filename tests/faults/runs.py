"""A fault run: users keep a rig busy while it is struck, and then everything is checked."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from rota.wire import FINAL_STATES
from tests.faults.checks import CHECKS, Evidence
from tests.faults.users import Record, User
from tests.support.waiting import PATIENCE, eventually

_MOST_AT_ONCE = 4


@dataclass
class Result:
    struck: Counter
    seconds: float
    evidence: Evidence
    findings: dict
    """By check."""

    @property
    def problems(self):
        return [line for found in self.findings.values() for line in found]

    def __str__(self):
        jobs, orders = self.evidence.jobs.values(), self.evidence.record.orders
        states = Counter(job["state"] for job in jobs)
        lines = [
            f"{self.struck.total()} faults in {self.seconds:.0f} s: {_listed(self.struck)}",
            f"{len(orders)} submissions; also granted: {_listed(Counter(self.evidence.record.granted))}",
            f"{len(jobs)} jobs: {_listed(Counter(job['kind'] for job in jobs))}",
            f"{sum(job['attempt'] for job in jobs)} attempts: {_listed(states)}",
        ]
        for check, found in self.findings.items():
            lines += [f"{'FAILED' if found else 'ok'}: {check}", *(f"  {line}" for line in found)]
        return "\n".join(lines)


def run(rig, deck, faults, seed, seconds, most_open=5):
    record, done, began = Record(), threading.Event(), time.monotonic()
    users = [User(rig, rig.servers[at].client, record, f"u{seed}{at}", most_open) for at in (0, -1)]
    for user, kind in zip(users, ("sweep", "workflow"), strict=True):
        user.order(kind)
    # Its one job is left alone until the end, so that there is always a task to strike.
    bystander = User(rig, rig.client, record, f"b{seed}")
    bystander.order("endless")
    with ThreadPoolExecutor() as pool:
        busy = [pool.submit(user.keep_busy, done) for user in users]

        def may_go_on():
            return time.monotonic() < began + seconds and not any(each.done() for each in busy)

        try:
            struck = _strike(rig, deck, faults, seed, may_go_on)
        finally:
            done.set()
    took = time.monotonic() - began
    for work in busy:
        work.result()
    for user in (*users, bystander):
        user.wind_up()
    # A server notices a step of the clock at its next event, and otherwise only after 30 s.
    users[0].order("blink")
    with suppress(AssertionError):
        eventually(lambda: _has_sprung(rig, users[0]))
    with suppress(AssertionError):
        eventually(lambda: FINAL_STATES.issuperset(_states(rig)), patience=2 * PATIENCE)
    evidence = Evidence(rig, record, PATIENCE)
    findings = {_words(check): list(check(evidence)) for check in CHECKS}
    findings["every fault struck in time"] = [f"only {struck.total()} did"] * (struck.total() < faults)
    findings["every injected error was met"] = rig.armed()
    return Result(struck, took, evidence, findings)


def _strike(rig, deck, faults, seed, may_go_on):
    """In rounds of faults that overlap. One that finds nothing to strike is dealt again, and not counted."""
    dealer, dice, struck, hand = random.Random(seed), random.Random(seed), Counter(), []
    cards = list(Counter(deck).elements())
    with (rig.folder / "faults.log").open("w", buffering=1) as log:
        while (left := faults - struck.total()) and may_go_on():
            hand = hand or dealer.sample(cards, len(cards))
            count, after = min(dice.randint(1, _MOST_AT_ONCE), left), []
            dealt, hand = hand[:count], hand[count:]
            time.sleep(dice.uniform(0, 0.4))
            try:
                for fault in dealt:
                    if fault(rig, dice, after):
                        struck[_words(fault)] += 1
                        print(time.strftime("%T"), _words(fault), file=log)
                    else:
                        hand.append(fault)
                    time.sleep(dice.uniform(0, 0.4))
            finally:
                for end in after:
                    end()
            rig.await_servers()
    return struck


def _has_sprung(rig, user):
    """An error that was injected last needs more work to meet it."""
    if not rig.armed():
        return True
    if "recovery" in rig.armed():
        rig.arm("pass")
    user.order("blink").job.wait()
    return False


def _states(rig):
    return [state for state, count in rig.client.counts(within="*").items() if count]


def _words(function):
    return function.__name__.replace("_", " ")


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
