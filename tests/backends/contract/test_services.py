"""Services, on every backend."""

import json

import pytest

import rota
from tests.conftest import MACHINE
from tests.support import needs
from tests.support.http import request
from tests.support.people import Person, set_queue
from tests.support.services import calling, ready, serve, settles
from tests.support.site import REPOSITORY, Site, finished, reaches, reaches_reason
from tests.support.waiting import eventually

EXAMPLE = REPOSITORY / "examples/serving"


@pytest.mark.slow
def test_the_digits_are_served_through_a_kill_an_update_and_a_rollback(site, local, tmp_path):
    needs.module("sklearn")
    from sklearn.datasets import load_digits

    local.run(["python", str(EXAMPLE / "train.py")]).download(tmp_path / "model")
    model = site.run("cp model.json $ROTA_OUTPUT_DIR", code="model", name="digits-model")
    images, labels = load_digits(return_X_y=True)

    def submit(**overrides):
        return site.client.submit(
            EXAMPLE / "service.yaml", overrides=site.job_defaults | {"grace": 1} | overrides
        )

    with_id = {"service": {"model": model.id}}
    first = submit()
    before = settles(first, 2)
    kill(site, min(before))
    eventually(lambda: min(before) not in ready(first))
    replicas = settles(first, 2)
    assert len(replicas & before) == 1

    with calling(site, "classifier/", {"pixels": images[7].tolist()}) as answers:
        eventually(lambda: {answer.get("replica") for _, answer in answers} >= replicas)
        second = submit(env={"VERSION": 2}, **with_id)
        assert finished(first)["reason"] == f"replaced by {second.id}"
        replicas = settles(second, 2)
        broken = submit(command="exit 3", backoff=0.1, **with_id)
        reason = finished(broken, "failed")["reason"]
    assert ("exited with code 3" in reason, reason.endswith(f"rolled back to {second.id}")) == (True, True)
    assert {
        (status, answer["digit"] if status == 200 else json.dumps(answer)) for status, answer in answers
    } == {(200, labels[7])}
    assert (settles(second, 2), {answer["replica"] for _, answer in answers} >= replicas) == (replicas, True)


def kill(site, replica):
    (task,) = site.client.job(replica).info()["tasks"]
    victim = (
        ["pkill", "-KILL", "-f", "^python3 serve.py"]
        if task["pod"]
        else ["sh", "-c", f"kill -KILL {task['pid']}"]
    )
    site.start_cli("exec", replica, "--", *victim).wait(60)


@pytest.mark.slow
def test_it_scales_pauses_and_outlasts_the_server(fresh):
    service = serve(fresh, resources={"gpu": 1})
    settles(service, 1)
    fresh.cli("scale", "app", 5)
    reaches_reason(service, "4 of 5 replicas ready; app-4 is waiting")
    with calling(fresh, "app/") as answers:
        service.scale(2)
        kept = settles(service, 2)
    assert {status for status, _ in answers} == {200}
    fresh.kill_server()
    (listed,) = fresh.json("services")
    assert (listed["ready"], listed["url"], settles(service, 2)) == (
        2,
        f"{fresh.address.url}/api/v1/services/app/",
        kept,
    )

    service.pause()
    reaches(service, "paused")
    eventually(lambda: "is not ready (paused" in request(fresh, "GET", "/api/v1/services/app/")[1]["message"])
    assert fresh.in_use() == 0
    service.resume()
    settles(service, 2)
    service.scale(0)
    settles(service, 0)
    assert "`rota scale app 1`" in request(fresh, "GET", "/api/v1/services/app")[1]["message"]
    assert "did you mean 'app'" in request(fresh, "GET", "/api/v1/services/ap/x")[1]["message"]


