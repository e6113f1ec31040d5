"""What must hold after a fault run. Each check yields a line for each thing that is wrong."""

import itertools
import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache, cached_property

import psutil

from rota.backends.kubernetes.render.names import pod_name
from rota.lifecycle.model import RunKey
from rota.wire import FINAL_STATES
from tests.faults.rigs import SLOTS
from tests.support.waiting import eventually

_GAP_NOTE = b"[rota: gap: "
_EXPECTED = re.compile(r"No space left on device|disk is full|the database .* cannot be used|InjectedError")


class Evidence:
    """The server's account, beside what the users were told and what the tasks wrote down."""

    def __init__(self, rig, record, patience):
        self.rig, self.record, self.patience = rig, record, patience

    @cached_property
    def jobs(self):
        return {each["id"]: each for each in self.record.look(self._all_jobs)}

    @cached_property
    def infos(self):
        return {id: self.rig.client.job(id).info() for id in self.jobs}

    @cached_property
    def witnessed(self):
        """By a job's id: the attempt, the task and its word, in the order that they were written."""
        return {
            path.name: [(int(attempt), *rest) for attempt, *rest in map(str.split, lines)]
            for path in self.rig.witnesses.iterdir()
            for lines in [path.read_text().splitlines()]
        }

    def as_json(self):
        accounts = {id: info | {"witnessed": self.witnessed.get(id)} for id, info in self.infos.items()}
        return json.dumps(accounts, indent=1)

    def lasting(self, find):
        """What `find` still finds once it has had time to go."""
        with suppress(AssertionError):
            eventually(lambda: not find(), patience=self.patience)
        return find()

    def _all_jobs(self):
        pages = [self.rig.client.jobs(within="*", limit=1000)]
        while cursor := pages[-1]["next"]:
            pages.append(self.rig.client.jobs(within="*", limit=1000, cursor=cursor))
        return [each for page in pages for each in page["jobs"]]


def no_job_is_lost(evidence):
    """Each is there, has ended as it had to, and if it succeeded has run to its end and kept its outputs."""
    yield from evidence.record.forgotten
    for order in (order for order in evidence.record.orders if order.job):
        if (info := evidence.infos.get(order.job.id)) is None:
            yield f"{order.job.id} was acknowledged, and is gone"
        elif info["state"] not in (order.ends, "cancel" in order.asked and "cancelled"):
            yield f"{info['id']} should have {order.ends or 'been cancelled'}, and {_state_of(info)}"
        elif info["state"] == "succeeded" and len(_distinct_parts(info)) != order.parts:
            yield f"{info['id']} succeeded with {len(_distinct_parts(info))} of its {order.parts} jobs"
    for id, info in evidence.infos.items():
        if info["state"] not in FINAL_STATES:
            yield f"{id} has not ended: it {_state_of(info)}"
        elif info["state"] == "succeeded" and info["tasks"]:
            kept = {file["path"] for file in evidence.rig.client.job(id).files() if file["size"]}
            for task in {task["name"] for task in info["tasks"]}:
                if (info["attempt"], task, "finished") not in evidence.witnessed.get(id, ()):
                    yield f"{id} succeeded, though {task} never finished"
                if task not in kept:
                    yield f"{id} succeeded without the output of {task}"


def no_attempt_ran_twice(evidence):
    """Nor beside a later one, nor unknown to the server, nor as a second job for one request."""
    for id, words in evidence.witnessed.items():
        for (attempt, task, word), count in Counter(words).items():
            if word == "started" and count > 1:
                yield f"{id}: {task} of attempt {attempt} started {count} times"
        attempts = [attempt for attempt, _, _ in words]
        if attempts != sorted(attempts):
            yield f"{id}: an attempt ran on after the next had started"
        if id in evidence.jobs and max(attempts, default=0) > evidence.jobs[id]["attempt"]:
            yield f"{id}: attempt {max(attempts)} ran, and the server knows nothing of it"
    names = Counter(each["name"] for each in evidence.jobs.values() if not each["parent"])
    for order in evidence.record.orders:
        if (count := names[order.spec["name"]]) > 1:
            yield f"{order.spec['name']} became {count} jobs"
    for id, info in evidence.infos.items():
        if len(_distinct_parts(info)) < len(info["jobs"]):
            yield f"{id} made one of its jobs twice"


def no_final_state_changed(evidence):
    for id in evidence.jobs:
        if len(seen := evidence.record.endings.get(id, ())) > 1:
            yield f"{id} was seen as {' and as '.join(sorted(map(str, seen)))}"


