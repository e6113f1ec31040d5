"""One job at three sites: its start, its tunnel and its ends."""

import json

import pytest

import rota
from tests.support.people import call, set_queue
from tests.support.site import finished, output, printed, reaches, reaches_reason
from tests.support.sites import agreed, approve, bind, part_at, seen_from
from tests.support.waiting import eventually

SERVE = """
import hashlib, os, socket
with socket.create_server(("127.0.0.1", int(os.environ["ROTA_PORT_RPC"]) + 1)) as server:
    for _ in os.environ["ROTA_SITES"].split(","):
        with server.accept()[0] as caller:
            caller.sendall(hashlib.file_digest(caller.makefile("rb"), "sha256").digest())
"""
CALL = """
import hashlib, json, os, socket, sys
(server,) = json.loads(os.environ["ROTA_PEERS"])["server"]
assert os.environ["ROTA_PEER_SERVER_RPC"] == f"{server['host']}:{server['ports']['rpc']}"
data = os.urandom(5_000_000)
while (caller := socket.socket()).connect_ex((server["host"], server["ports"]["rpc"] + 1)):
    pass
caller.sendall(data)
caller.shutdown(socket.SHUT_WR)
assert caller.makefile("rb").read() == hashlib.sha256(data).digest()
print(os.environ["ROTA_SITE"], sys.argv[1], server["site"], os.listdir(".."))
"""


def at(site, command, otherwise="true"):
    return f'if [ "$ROTA_SITE" = {site.name} ]; then {command}; else {otherwise}; fi'


def fill(site):
    return reaches(site.client.submit({"command": "sleep 600", "resources": {"cpu": 16}}), "running")


@pytest.mark.slow
def test_a_site_that_only_dials_out_submits_and_another_serves(trio, tmp_path):
    north, east, south = trio
    for folder, script in (("serving", SERVE), ("calling", CALL)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "main.py").write_text(script)
    for site in trio:
        bind(site, "data", f"/data/{site.name}")
    roles = {
        "server": {
            "sites": "South",
            "code": "serving",
            "command": "python main.py",
            "ports": {"rpc": {"count": 2}},
        },
        "client": {"sites": "all", "code": "calling", "command": ["python", "main.py", "${{ site.data }}"]},
    }
    job = east.submit(roles=roles)
    waiting = {"east": ("waiting", None), "north": ("review", "review"), "south": ("review", "review")}
    for site in trio:
        eventually(lambda: seen_from(site, job) == waiting, "every site to see who is to approve")  # noqa: B023
    assert "south (waiting for its review), north (waiting for its review)" in job.reason
    assert [each["id"] for each in south.client.reviews()["jobs"]] == [job.id]

    agreed(approve(job, north, south), trio)
    assert output(part_at(north, job)) == "north /data/north south ['client']\n"
    eventually(lambda: [each["bytes_sent"] for each in job.info()["sites"]] == [0, 5_000_000, 0])
    eventually(lambda: [each["bytes_sent"] for each in part_at(south, job).info()["sites"]] == [32, 0, 32])
    assert "4.8 MiB" in east.cli("show", job.id).stdout


def test_nothing_starts_until_every_site_has_room_and_the_room_is_held(trio):
    north, east, south = trio
    blocker = fill(south)
    job = approve(north.submit("echo ran", sites="all", resources={"cpu": 16}), east, south)
    reaches_reason(job, "room is reserved here; waiting for south (no room yet)")
    reaches(part_at(east, job), "starting")
    later = east.client.submit({"command": "true"})
    assert (job.info()["tasks"], east.in_use()) == ([], 16)
    assert f"In use by 1 job: {job.id}" in " ".join(later.why()["notes"])
    assert later.state == "queued"
    blocker.cancel()
    assert [info["attempt"] for info in agreed(job, trio)] == [1, 1, 1]
    finished(later)


