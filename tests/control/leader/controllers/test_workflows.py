"""Failures, holds, pauses, reruns and forks."""

import json
import re

import pytest

import rota
from tests.support.flows import federation_of, small, states_of
from tests.support.people import Person, set_queue
from tests.support.site import finished, output, printed, reaches
from tests.support.waiting import eventually


@pytest.mark.slow
def test_a_failure_skips_what_depends_on_it_and_the_clean_up_runs(local):
    jobs = small(bad="exit 3", next=("true", "bad"), last=("true", "next", "other"), other="true")
    jobs |= {"tidy": {"command": "echo ${{ jobs.bad.state }}", "needs": "last", "when": "always"}}
    (local.folder / "flow.json").write_text(json.dumps({"jobs": jobs}))
    result = local.cli("run", "flow.json", exits=1)
    assert (result.stdout, "bad failed: main-0 exited with code 3" in result.stderr) == (
        "[tidy] failed\n",
        True,
    )
    newest = local.json("ls", "--limit", 1)[0]
    flow = local.client.job(newest["id"])
    assert (newest["kind"], [*states_of(flow).values()]) == (
        "workflow",
        ["failed", "skipped", "skipped", "succeeded", "succeeded"],
    )
    assert federation_of(local, flow)["last"].reason.startswith("bad failed: main-0 exited with code 3")
    assert local.cli("logs", flow.id).stdout == "[tidy] failed\n"


def test_a_disabled_job_is_skipped_and_a_manual_one_waits_for_a_person(local):
    jobs = small(off="false", after=("false", "off"), first="true", held=("true", "first"))
    jobs["off"]["disabled"] = jobs["held"]["manual"] = True
    parts = federation_of(local, flow := local.submit(jobs=jobs))
    finished(parts["first"])
    flow.pause()
    reaches(flow, "paused").resume()
    assert (finished(parts["after"], "skipped")["reason"], parts["held"].state) == (
        "off is disabled",
        "paused",
    )
    assert "manual start" in local.cli("why", flow.id).stdout
    parts["held"].resume()
    finished(flow)


def test_a_value_that_was_not_reported_or_is_no_number_fails_its_reader(local):
    jobs = small(
        a="echo '::value rows=x[$(id)]'",
        b=("echo ${{ jobs.a.values.row }}", "a"),
        c=("echo $((${{ jobs.a.values.rows }}))", "a"),
    )
    finished(flow := local.submit(jobs=jobs), "failed")
    parts = federation_of(local, flow)
    assert parts["b"].reason == "a reported no 'row'; did you mean 'rows'?"
    assert (parts["c"].state, parts["c"].info()["attempt"]) == ("failed", 0)


def test_it_pauses_and_resumes_as_one(local):
    gate = local.gate()
    parts = federation_of(local, flow := local.submit(jobs=small(a=f"echo up; {gate.wait}", b=("true", "a"))))
    printed(parts["a"], "up")
    assert f"a ({parts['a'].id}) is " in local.cli("why", parts["b"].id).stdout
    flow.pause()
    reaches(flow, "paused")
    assert ({*states_of(flow).values()}, local.in_use()) == ({"paused"}, 0)
    gate.open()
    flow.resume()
    finished(flow)


def test_a_cancel_runs_the_clean_up_and_a_second_one_stops_that_too(local):
    jobs = small(a="sleep 600", b=("true", "a"), tidy=("echo tidying; sleep 600", "b"))
    jobs["tidy"]["when"] = "always"
    parts = federation_of(local, flow := local.submit(jobs=jobs))
    reaches(parts["a"], "running")
    flow.cancel()
    printed(parts["tidy"], "tidying")
    assert "its clean-up tidy" in local.cli("rm", flow.id, exits=2).stderr
    assert flow.state == "stopping"
    flow.cancel()
    assert (finished(flow, "cancelled")["exit_code"], {*states_of(flow).values()}) == (130, {"cancelled"})


def test_a_rerun_goes_on_from_the_failed_job(local):
    flag = local.shared / "fixed"
    jobs = small(
        a="echo ::value id=$ROTA_JOB_ID",
        b=(f"echo ${{{{ jobs.a.values.id }}}}; test -e {flag}", "a"),
        c=("true", "b"),
    )
    finished(flow := local.submit(jobs=jobs), "failed")
    flag.touch()
    again = local.client.job(local.cli("rerun", flow.id).stdout.strip())
    finished(again)
    before, after = federation_of(local, flow), federation_of(local, again)
    assert (after["a"].info()["attempt"], output(after["b"]), flow.state) == (
        0,
        f"{before['a'].id}\n",
        "failed",
    )
    assert "has not succeeded" in local.cli("fork", flow.id, "--reuse", "b", exits=2).stderr
    assert "rota rerun" in local.cli("clone", before["b"].id, exits=2).stderr


