"""A job held at each step of the start, all at once, so that one fault strikes every step."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

from tests.support.people import call, set_queue
from tests.support.site import finished, reaches
from tests.support.sites import PROJECT, agreed, approve, found, pair, part_at, project_of, seen_from
from tests.support.waiting import eventually

FAULTS = ("partition", "coordinator killed", "participant killed")
NARROW = ("asked", "reserved", "ordered")
"""Projects whose queues are given room for one task."""
SMALL = {"cpu": 0.05}


def federate(sites):
    for site in sites:
        site.job_defaults = {"project": PROJECT, "grace": 2}
    for guest in sites[1:]:
        pair(sites[0], guest)
    for name in (PROJECT, *NARROW):
        found(*sites, name=name)
    for site in sites:
        for name in NARROW:
            set_queue(site, name, ceiling=SMALL)
            call(site, "PATCH", f"/projects/{name}", {"queue": name})


def all_linked(sites):
    for site in sites:
        eventually(lambda: all(each["is_linked"] for each in project_of(site)["sites"]), "every link")  # noqa: B023


def block(site, queue):
    set_queue(site, queue, ceiling=SMALL)
    job = site.client.submit({"command": "exec sleep 600", "queue": queue, "resources": SMALL})
    eventually(lambda: job.state in ("starting", "running"), f"{job} to fill {queue}")
    return job


def make_room(site, queue):
    """Unlike stopping its blocker, this takes no time, so it fits in what is left of a timeout."""
    set_queue(site, queue, ceiling={"cpu": 1})


@contextmanager
def frozen(site):
    os.kill(pid := site.address.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def sees(site, job, other, state, code=None):
    what = f"{site.name} to see {job} {state} ({code}) at {other.name}"
    eventually(lambda: seen_from(site, job)[other.name] == (state, code), what)


def nothing_is_left(sites):
    for site in sites:
        eventually(lambda: site.in_use() == 0, f"{site.name} to hold nothing")  # noqa: B023
        site.check_nothing_is_left()
    for check in [site.start_cli("site", "record", "--verify") for site in sites]:
        said = check.communicate()
        assert check.returncode == 0, said


class Runs:
    """Each task writes down that it ran, where no server has a say."""

    def __init__(self, site):
        self._path = site.shared / f"runs-{os.urandom(4).hex()}"
        self._path.touch()
        # Another site's pods are not root.
        self._path.chmod(0o666)
        self.note = f"echo $ROTA_JOB_ID $ROTA_SITE $ROTA_ATTEMPT >>{self._path}"

    def of(self, job):
        """The attempts, by site."""
        found = {}
        for id, site, attempt in map(str.split, self._path.read_text().splitlines()):
            if id == job.id:
                found.setdefault(site, []).append(int(attempt))
        return found


def survive_at_each_step(network, coordinator, participant, fault):
    sites, runs, gate = network.sites, Runs(coordinator), coordinator.gate()
    guests = [site for site in sites if site is not coordinator]
    bystanders = [site for site in guests if site is not participant]
    remote = participant if coordinator.listen else coordinator

    def submit(name, then="true", **keys):
        keys |= {"name": name, "project": name if name in NARROW else PROJECT, "resources": SMALL}
        return coordinator.submit(f"{runs.note}; {then}", sites="all", site_timeout=600, **keys)

    blockers = [block(participant, "asked"), block(coordinator, "reserved"), block(coordinator, "ordered")]
    jobs = {name: submit(name) for name in ("review", "rejected", "approved", *NARROW)}
    jobs["running"] = submit("running", gate.wait)
    for name, job in jobs.items():
        approve(job, *(guests if name in (*NARROW, "running") else bystanders))
    sees(coordinator, jobs["asked"], participant, "queued", "no_room")
    for guest in guests:
        sees(coordinator, jobs["reserved"], guest, "starting")
        sees(coordinator, jobs["ordered"], guest, "starting")
    eventually(lambda: len(runs.of(jobs["running"])) == len(sites), "the job to run at every site")

    Path("code").mkdir()
    Path("code/ballast").write_bytes(os.urandom(4_000_000))
    coordinator.host.throttle()
    jobs["code"] = submit("code", "test $(wc -c <ballast) = 4000000", code="code")
    sent = f"/site/record?action=sent&peer={participant.name}"
    eventually(
        lambda: (
            f"code/{jobs['code'].id}" in [e["subject"] for e in call(coordinator, "GET", sent)["entries"]]
        ),
        "the code to be on its way",
    )
    remote.host.cut()
    coordinator.host.unthrottle()

    make_room(coordinator, "ordered")
    eventually(lambda: coordinator.name in runs.of(jobs["ordered"]), "the coordinator to start")
    jobs["offered"] = submit("offered")
    approve(jobs["approved"], participant)
    assert seen_from(participant, jobs["code"])[participant.name][1] == "receiving_code"
    assert part_at(participant, jobs["ordered"]).info()["attempt"] == 0

    if fault == "partition":
        remote.host.forget_connections()
        other = coordinator if remote is participant else participant
        eventually(lambda: seen_from(remote, jobs["running"])[other.name][1] == "unreachable")
    else:
        victim = coordinator if fault == "coordinator killed" else participant
        victim.kill_server()
        victim.host.forget_connections()
    network.restore()

    agreed(jobs["ordered"], sites)
    for name in ("offered", "code"):
        approve(jobs[name], *bystanders)
    for name in ("offered", "code", "review", "rejected"):
        sees(coordinator, jobs[name], participant, "review", "review")
    for name in ("offered", "code", "review", "rejected", "asked", "reserved"):
        assert runs.of(jobs[name]) == {}, name
    for name in ("offered", "code", "review"):
        approve(jobs[name], participant)
    reaches(part_at(participant, rejected := jobs.pop("rejected")), "review").reject()
    for blocker in blockers:
        blocker.cancel()
    gate.open()

    agreed(rejected, sites, "failed")
    for name, job in jobs.items():
        agreed(job, sites)
        assert runs.of(job) == {site.name: [1] for site in sites}, name
    assert runs.of(rejected) == {}
    for blocker in blockers:
        finished(blocker, "cancelled")
    nothing_is_left(sites)