@pytest.mark.slow
def test_a_job_that_cannot_be_scheduled_backs_off_and_ends_saying_why(trio):
    north, east, south = trio
    fill(south)
    job = approve(
        north.submit("true", sites="all", site_timeout=1.5, start_tries=3, backoff=0.1), east, south
    )
    for info in agreed(job, trio, "failed"):
        assert (info["attempt"], "south (no room yet)" in info["reason"]) == (0, True)
        assert info["reason"].startswith("could not be scheduled")
    tries = [event["message"] for event in job.info()["events"] if event["kind"] == "sites"]
    assert [each.rpartition(" ")[2] for each in tries] == ["0.1s", "0.2s"]
    assert (north.in_use(), east.in_use()) == (0, 0)


@pytest.mark.slow
def test_it_starts_without_a_slow_site_but_not_without_a_required_one(trio):
    north, east, south = trio
    job = north.submit("echo $ROTA_SITES", sites="all", min_sites=2, required_sites="south", site_timeout=2)
    approve(job, south)
    assert (
        agreed(job, [north, south])[0]["reason"]
        == "it succeeded at 2 sites, without east (waiting for its review)"
    )
    assert (output(job), finished(part_at(east, job), "skipped")["attempt"]) == ("north,south\n", 0)

    job = approve(
        north.submit("true", sites="all", min_sites=2, required_sites="south", site_timeout=0.1), east
    )
    reaches_reason(job, "waiting for south (waiting for its review)")
    part_at(south, job).reject("not this week")
    assert (
        finished(job, "failed")["reason"] == "cannot start: south (its reviewer rejected it: not this week)"
    )
    assert [info["attempt"] for info in agreed(job, trio, "failed")] == [0, 0, 0]
    assert "this week" not in json.dumps(part_at(east, job).info())


def test_only_sites_with_an_optional_role_count_towards_min_sites(trio):
    north, east, south = trio
    roles = {"hub": {"sites": "here", "command": "echo $ROTA_SITES"}}
    roles |= {site.name: {"sites": site.name, "command": "true", "optional": True} for site in (east, south)}
    job = north.submit(roles=roles, min_sites=1, site_timeout=0.5)
    reaches_reason(job, "waiting for its review")
    agreed(approve(job, south), [north, south])
    assert (output(job), finished(part_at(east, job), "skipped")["attempt"]) == ("north,south\n", 0)
    with pytest.raises(rota.InvalidInput, match="min_sites: is more than the 2 sites"):
        north.submit(roles=roles, min_sites=3)
    with pytest.raises(rota.InvalidInput, match="optional: needs `min_sites`"):
        north.submit(roles=roles)


def test_a_role_runs_at_its_sites_except_some(trio):
    north, east, south = trio

    def submit(except_sites, optional=False, **keys):
        usual = {"sites": "all", "except_sites": except_sites, "command": "echo usual", "optional": optional}
        return north.submit(roles={"own": {"sites": "east", "command": "echo own"}, "usual": usual}, **keys)

    agreed(job := approve(submit("East"), east, south), trio)
    assert [output(part_at(site, job)) for site in trio] == ["usual\n", "own\n", "usual\n"]
    agreed(job := approve(submit("here, east, south", optional=True, min_sites=1), east), [north, east])
    assert [each["name"] for each in job.info()["sites"]] == ["north", "east"]
    with pytest.raises(rota.InvalidInput, match="except_sites: leaves the role no site"):
        submit("all")
    with pytest.raises(rota.InvalidInput, match=r"except_sites: there is no site eats in study; .*east"):
        submit("eats")
    with pytest.raises(rota.InvalidInput, match="except_sites: means nothing without `sites`"):
        north.submit(roles={"usual": {"except_sites": "east", "command": "true"}})


