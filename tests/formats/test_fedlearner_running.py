"""Fedlearner workflows on a cluster, with the tests in place of the operators."""

import json
from contextlib import closing

import pytest

from tests.support.cluster import ClusterSite, apply, custom_kinds
from tests.support.fedlearner import app, job, value_in, variable, worker_of, workflow
from tests.support.people import call
from tests.support.servers import free_port
from tests.support.site import finished, printed, reaches, reaches_reason
from tests.support.sites import approve, bind, found, named, pair, part_at, refusals
from tests.support.waiting import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("fedlearner")]

GROUP = "fedlearner.rota.test"
KINDS = {kind: {"api_version": f"{GROUP}/v1alpha1"} for kind in ("FLApp", "FedApp", "SparkApplication")}
SPARK = f"""{{"apiVersion": "{GROUP}/v1alpha1", "kind": "SparkApplication", "spec": {{
    "mainApplicationFile": project.variables.root + "/" + self.name + ".py",
    "driver": {{"coreRequest": "1m", "memory": "1m"}}, "executor": {{"instances": 0}},}}}}"""


def condition(status):
    return {"conditions": [{"type": "succeeded", "status": status, "message": "a worker gave up"}]}


def steps_of(site, flow):
    return {each["name"]: site.client.job(each["id"]) for each in flow.info()["jobs"]}


def object_of(site, step, kind):
    (found,) = eventually(lambda: site.get(f"{kind}s.{GROUP}", step), f"the {kind} of {step}")
    return found


def patch(site, live, **changes):
    kind, name = f"{live['kind']}.{GROUP}", live["metadata"]["name"]
    site.kubectl("patch", kind, name, "--type=merge", "-p", json.dumps(changes))


def save(site, file):
    (path := site.folder / "template.json").write_text(json.dumps(file))
    return path


@pytest.fixture(scope="module")
def kinds():
    with custom_kinds(f"{GROUP}/v1alpha1", *KINDS):
        yield KINDS


def test_a_workflow_goes_through_its_states(kinds, own):
    own.set(kinds=kinds)
    joining = app('"${workflow.jobs.raw.name} ${self.variables.rows}"', "FLApp", GROUP, f'"{own.image}"')
    file = workflow(
        job("raw", SPARK),
        job("join", joining, "raw", variables=[variable("rows", "1")]),
        job(
            "train", app("workflow.jobs['raw'].name + self.variables.lr", group=GROUP), "join", is_manual=True
        ),
    )
    file["config"]["job_definitions"][2]["variables"] = [variable("lr", " 0.1")]
    assert "project.variables.root" in own.cli("run", save(own, file), exits=2).stderr
    call(own, "POST", "/projects/study", {})
    bind(own, "root", "/data")
    submitted = own.cli("run", "-d", save(own, file), "--project", "study", "--param", "rows=$(POD_IP) 7")
    flow = own.client.job(submitted.stdout.strip())
    raw, join, train = steps_of(own, flow).values()

    spark = object_of(own, raw, "sparkapplication")
    name = spark["metadata"]["name"]
    assert (name, spark["spec"]["mainApplicationFile"]) == (f"rota-{raw.id}-raw", f"/data/{name}.py")
    assert (flow.state, join.state, train.state) == ("running", "waiting", "paused")
    patch(own, spark, status={"applicationState": {"state": "COMPLETED"}})
    finished(raw)

    first = object_of(own, join, "flapp")
    pod = {"apiVersion": "v1", "kind": "Pod", **worker_of(first)}
    pod["metadata"]["name"] = "worker"
    apply(pod, namespace=own.namespace)
    printed(reaches(join, "running"), f"{name} $(POD_IP) 7")
    # The next attempt has the same name, and must not take what lingers of this one for its own.
    patch(own, first, metadata={"finalizers": ["rota.test/held"]})
    flow.pause()
    reaches(join, "paused")
    patch(own, first, status={"appState": "FLStateFailed"})
    flow.resume()
    reaches_reason(join, "still being deleted")
    patch(own, first, metadata={"finalizers": None})
    reaches_reason(join, "no operator has made pods")
    second = object_of(own, join, "flapp")
    assert second["metadata"]["name"] == first["metadata"]["name"]
    patch(own, second, status={"appState": "FLStateComplete"})
    assert (finished(join)["attempt"], train.state) == (2, "paused")

    train.resume()
    patch(own, object_of(own, train, "fedapp"), status=condition("False"))
    assert "a worker gave up" in finished(flow, "failed")["reason"]

    fork = flow.fork(params={"lr": " 0.2"}, reuse=["raw", "join"])
    (train := steps_of(own, fork)["train"]).resume()
    again = object_of(own, train, "fedapp")
    assert value_in(again) == f"{name} 0.2"
    patch(own, again, status=condition("True"))
    finished(fork)
    assert own.get(",".join(f"{kind}.{GROUP}" for kind in kinds)) == []