@pytest.mark.slow
def test_what_a_fork_reuses_outlasts_the_original(fresh, tmp_path):
    fresh.configure(retention=0)
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "word").write_text(f"{name}\n")
    gate, jobs = fresh.gate(), small(make="cp word $ROTA_OUTPUT_DIR/${{ params.n }}", wait="true")
    jobs["wait"]["command"] = f"[ ${{{{ params.n }}}} = 1 ] || {gate.wait}"
    jobs["use"] = {
        "command": "cat ${{ jobs.make.outputs }}/1 word; echo ${{ params.n }}",
        "needs": ["make", "wait"],
        "code": "two",
    }
    finished(flow := fresh.submit(jobs=jobs, code="one", params={"n": 1}))
    fork = flow.fork(params={"n": 2}, reuse="make", force=True)
    assert "only as a whole" in fresh.cli("rm", federation_of(fresh, flow)["make"].id, exits=2).stderr
    flow.remove()
    eventually(lambda: not fresh.client.jobs(removed=True, within="*")["total"], "the purge")
    gate.open()
    finished(fork)
    assert output(federation_of(fresh, fork)["use"]) == "one\ntwo\n2\n"


@pytest.mark.slow
def test_references_reach_the_workflow_the_project_and_the_site(fresh):
    fresh.configure(site={"data": "/data"})
    fresh.cli("project", "create", "scans")
    fresh.cli("project", "set", "scans", "size=512")
    command = "echo ${{ params.n }} ${{ workflow.params.n }} ${{ project.params.size }} ${{ site.data }}"
    jobs = {"a": {"command": command, "params": {"n": 2}}}
    finished(flow := fresh.submit(jobs=jobs, params={"n": 1}, project="scans"))
    assert output(federation_of(fresh, flow)["a"]) == "2 1 512 /data\n"
    with pytest.raises(rota.InvalidInput, match=r"did you mean 'site\.data'"):
        fresh.submit("echo ${{ site.date }}")


@pytest.mark.slow
def test_each_job_runs_once_though_the_server_is_killed_again_and_again(fresh):
    note = f"echo ${{{{ job.name }}}} >>{fresh.shared}/ran"
    flow = fresh.submit(jobs=small(j0=note, **{f"j{at}": (note, f"j{at - 1}") for at in range(1, 40)}))
    for count in (5, 15, 25):
        eventually(
            lambda count=count: (
                (fresh.shared / "ran").exists() and len((fresh.shared / "ran").read_text().split()) >= count
            )
        )
        fresh.kill_server()
        fresh.cli("server", "start")
    finished(flow)
    assert (fresh.shared / "ran").read_text().split() == [f"j{at}" for at in range(40)]


@pytest.mark.slow
def test_a_review_covers_a_whole_sweep_and_each_job_of_a_workflow(fresh):
    fresh.configure(local={"trusted_users": True})
    set_queue(fresh, "lab", review="always")
    alice = Person(fresh, "alice", lab="member")
    jobs = small(a="true", b=("echo ${{ params.x }}", "a"))
    jobs["b"]["sweep"] = {"params": {"x": [1, 2]}}
    parts = federation_of(fresh, flow := alice.submit(jobs=jobs))
    assert [job["name"] for job in fresh.json("reviews")] == ["a", "b"]
    parts["b"].approve()
    assert parts["b"].state == "waiting"
    parts["a"].approve()
    finished(flow)


@pytest.mark.parametrize("cause", ["failure", "disabled"])
def test_a_clean_up_waits_for_what_a_skipped_job_needs(local, cause):
    gate = local.gate()
    jobs = small(
        slow=f"{gate.wait}; echo ::value rows=7",
        bad="false",
        both=("true", "slow", "bad"),
        last=("true", "both"),
        tidy=("echo ${{ jobs.slow.values.rows }}", "last"),
    )
    jobs["tidy"]["when"], jobs["both"]["disabled"] = "always", cause == "disabled"
    parts = federation_of(local, flow := local.submit(jobs=jobs))
    finished(parts["last"], "skipped")
    assert f"slow ({parts['slow'].id}) is " in local.cli("why", parts["tidy"].id).stdout
    gate.open()
    finished(flow, "failed")
    assert output(parts["tidy"]) == "7\n"


def test_a_job_behind_a_reused_one_waits_for_what_runs_again(local):
    jobs = small(a="echo ::value n=${{ params.n }}", b=("true", "a"), c=("echo ${{ jobs.a.values.n }}", "b"))
    finished(flow := local.submit(jobs=jobs, params={"n": 1}))
    finished(fork := flow.fork(params={"n": 2}, reuse="b", force=True))
    assert output(federation_of(local, fork)["c"]) == "2\n"