def test_a_failure_stops_every_site_and_retries_start_them_all_again(trio):
    north, east, south = trio
    gate = north.gate()
    command = f"echo try $ROTA_ATTEMPT; {at(east, f'{gate.wait}; exit 3', 'sleep 600')}"
    job = approve(north.submit(command, sites="all", retries=1, backoff=0), east, south)
    for site in trio:
        printed(part_at(site, job), "try 1")
    gate.open()
    here, there, _ = infos = agreed(job, trio, "failed")
    assert [info["attempt"] for info in infos] == [2, 2, 2]
    assert (here["reason"], there["exit_code"]) == ("failed at east (a task failed)", 3)
    assert there["reason"] == "main-0 exited with code 3"


def test_helpers_stay_until_every_site_is_done(trio):
    north, east, south = trio
    gate = north.gate()
    roles = {
        "aid": {"sites": "north, south", "command": "sleep 600", "helper": True},
        "work": {"sites": "north, east", "command": at(east, gate.wait)},
    }
    job = approve(north.submit(roles=roles), east, south)
    eventually(lambda: [task["state"] for task in job.info()["tasks"]] == ["running", "succeeded"])
    gate.open()
    assert [info["tasks"][0]["state"] for info in agreed(job, trio)] == [
        "cancelled",
        "succeeded",
        "cancelled",
    ]


def test_succeed_after_at_one_site_ends_it_at_all(trio):
    north, east, south = trio
    roles = {
        "server": {"sites": "east", "command": "true", "succeed_after": 1},
        "client": {"sites": "south", "command": "sleep 600"},
    }
    here, *_ = agreed(approve(north.submit(roles=roles), east, south), trio)
    assert (here["tasks"], here["exit_code"]) == ([], 0)


@pytest.mark.slow
def test_pause_resume_and_cancel_reach_every_site(trio):
    north, east, south = trio
    job = approve(north.submit("echo try $ROTA_ATTEMPT; sleep 600", sites="all"), east, south)
    for attempt, pausing in ((1, job), (2, part_at(east, job)), (3, None)):
        for site in trio:
            printed(part_at(site, job), f"try {attempt}")
        if pausing:
            pausing.pause()
            eventually(lambda: not any(site.in_use() for site in trio), "every site to stop")
            reaches_reason(part_at(south, job), "(paused)")
            reaches(pausing, "paused").resume()
    job.cancel()
    assert agreed(job, trio, "cancelled")[1]["reason"] == "cancelled at north"


@pytest.mark.parametrize(("least", "state"), [(2, "succeeded"), (3, "cancelled")])
def test_a_site_withdraws_while_it_runs(trio, least, state):
    north, east, south = trio
    gate = north.gate()
    job = approve(north.submit(f"echo up; {gate.wait}", sites="all", min_sites=least), east, south)
    printed(part_at(east, job), "up")
    east.cli("cancel", job.id)
    eventually(lambda: seen_from(north, job)["east"][0] == "cancelled")
    gate.open()
    assert "east" in agreed(job, [north, south], state)[1]["reason"]


def test_a_preempted_part_starts_every_site_again_at_no_cost(trio):
    north, east, south = trio
    set_queue(east, "urgent", guarantee={"cpu": 16})
    try:
        command = 'echo try $ROTA_ATTEMPT; [ "$ROTA_ATTEMPT" = 2 ] || sleep 600'
        job = approve(north.submit(command, sites="all"), east, south)
        for site in trio:
            printed(part_at(site, job), "try 1")
        finished(east.client.submit({"command": "true", "queue": "urgent", "resources": {"cpu": 16}}))
        assert [info["attempt"] for info in agreed(job, trio)] == [2, 2, 2]
    finally:
        call(east, "DELETE", "/queues/urgent")


