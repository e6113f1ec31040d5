"""What a queue allows, and how it is shown."""

import csv
import json

import pytest

import rota
from tests.support.people import Person, call, set_queue
from tests.support.site import finished, reaches, reaches_reason
from tests.support.waiting import eventually

GPUS = {"gpu": 4}


@pytest.mark.slow
def test_settings_come_from_a_file_or_the_command_line(team):
    (team.folder / "q.yaml").write_text(
        "\ufeffguarantee: {gpu: 2, gpu_models: {A100: 1}}\r\nmax_time: 30m\r\n"
    )
    assert (
        "not every guarantee" in team.cli("queues", "set", "lab", "-f", "q.yaml", "ceiling.memory=4Gi").stderr
    )
    team.cli("queues", "set", "lab", "guarantee.gpu_models.A100=", "max_time=", "review=Always")
    settings = {"guarantee": {"gpu": 2}, "ceiling": {"memory": 4 * 1024**3}, "review": "always"}
    assert team.json("queues", "show", "lab")["settings"] == settings
    assert "ceiling.memory  4 GiB" in team.cli("queues", "show", "lab").stdout
    for change, message in [
        ("garantee.gpu=1", "did you mean 'guarantee'"),
        ("ceiling.gpu=1", "above its ceiling"),
        ("guarantee.gpu=-1", "expected a number"),
        ("nodes.gpu_models.x=", "expected"),
        ("guarantee=2", "expected a mapping"),
        ("organisation=none", "there is no organisation"),
    ]:
        assert message in team.cli("queues", "set", "lab", change, exits=2).stderr
    assert team.json("queues", "show", "lab")["settings"] == settings
    assert "did you mean 'lab'" in team.cli("run", "--queue", "labs", "--", "true", exits=2).stderr


@pytest.mark.slow
def test_bounds_on_priority_time_and_grace(team):
    set_queue(team, "debug", min_priority=-1, max_priority=5, max_time="1s", max_grace="1s")
    for keys, message in [
        ({"priority": 6}, "above 5"),
        ({"priority": -2}, "below -1"),
        ({"timeout": "1m"}, "at most 1s"),
    ]:
        with pytest.raises(rota.InvalidInput, match=message):
            team.submit("true", queue="debug", **keys)
    with pytest.warns(match="grace: is cut to 1s"):
        job = team.submit("trap '' TERM; sleep 600", queue="debug", grace="1h")
    assert finished(job, "failed")["exit_code"] == 124


def test_a_job_that_its_queue_could_never_start_is_refused(team):
    set_queue(team, "lab", guarantee={"gpu": 1}, ceiling={"gpu": 3})
    for keys, message in [
        ({"resources": GPUS}, "ceiling of the queue lab is 3 GPUs"),
        ({"resources": {"gpu": 2}, "preemptible": False}, "`preemptible: true`"),
    ]:
        with pytest.raises(rota.InvalidInput, match=message):
            team.submit("true", queue="lab", **keys)


@pytest.mark.slow
def test_priority_changes_the_order_of_waiting_jobs(team):
    set_queue(team, "default", max_priority=5, max_time="1h")
    gate = team.gate()
    reaches(team.submit(gate.wait, resources=GPUS), "running")
    first, second = (team.submit("true", resources=GPUS) for _ in range(2))
    assert "above 5" in team.cli("priority", second.id, "6", exits=2).stderr
    assert "at most 1h" in team.cli("extend", second.id, "2h", exits=2).stderr
    team.cli("priority", first.id, "-1")
    gate.open()
    assert finished(second)["started_at"] < finished(first)["started_at"]


def test_a_user_past_their_storage_is_told_how_to_free_some(team):
    set_queue(team, "lab", user_storage="2M")
    alice, bob = (Person(team, name, lab="member") for name in ("alice", "bob"))
    large = alice.run("head -c 800000 /dev/zero | tee $ROTA_OUTPUT_DIR/f $ROTA_CHECKPOINT_DIR/f")
    with pytest.raises(rota.Conflict, match=r"keep 2.3 MiB.*`rota rm`"):
        alice.submit("true")
    bob.run("true")
    large.remove()
    alice.run("true")