def test_a_job_that_is_stopping_its_helper_does_not_refuse_a_request_to_all(local):
    done, gone = local.gate(), local.gate()
    roles = {
        "aid": {"command": f"trap '' TERM; echo up; {gone.wait}", "helper": True},
        "work": {"command": done.wait},
    }
    jobs = small(other="sleep 600") | {"tidy": {"roles": roles, "grace": "60s", "when": "always"}}
    parts = federation_of(local, flow := local.submit(jobs=jobs))
    printed(parts["tidy"], "up")
    done.open()
    reaches(parts["tidy"], "stopping")
    flow.pause()
    reaches(parts["other"], "paused")
    flow.resume()
    flow.cancel()
    gone.open()
    finished(flow, "cancelled")
    assert states_of(flow) == {"other": "cancelled", "tidy": "succeeded"}


def test_resuming_a_workflow_resumes_a_job_that_was_paused_alone(local):
    gate = local.gate()
    parts = federation_of(local, flow := local.submit(jobs=small(a=gate.wait, b=("true", "a"))))
    parts["b"].pause()
    flow.resume()
    assert parts["b"].state == "waiting"
    gate.open()
    finished(flow)


@pytest.mark.slow
def test_a_job_that_depends_on_a_change_is_not_reused(fresh, tmp_path):
    fresh.cli("project", "create", "scans")
    fresh.cli("project", "set", "scans", "side=512")
    jobs = small(
        direct="echo ${{ params.size }}",
        between=("true", "direct"),
        later=("true", "between"),
        by_env="true",
        swept="echo ${{ params.size }} ${{ params.x }}",
        own="echo ${{ params.size }}",
        outer="echo ${{ workflow.params.size }}",
        silent="true",
        asks=("echo ${{ jobs.silent.params.size }}", "silent"),
        of_project="echo ${{ project.params.side }}",
        train=("echo ${{ params.lr }}", "own"),
    )
    jobs["by_env"]["env"] = {"SIZE": "${{ params.size }}"}
    jobs["swept"]["sweep"] = {"params": {"x": [1]}}
    jobs["own"] |= {"params": {"size": 9}, "env": {"MODE": "own"}}
    jobs["outer"]["params"] = {"size": 9}
    finished(flow := fresh.submit(jobs=jobs, params={"size": 1, "lr": 1}, project="scans"))

    def refusal(name, *flags):
        return fresh.cli("fork", flow.id, "--reuse", name, *flags, exits=2).stderr

    def reused(*arguments):
        info = finished(fresh.client.job(fresh.cli(*arguments).stdout.strip()))
        return {part["name"] for part in info["jobs"] if part["reason"].startswith("reused")}

    for name in ("direct", "later", "by_env", "swept", "outer", "silent"):
        with pytest.raises(
            rota.Conflict, match=f"job {name} .* the param size, which was '1' and is now '2'"
        ):
            flow.fork(params={"size": 2}, reuse=name)
    assert "depends on direct, and so on the param size" in refusal("later", "--param", "size=2")
    assert "the variable MODE" in refusal("direct", "--env", "MODE=new")
    assert "the input 'data'" in refusal("direct", "--input", f"data={fresh.shared}")
    same = ("--param", "size=1", "--param", "lr=2", "--timeout", "1h")
    assert reused("fork", flow.id, "--reuse", "later,own", *same) == {"later", "own"}
    assert reused("fork", flow.id, "--reuse", "own", "--param", "size=2", "--env", "MODE=new") == {"own"}
    assert reused("rerun", flow.id, "--param", "size=2") == {"own", "train", "of_project"}
    assert reused("rerun", flow.id, "--env", "MODE=new", "--force") == set(jobs)
    fresh.cli("project", "set", "scans", "side=256")
    assert "project.params.side, which was '512'" in refusal("of_project")


def test_a_value_reaches_the_next_job_as_it_was_printed(local):
    printed = "month=2024.10 commit=1234e56 flag=True rate=1e-5 id=007"
    references = " ".join(
        f"{name}=${{{{ jobs.a.values.{name} }}}}" for name in re.findall(r"(\w+)=", printed)
    )
    jobs = small(a=f"echo ::value {printed}", b=[f"echo got {references}", "a"])
    jobs["a"]["sweep"] = {"params": {"x": [1]}, "metric": {"name": "rate", "goal": "min"}}
    parts = federation_of(local, local.run(jobs=jobs))
    assert output(parts["b"]) == f"got {printed}\n"
    assert parts["a"].info()["values"]["month"] == 2024.1
    assert "month=2024.10" in local.cli("show", parts["a"].id).stdout


def test_a_value_that_was_masked_is_not_handed_on(local):
    local.client.set_secret("NAME", "alice")
    jobs = small(a="echo ::value path=/data/$NAME", b=["ls ${{ jobs.a.values.path }}", "a"])
    flow = local.run(jobs=jobs, secrets=["NAME"], state="failed")
    assert "a's value 'path' holds one of its secrets" in flow.reason
