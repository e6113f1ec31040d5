"""The last release's real server works with this code: as a peer, and as the one that had the home before."""

import json
from contextlib import closing

import pytest

from tests.conftest import MACHINE
from tests.support import released
from tests.support.people import call
from tests.support.released import ReleasedSite
from tests.support.servers import free_port
from tests.support.site import Site, finished, is_alive, output, pid_of, printed, reaches
from tests.support.sites import (
    PROJECT,
    agreed,
    approve,
    bind,
    found,
    linked,
    named,
    new_site,
    pair,
    part_at,
    refusals,
    variables_of,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SERVE = """
import os, socket
with socket.create_server(("127.0.0.1", int(os.environ["ROTA_PORT_RPC"]))) as server:
    with server.accept()[0] as caller:
        caller.sendall(caller.makefile("rb").read().upper())
"""
CALL = """
import os, socket, sys
host, port = os.environ["ROTA_PEER_SERVER_RPC"].split(":")
with socket.create_connection((host, int(port))) as server:
    server.sendall(sys.argv[1].encode() * 100_000)
    server.shutdown(socket.SHUT_WR)
    answer = server.makefile().read()
print(len(answer), answer[:5])
"""
NUMBERS = "".join(f"{number}\n" for number in range(1, 2001))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return released.extract(tmp_path_factory.mktemp("release"))


@pytest.fixture(params=["old hosts", "new hosts"])
def old_and_new(request, source, tmp_path):
    """The site that hosts the project is also the one that listens."""
    old_hosts = request.param == "old hosts"
    (tmp_path / "old").mkdir()
    with (
        closing(ReleasedSite(source, tmp_path / "old", {"local": MACHINE}, tmp_path / "shared")) as old,
        closing(new_site(tmp_path, "new", listens=not old_hosts)) as new,
    ):
        named(old, "old", f"127.0.0.1:{free_port()}" if old_hosts else None)
        host, guest = (old, new) if old_hosts else (new, old)
        pair(host, guest)
        # The release confines no job, and so knows no grants.
        found(host, guest, grants=False)
        yield old, new


def submit(site, **spec):
    """Submits with the site's own command line, which is the release's at a released site."""
    (site.folder / "job.yaml").write_text(json.dumps(spec))
    return site.client.job(site.cli("run", "--detach", "job.yaml").stdout.strip())


def submit_a_call(coordinator, server, caller, before_the_call="true"):
    (code := coordinator.folder / "code").mkdir(exist_ok=True)
    (code / "serve.py").write_text(SERVE)
    (code / "call.py").write_text(CALL)
    calling = f"echo began; {before_the_call}; python call.py ${{{{ site.word }}}}"
    roles = {
        "server": {"sites": server.name, "command": "python serve.py", "ports": {"rpc": {}}},
        "caller": {"sites": caller.name, "command": calling},
    }
    return submit(coordinator, project=PROJECT, code="code", roles=roles)


def test_each_coordinates_jobs_that_the_other_takes_part_in(old_and_new):
    sites = old_and_new
    for coordinator, other in (sites, sites[::-1]):
        bind(other, "word", "first", "peer_writable")
        eventually(lambda: "word" in variables_of(coordinator, other))  # noqa: B023
        coordinator.cli("project", "set", PROJECT, "word=hello", "--site", other.name)
        eventually(lambda: variables_of(coordinator, other) == {"word": "hello"})  # noqa: B023
        call(other, "PATCH", f"/projects/{PROJECT}", {"shares": ["logs"]})

        job = submit_a_call(coordinator, server=coordinator, caller=other)
        agreed(approve(job, other), sites)
        assert output(part_at(other, job)) == "began\n500000 HELLO\n"
        assert "500000 HELLO" in coordinator.cli("logs", job.id, "--site", other.name).stdout

        endless = {"project": PROJECT, "sites": "all", "command": "echo began; sleep 600"}
        job = approve(submit(coordinator, **endless), other)
        for site in sites:
            printed(part_at(site, job), "began")
        job.cancel()
        agreed(job, sites, "cancelled")

        job = submit(coordinator, **endless)
        reaches(part_at(other, job), "review").reject(note="not today")
        assert "not today" in finished(job, "failed")["reason"]
    for site in sites:
        assert (refusals(site), site.json("site", "record", "--verify")["problems"]) == ([], [])


def test_a_federated_job_runs_on_while_one_site_is_upgraded(old_and_new):
    old, new = old_and_new
    bind(old, "word", "hello")
    gate, identity = old.gate(), call(old, "GET", "/site")
    job = approve(submit_a_call(new, server=new, caller=old, before_the_call=gate.wait), old)
    printed(part_at(old, job), "began")
    unreviewed = submit(old, project=PROJECT, sites="all", command="true")
    reaches(part_at(new, unreviewed), "review")

    old.upgrade()
    linked(old, new)
    gate.open()
    assert [info["attempt"] for info in agreed(job, [old, new])] == [1, 1]
    assert output(part_at(old, job)) == "began\n500000 HELLO\n"
    agreed(approve(unreviewed, new), [old, new])
    assert (call(old, "GET", "/site"), old.json("site", "record", "--verify")["problems"]) == (identity, [])


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_its_running_tasks_finish_under_this_server_and_from_its_backup(request, source, tmp_path, database):
    settings = {"local": MACHINE}
    if database == "postgres":
        settings["database"] = request.getfixturevalue("postgres").new_database()
    with closing(ReleasedSite(source, tmp_path, settings)) as site:
        gate, sooner = site.gate(), site.gate()
        script = f"seq 1000; {gate.wait}; seq 1001 2000; echo model >$ROTA_OUTPUT_DIR/$RANK"
        steps = {"a": {"command": script}, "b": {"needs": "a", "command": "echo next"}}
        trials = {"command": f"{gate.wait}; echo ${{{{ params.x }}}}", "params": {"x": 0}}
        jobs = {
            "done": submit(site, command="echo done; echo kept >$ROTA_OUTPUT_DIR/file"),
            "pair": submit(site, command=script, replicas=2),
            "failing": submit(site, command=f"{script}; exit 3"),
            "unwatched": submit(site, command=f"seq 1000; {sooner.wait}; seq 1001 2000"),
            "endless": submit(site, command="seq 1000; sleep 600"),
            "workflow": submit(site, jobs=steps),
            "sweep": submit(site, **trials, sweep={"params": {"x": [1, 2, 3]}, "parallel": 2}),
        }
        finished(jobs["done"])
        for name in ("pair", "failing", "unwatched", "endless"):
            printed(jobs[name], "1000")
        eventually(lambda: site.client.counts(within=jobs["sweep"].id).get("running") == 2)
        jobs["queued"] = submit(site, command="echo at last", resources={"cpu": 16})
        site.cli("admin", "backup", backup := tmp_path / "backup.tar.gz")
        unwatched = pid_of(jobs["unwatched"])

        site.upgrade()
        sooner.open()
        eventually(lambda: not is_alive(unwatched), "a task to end while no server runs")
        assert site.cli("exec", jobs["endless"].id, "--", "echo", "inside").stdout == "inside\n"
        gate.open()
        all_finish(site, jobs, attempt=1)

    (tmp_path / "restored").mkdir()
    with closing(Site(tmp_path / "restored", {"local": MACHINE})) as restored:
        restored.cli("admin", "restore", backup)
        all_finish(restored, jobs, attempt=2)


@pytest.mark.cluster
def test_its_running_pods_finish_under_this_server(source, own):
    gate = own.gate()
    script = f"seq 1000; {gate.wait}; seq 1001 2000; echo model >$ROTA_OUTPUT_DIR/$ROTA_INDEX"
    with closing(ReleasedSite(source, own.folder, own.settings, own.shared)) as site:
        pair = submit(site, image=own.image, command=script, replicas=2)
        failing = submit(site, image=own.image, command=f"{script}; exit 3")
        endless = submit(site, image=own.image, command="seq 1000; sleep 600")
        for job in (pair, failing, endless):
            printed(reaches(job, "running"), "1000")

        site.upgrade()
        pair, failing, endless = (site.client.job(job.id) for job in (pair, failing, endless))
        assert site.cli("exec", endless.id, "--", "echo", "inside").stdout == "inside\n"
        endless.cancel()
        gate.open()
        ends = finished(pair), finished(failing, "failed"), finished(endless, "cancelled")
        assert ([each["attempt"] for each in ends], ends[1]["exit_code"]) == ([1, 1, 1], 3)
        assert [output(pair, task="main-0"), output(pair, task="main-1"), output(failing)] == [NUMBERS] * 3
        assert [each["path"] for each in pair.files()] == ["0", "1"]


def all_finish(site, submitted, attempt):
    """The jobs that were running end in `attempt`, with whole logs and outputs."""
    jobs = {name: site.client.job(job.id) for name, job in submitted.items()}
    jobs["endless"].cancel()
    finished(jobs["endless"], "cancelled")
    assert [finished(jobs[name])["attempt"] for name in ("pair", "unwatched")] == [attempt] * 2
    assert finished(jobs["failing"], "failed")["exit_code"] == 3
    for name, task in (("pair", "main-0"), ("pair", "main-1"), ("failing", None), ("unwatched", None)):
        assert output(jobs[name], task=task, attempt=attempt) == NUMBERS
    assert [each["path"] for name in ("done", "pair") for each in jobs[name].files()] == ["file", "0", "1"]
    assert [each["state"] for each in finished(jobs["workflow"])["jobs"]] == ["succeeded"] * 2
    finished(jobs["sweep"])
    assert site.client.counts(within=jobs["sweep"].id) == {"succeeded": 3}
    finished(jobs["queued"])
    assert [output(jobs[name]) for name in ("done", "queued")] == ["done\n", "at last\n"]