def test_why_names_the_limit_who_is_ahead_and_when(team):
    set_queue(team, "lab", user_limit={"gpu": 2})
    alice = Person(team, "alice", lab="member")
    running, ahead, job = (
        alice.submit("sleep 600", resources={"gpu": 2}, timeout="1h", grace=0) for _ in range(3)
    )
    reaches(running, "running")
    told = alice.cli("why", job.id).stdout
    assert "the limit for each user in the queue lab is 2, and alice holds 2" in told
    assert f"Behind 1 job: {ahead.id}" in told
    assert "should start within 2h" in told or "should start within 1h 59m" in told
    assert job.why()["estimated_start"] > job.info()["submitted_at"]


def test_why_says_that_a_lowered_limit_will_never_let_a_job_start(team):
    reaches(team.submit("sleep 600", resources={"cpu": 16}), "running")
    job = team.submit("true", resources={"cpu": 2})
    set_queue(team, "default", ceiling={"cpu": 1})
    (note,) = job.why()["notes"]
    assert "can never start" in note
    assert "1 CPU" in note


@pytest.mark.slow
def test_why_counts_the_jobs_ahead_of_one_deep_in_the_queue(team):
    reaches(team.client.submit({"command": "sleep 600", "resources": GPUS}), "running")
    *_, last = team.client.submit_many([{"command": "true", "resources": GPUS}] * 310)
    assert "Behind about 309 jobs of its queue." in last.why()["notes"]
    last.set_priority(1)
    assert "It is first in line." in last.why()["notes"]


@pytest.mark.slow
def test_why_says_when_it_cannot_tell_and_names_no_job_of_another_queue(team):
    for queue in ("a", "b"):
        set_queue(team, queue)
    alice, bob = Person(team, "alice", a="member"), Person(team, "bob", b="member")
    reaches(alice.submit("sleep 600", resources=GPUS, name="confidential"), "running")
    reaches_reason(job := bob.submit("true", resources=GPUS), "0 of 4 free")
    told = bob.cli("why", job.id).stdout
    assert ("cannot be estimated" in told, "1 of the queue a" in told, "confidential" in told) == (
        True,
        True,
        False,
    )


@pytest.mark.slow
def test_fair_share_remembers_usage_through_a_restart(team):
    for queue in ("heavy", "light"):
        set_queue(team, queue)
    team.run("sleep 1", queue="heavy", resources=GPUS)
    team.cli("nodes", "drain", "local")
    heavy, light = (team.submit("true", queue=queue, resources=GPUS) for queue in ("heavy", "light"))
    team.kill_server()
    team.cli("nodes", "undrain", "local")
    assert finished(light)["started_at"] < finished(heavy)["started_at"]


@pytest.mark.slow
def test_usage_outlasts_jobs_and_is_safe_in_a_spreadsheet(team):
    team.configure(owner="=boss")
    set_queue(team, "lab")
    alice = Person(team, "alice", lab="member")
    job = alice.run("sleep 0.5", resources={"gpu": 2}, replicas=2)
    seconds = job.info()["duration"]
    job.remove()
    team.run("true")
    mine, theirs = csv.DictReader(team.cli("usage", "--csv").stdout.splitlines())
    assert (mine["user"], mine["queue"], theirs["user"], theirs["gpu_hours"]) == (
        "alice",
        "lab",
        "'=boss",
        "0",
    )
    assert 4 * 0.5 <= float(mine["gpu_hours"]) * 3600 <= 4 * (seconds + 1)
    assert [row["user"] for row in alice.json("usage", "--since", "2 hours")] == ["alice"]
    assert team.json("usage", "--until", "2020/01/31") == []
    assert "the year first" in team.cli("usage", "--since", "01/02/2026", exits=2).stderr