def test_two_parties_run_their_own_templates_in_step(kinds, tmp_path):
    def side(role, value, *more):
        def text(value):
            return app(value, group=GROUP, image=f"system.variables.repo + '@sha256:{'3' * 64}'")

        return workflow(
            job("raw", text("workflow.variables.role")),
            job("join", text("'j'"), "raw"),
            job("train", text(value), "join", *more, is_federated=True),
            *map(job, more),
            variables=[variable("role", role, "PRIVATE"), variable("lr", f"{role}'s")],
        )

    def publish(site, file):
        converted = site.cli("convert", save(site, file), "--project", "study").stdout
        (site.folder / "side.yaml").write_text(converted)
        site.cli("templates", "publish", "pair", "side.yaml")

    def end(site, step, status="True"):
        patch(site, live := object_of(site, step, "fedapp"), status=condition(status))
        return live

    with (
        closing(ClusterSite(tmp_path / "north", kinds=kinds)) as north,
        closing(ClusterSite(tmp_path / "south", kinds=kinds)) as south,
    ):
        pair(named(north, "north", f"127.0.0.1:{free_port()}"), named(south, "south"))
        found(north, south)
        for site in (north, south):
            bind(site, "repo", f"{site.name}.example.org/app")
        bind(south, "role", "x", "peer_writable")
        bind(south, "lr", "x", "peer_writable")
        theirs = "workflow.jobs.raw.name + ' ' + workflow.variables.lr"
        publish(south, side("Follower", theirs))
        eventually(lambda: "lr" in north.cli("project", "show", "study").stdout)
        ours = save(north, side("Leader", "workflow.variables.lr"))
        flow = north.client.job(north.cli("run", "-d", ours, "--project", "study").stdout.strip())
        raw, join, train = (approve(each, south, standing=True) for each in steps_of(north, flow).values())

        assert value_in(end(north, raw)) == "Leader"
        reaches_reason(raw, "done here")
        assert (join.state, north.get(f"fedapps.{GROUP}", join)) == ("waiting", [])
        assert value_in(end(south, raw)) == "Follower"
        assert end(north, join)["metadata"]["name"] == end(south, join)["metadata"]["name"]
        object_of(north, train, "fedapp")
        assert value_in(end(south, train, "False")) == f"rota-{raw.id}-raw Leader's"
        assert "south" in finished(flow, "failed")["reason"]
        assert "Leader" not in south.cli("show", raw.id, "--json").stdout.replace("Leader's", "")

        retried = steps_of(north, rerun := flow.rerun())["train"]
        assert [value_in(end(site, retried)) for site in (north, south)] == [
            "Leader's",
            f"rota-{raw.id}-raw Leader's",
        ]
        finished(rerun)
        changed = steps_of(north, flow.fork(params={"lr": "new"}, reuse=["raw", "join"]))["train"]
        reaches(part_at(south, changed), "review")

        publish(south, side("Follower", theirs, "extra"))
        again = flow.rerun()
        finished(part_at(south, steps_of(north, again)["train"]), "failed")
        assert "train needs extra, which does not run before it" in refusals(south)[0]