def no_log_has_a_gap(evidence):
    """A log is all that its task printed.

    Its end may be missing only if its supervisor was lost, or if the run deleted its pod and the log says so.
    """
    for id, words in evidence.witnessed.items():
        if id not in evidence.jobs:
            continue
        logs, printed = defaultdict(bytes), {}
        for chunk in evidence.rig.client.job(id).logs():
            logs[chunk.attempt, chunk.task] += chunk.data
        for attempt, task, word in words:
            printed[attempt, task] = int(word) if word.isdigit() else printed.get((attempt, task), 0)
        tasks = {(task["attempt"], task["name"]): task for task in evidence.infos[id]["tasks"]}
        for run, last in printed.items():
            log, may_be_cut = logs[run], "its supervisor died" in tasks.get(run, {}).get("reason", "")
            if _GAP_NOTE in log and _pod_of(id, *run) in evidence.rig.deleted_pods:
                log, may_be_cut = log.partition(_GAP_NOTE)[0].removesuffix(b"\n"), True
            if not _counting_to(log.count(b"\n") + 1).startswith(log):
                yield f"{id}: the log of attempt {run[0]} of {run[1]} is not what it printed"
            elif last and not may_be_cut and log.count(b"\n") <= last:
                yield f"{id}: the log of attempt {run[0]} of {run[1]} ends before {last}"


def no_process_is_left(evidence):
    def strays():
        servers, found = {server.process.pid for server in evidence.rig.servers}, []
        for process in evidence.rig.processes():
            with suppress(psutil.Error):
                is_launcher = process.name() == "rota-launcher" and process.ppid() in servers
                if process.pid not in servers and not is_launcher:
                    found.append(f"process {process.pid}, {process.name()}, is left")
        return found

    yield from evidence.lasting(strays)


def no_pod_is_left(evidence):
    for each in evidence.lasting(evidence.rig.objects):
        yield f"{each['kind']} {each['metadata']['name']} is left"


def no_reservation_is_left(evidence):
    """By the store's account, and by the leader's, which must find room for a job that needs every slot."""
    rig = evidence.rig
    for queue in rig.client.queues():
        if any(queue["used"].values()):
            yield f"the queue {queue['name']} holds {queue['used']}"
    whole = {name: SLOTS * amount for name, amount in rig.slot.items()}
    probe = rig.client.submit(rig.job_defaults | {"command": "true", "resources": whole})
    if evidence.lasting(lambda: probe.state == "queued"):
        yield f"a job that needs every slot does not start: {probe.reason}"
    probe.cancel()
    probe.wait(90)


def counts_and_lists_agree(evidence):
    """Both come from the tallies, so they are held against the rows themselves."""
    yield from evidence.record.miscounts
    client, rows = evidence.rig.client, evidence.rig.sql("SELECT id, state, parent FROM jobs")
    if unlike := {row.id for row in rows} ^ evidence.jobs.keys():
        yield f"the list and the table differ by {', '.join(sorted(unlike))}"
    for within in ("*", None):
        counted = +Counter(client.counts(within=within))
        if counted != (stored := Counter(row.state for row in rows if within or not row.parent)):
            yield f"the counts are {dict(counted)}, and the table holds {dict(stored)}"


def no_server_was_surprised(evidence):
    """Neither it nor a supervisor logs a traceback, but of what the run struck or injected."""
    for server in evidence.rig.servers:
        for error, count in Counter(_raised_in(server.log.read_text())).items():
            if not _EXPECTED.search(error):
                yield f"{server.log.name} has, {count} times: {error}"


def no_notification_is_lost(evidence):
    """Each job also notifies a webhook that never answers."""
    ended = {each.job.id for each in evidence.record.orders if each.job} & evidence.record.endings.keys()
    for id in evidence.lasting(lambda: ended - {each["job"]["id"] for each in evidence.rig.hook.got}):
        yield f"the webhook did not hear that {id} ended"


CHECKS = (
    no_job_is_lost,
    no_attempt_ran_twice,
    no_final_state_changed,
    no_log_has_a_gap,
    no_process_is_left,
    no_pod_is_left,
    counts_and_lists_agree,
    no_notification_is_lost,
    no_server_was_surprised,
    no_reservation_is_left,
)


def _state_of(info):
    return f"is {info['state']}: {info['reason']}"


def _raised_in(log):
    for traceback in log.split("Traceback (most recent call last):\n")[1:]:
        if not traceback.endswith(("following exception:\n\n", "exception occurred:\n\n")):
            yield next((line for line in traceback.splitlines() if not line.startswith(" ")), "")


def _pod_of(id, attempt, task):
    role, index = task.split("-")
    return pod_name(RunKey(id, attempt, role, int(index), 0))


def _distinct_parts(info):
    return {str(part["params"]) if info["kind"] == "sweep" else part["name"] for part in info["jobs"]}


@cache
def _counting_to(last):
    lines = itertools.chain(["::value rows=7"], map(str, range(1, last + 1)))
    return "".join(f"{line}\n" for line in lines).encode()