@pytest.mark.slow
def test_gpus_and_usage_over_time_name_only_the_jobs_that_one_may_see(team):
    set_queue(team, "lab")
    set_queue(team, "other")
    alice, bob = Person(team, "alice", lab="member"), Person(team, "bob", other="member")
    alice.run("sleep 0.3", resources={"gpu": 1})
    job = reaches(alice.submit(team.gate().wait, name="pair", resources={"gpu": 2}), "running")
    held = {"node": "local", "gpu": 2, "devices": job.info()["tasks"][0]["gpus"], "queue": "lab"}
    assert call(alice, "GET", "/gpus") == [held | {"job": {"id": job.id, "name": "pair", "owner": "alice"}}]
    assert call(bob, "GET", "/gpus") == [held | {"job": None}]
    assert call(bob, "GET", "/usage/series")["lines"] == []

    before = alice.client.usage()[0]["gpu_hours"]
    (line,) = call(alice, "GET", "/usage/series?by=user&last=600&points=1000")["lines"]
    hours = sum(line["gpu"]) * 0.6 / 3600
    assert before - 1e-6 <= hours <= alice.client.usage()[0]["gpu_hours"] + 1e-6
    assert (line["name"], line["gpu"][0]) == ("alice", 0)


@pytest.mark.slow
def test_the_servers_history_is_replayed_under_other_quotas(team):
    assert "nothing to replay" in team.cli("simulate", "--history", exits=2).stderr
    set_queue(team, "lab")
    for job in team.client.submit_many(
        [{"command": "sleep 0.5", "queue": "lab", "resources": {"gpu": 2}}] * 2
    ):
        finished(job)
    (team.folder / "less.csv").write_text("name,gpu,ceiling_gpu\nLab,2,2\n")
    same, less = (
        json.loads(team.cli("simulate", "--history", "--json", *more).stdout)
        for more in ([], ["--queues", "less.csv"])
    )
    assert (same["ran"], same["gpus"], same["wait_s"]["max"]) == (2, 4, 0)
    assert less["wait_s"]["max"] > 0.4


def test_a_queue_that_holds_no_gpus_is_listed_with_its_cpus(team):
    reaches(team.submit("sleep 600", resources={"cpu": 0.5}), "running")
    assert "0.5 CPU" in team.cli("queues").stdout


@pytest.mark.slow
def test_a_queue_with_open_jobs_is_not_removed(team):
    set_queue(team, "lab", review="always")
    job = team.submit("true", queue="lab")
    assert "1 open job" in team.cli("queues", "rm", "lab", exits=2).stderr
    job.cancel()
    team.cli("queues", "rm", "lab")
    assert [queue["name"] for queue in team.json("queues")] == ["default"]


def test_listings_follow_jobs_from_one_look_to_the_next(team):
    def look():
        (node,), queues = team.client.nodes(), {each["name"]: each for each in team.client.queues()}
        return node["gpu_used"], node["jobs"], queues["lab"]["used"]["gpu"], queues["lab"]["recent_usage"]

    team.configure(scheduler={"half_life": "1m"})
    set_queue(team, "lab")
    assert look() == (0, 0, 0, 0)
    gate = team.gate()
    command = f'[ "$RANK" = 1 ] && exec sleep 600; {gate.wait}'
    job = reaches(team.submit(command, queue="lab", replicas=2, resources={"gpu": 2}), "running")
    assert look()[:3] == (4, 1, 4)
    gate.open()
    eventually(lambda: look()[:3] == (2, 1, 2))
    job.cancel()
    finished(job, "cancelled")
    other = reaches(team.submit("sleep 600", resources={"gpu": 1}), "running")
    *held, used_lately = look()
    assert (held, 0 < used_lately < 1) == ([1, 1, 0], True)
    other.cancel()