@pytest.mark.slow
def test_an_update_with_no_room_to_spare_gives_one_up_and_a_silent_one_rolls_back(local):
    first = serve(local, replicas=2, resources={"gpu": 2})
    settles(first, 2)
    with calling(local, "app/") as answers:
        second = serve(local, replicas=2, resources={"gpu": 2})
        for refused in (lambda: serve(local), lambda: second.scale(0)):
            with pytest.raises(rota.Conflict, match="is being updated"):
                refused()
        finished(first)
        settles(second, 2)
        silent = serve(local, "sleep 600", {"ready_timeout": 1})
        assert "was not ready within 1s; rolled back" in finished(silent, "failed")["reason"]
    assert {status for status, _ in answers} == {200}
    assert local.client.job("app").id == second.id
    with pytest.raises(rota.Conflict, match="is a replica"):
        local.client.job(min(settles(second, 2))).pause()


@pytest.mark.slow
def test_its_name_means_the_whole_service_during_an_update(local):
    first = serve(local, name="whole")
    settles(first, 1)
    second = serve(local, "sleep 600", name="whole")
    assert local.client.job("whole").id == second.id
    local.cli("cancel", "whole")
    for version in (first, second):
        finished(version, "cancelled")


@pytest.mark.slow
def test_one_that_listens_and_never_accepts_fails_in_time(local):
    script = "import os, socket, time; address = '127.0.0.1', int(os.environ['ROTA_PORT_WEB']); "
    script += "server = socket.create_server(address, backlog=0); "
    script += "filler = socket.create_connection(address); time.sleep(600)"
    deaf = serve(local, ["python3", "-c", script], {"ready_timeout": 3}, name="deaf")
    assert "was not ready within 3s" in finished(deaf, "failed")["reason"]


@pytest.mark.slow
def test_its_queue_calls_it_and_only_its_owner_updates_it(tmp_path):
    site = Site(tmp_path, {"local": MACHINE | {"trusted_users": True}})
    try:
        set_queue(site, "lab", review="always")
        ada, bob, eve = (
            Person(site, name, **roles)
            for name, roles in (("ada", {"lab": "member"}), ("bob", {"lab": "member"}), ("eve", {}))
        )
        service = serve(ada)
        assert "review" in request(bob, "GET", "/api/v1/services/app/")[1]["message"]
        site.client.job(service.id).approve()
        settles(service, 1)
        assert [request(who, "GET", "/api/v1/services/app/")[0] for who in (bob, eve)] == [200, 404]
        for other in (bob, site):
            with pytest.raises(rota.Conflict, match=r"^job: name: another user or queue has"):
                serve(other, queue="lab")
        set_queue(site, "brief", max_time="1h")
        with pytest.raises(rota.InvalidInput, match="has a `max_time`"):
            serve(site, name="other", queue="brief")
        assert "may need a review" in ada.cli("scale", "app", 2, exits=2).stderr

        update = serve(ada)
        site.cli("reject", "app")
        finished(update, "failed")
        service.cancel()
        finished(service, "cancelled")
        serve(bob)
        ada.cli("rm", "app")  # Her own, and not his as well.
    finally:
        site.close()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"ports": []}, "add `ports: [http]`"),
        ({"ports": ["a", "b"]}, "say which in `service.port`"),
        ({"service": {"port": "wbe"}}, "did you mean 'web'"),
        ({"service": {"ready": "healthz"}}, "a path such as /healthz"),
        ({"name": "a/b"}, "part of a service's URL"),
        ({"ports": {"web": {"node_port": 30080}}}, "cannot share a `node_port`"),
        ({"retries": 2}, "cannot be used with `service`"),
        ({"env": {"M": "${{ service.model }}"}}, "unknown reference"),
    ],
)
def test_a_bad_service_is_refused(local, keys, words):
    with pytest.raises(rota.RotaError) as refusal:
        serve(local, **keys)
    assert words in str(refusal.value)


def test_a_bad_model_is_refused_with_its_file_and_line(local, tmp_path):
    waiting = local.submit("sleep 600")
    for model, error, words in (
        ("nothing-such", rota.NotFound, "no job"),
        (waiting.id, rota.Conflict, "job"),
    ):
        (tmp_path / "serve.yaml").write_text(f"command: serve\nports: [web]\nservice:\n  model: {model}\n")
        with pytest.raises(error, match=rf"^serve\.yaml:4: service\.model: {words} "):
            local.client.submit("serve.yaml")