@pytest.mark.slow
def test_a_workflow_waits_at_every_site_and_reruns_from_what_failed(trio):
    north, east, south = trio
    gate, mended = north.gate(), north.shared / "mended"
    prepare = f"{at(south, gate.wait)}; echo $ROTA_SITE >$ROTA_OUTPUT_DIR/rows; echo ::value own=$ROTA_SITE"
    train = (
        f"cat ${{{{ jobs.prepare.outputs }}}}/rows; echo ${{{{ jobs.prepare.values.own }}}}; test -e {mended}"
    )
    jobs = {
        "train": {"needs": "prepare", "command": train, "sites": "east, south"},
        "prepare": {"command": prepare, "sites": "all"},
        "report": {"needs": "train", "command": "true"},
    }
    flow = north.submit(jobs=jobs)
    second, first, _ = (north.client.job(each["id"]) for each in flow.info()["jobs"])
    for job in (first, second):
        approve(job, east, south, standing=True)
    reaches_reason(part_at(east, first), "done here; running at south")
    assert (part_at(east, second).reason, second.state) == ("waiting for prepare", "waiting")
    gate.open()
    assert [each["state"] for each in finished(flow, "failed")["jobs"]] == ["failed", "succeeded", "skipped"]

    mended.touch()
    again = finished(flow.rerun())
    assert again["jobs"][1]["reason"] == f"reused from job {first.id}"
    assert output(part_at(east, north.client.job(again["jobs"][0]["id"]))) == "east\neast\n"
    forked = finished(north.client.job(again["id"]).fork(reuse="prepare"))
    assert output(part_at(south, north.client.job(forked["jobs"][0]["id"]))) == "south\nsouth\n"
    with pytest.raises(rota.Conflict, match="only north, which submitted"):
        part_at(east, first).clone()


def test_a_job_gets_the_params_of_an_earlier_one_that_only_it_refers_to(trio):
    north, east, _ = trio
    jobs = {
        "one": {"command": "true", "params": {"size": 7}},
        "two": {"needs": "one", "command": "echo size ${{ jobs.one.params.size }}"},
    }
    for each in north.submit(sites="east", jobs=jobs).info()["jobs"]:
        finished(job := approve(north.client.job(each["id"]), east))
    assert output(part_at(east, job)) == "size 7\n"


def test_a_rejected_job_skips_those_after_it_at_every_site(trio):
    north, east, south = trio
    flow = north.submit(
        sites="all", jobs={"one": {"command": "true"}, "two": {"needs": "one", "command": "true"}}
    )
    one, two = (north.client.job(each["id"]) for each in flow.info()["jobs"])
    approve(two, south)
    reaches(part_at(east, one), "review").reject()
    agreed(one, trio, "failed")
    agreed(two, trio, "skipped")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"sites": "nort"}, "there is no site nort in study; did you mean 'north'?"),
        ({"sites": "all", "project": None}, "needs a `project`"),
        ({"sites": "all", "project": "stdy"}, "did you mean 'study'?"),
        ({"sites": "east", "min_sites": 2}, "min_sites: is more than the 1 site"),
        ({"sites": "east", "required_sites": "south"}, "no role runs at south"),
        ({"min_sites": 2}, "means nothing without `sites`"),
        ({"sites": "all", "sweep": {"params": {"a": [1]}}}, "cannot span sites"),
        ({"sites": "all", "env": {"A": "${{ site.nothing }}"}}, "at north: unknown reference 'site.nothing'"),
        ({"sites": "north", "secrets": ["KEY"]}, "rota secret set KEY --project study"),
        ({"sites": "east", "template": "x"}, "cannot be used with `template`"),
    ],
)
def test_a_bad_job_is_refused_where_it_is_submitted(trio, keys, words):
    with pytest.raises(rota.InvalidInput) as refusal:
        trio[0].submit("true", **keys)
    assert words in str(refusal.value)


def test_results_are_not_promised_across_sites(trio):
    jobs = {
        "one": {"command": "true"},
        "two": {"needs": "one", "sites": "east", "command": "ls ${{ jobs.one.outputs }}"},
    }
    with pytest.raises(rota.InvalidInput, match="at east, where one does not run"):
        trio[0].submit(jobs=jobs)
