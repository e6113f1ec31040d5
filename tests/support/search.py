"""The search example, run through a kill of the server."""

from rota.spec.sweeps import Sweep
from tests.support import needs
from tests.support.flows import federation_of
from tests.support.site import REPOSITORY, finished
from tests.support.waiting import eventually


def check_the_search_example(site):
    needs.module("optuna")
    from rota.control.leader.controllers.search import Search

    flow = site.client.submit(REPOSITORY / "examples/search/job.yaml")
    parts = federation_of(site, flow)
    eventually(lambda: len(parts["train"].info()["jobs"]) >= 6 or flow.exit_code, "some trials", patience=300)
    site.kill_server()
    finished(flow.wait(600))
    trials, plan = (
        parts["train"].info()["jobs"],
        Sweep.model_validate(parts["train"].record()["spec"]["sweep"]),
    )
    planned = {f"train-{number}": Search(plan).ask(number)["lr"] for number in range(plan.trials)}
    assert sorted((trial["name"], trial["params"]["lr"]) for trial in trials) == sorted(planned.items())
    for trial in trials:
        # A kill just before a pod is made costs its trial an attempt, which never starts.
        *earlier, _ = site.client.job(trial["id"]).info()["tasks"]
        assert all("never made" in task["reason"] and not task["started_at"] for task in earlier), earlier
    assert any("stopped early" in trial["reason"] for trial in trials)
    assert parts["evaluate"].info()["values"]["test_accuracy"] > 0.95
