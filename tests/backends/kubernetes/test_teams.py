"""What sharing needs of a cluster: images named by digest, and nodes that can be quarantined."""

import pytest

import rota
from rota.backends.kubernetes.render.images import pin_images
from tests.support.cluster import control
from tests.support.jobs import job_of
from tests.support.people import Person, set_queue
from tests.support.site import finished, output, reaches
from tests.support.waiting import eventually

ONE, OTHER = (f"@sha256:{digit * 64}" for digit in "12")
PYTHON = "docker.io/library/python"


@pytest.mark.parametrize(
    ("image", "on_nodes", "expected"),
    [
        ("python", [[[f"{PYTHON}:latest", PYTHON + ONE]], []], PYTHON + ONE),
        (
            "host:5000/a:1",
            [[["host:5000/a:1", "host:5000/a" + ONE], ["host:5000/a:2", "host:5000/a" + OTHER]]],
            "host:5000/a" + ONE,
        ),
        ("any" + OTHER, [], "any" + OTHER),
        ("python:3", [[[f"{PYTHON}:latest", PYTHON + ONE]]], "no node knows one"),
        ("python", [[[f"{PYTHON}:latest", PYTHON + digest]] for digest in (ONE, OTHER)], "do not agree"),
    ],
)
def test_a_tag_stands_for_the_digest_that_the_nodes_have(image, on_nodes, expected):
    spec = job_of({"command": "true", "image": image}).spec
    if "@" in expected:
        assert pin_images(spec, None, on_nodes).image == expected
    else:
        with pytest.raises(rota.InvalidInput, match=expected):
            pin_images(spec, None, on_nodes)


@pytest.mark.cluster
def test_an_approved_job_runs_the_image_of_that_digest(own, tmp_path):
    (tmp_path / "layer").mkdir()
    (tmp_path / "layer/edition").write_text("reviewed\n")
    control("image", image := f"dev.local/reviewed{ONE}", tmp_path / "layer")
    set_queue(own, "lab", review="always")
    alice = Person(own, "alice", lab="member")
    with pytest.raises(rota.InvalidInput, match="NAME@sha256:DIGEST"):
        alice.submit("true", image="dev.local/unknown:1")
    job = alice.submit("cat /edition", image=image)
    assert (job.state, own.get("pods")) == ("review", [])
    own.cli("approve", job.id)
    finished(job)
    assert output(job) == "reviewed\n"

    (tmp_path / "layer/run").write_text("echo 'echo rewritten' >run; echo 7 >$ROTA_CHECKPOINT_DIR/step")
    source = own.run("sh run", code=str(tmp_path / "layer"), image=image)
    clone = source.clone(resume=True, overrides={"queue": "lab"})
    shown = {each["path"]: each["lines"][-1] for each in clone.review()["changes"]}
    assert (shown["resumed/run"], shown["checkpoints/step"]) == ("+echo rewritten", "+7")


@pytest.mark.cluster
def test_a_node_that_keeps_losing_unrelated_jobs_is_quarantined(own):
    bad, good = (node["name"] for node in own.client.nodes()[:2])
    own.cli("nodes", "drain", good)
    for name in ("one", "two", "three"):
        job = reaches(own.submit("[ $ROTA_ATTEMPT = 2 ] || sleep 600", name=name, grace=0), "running")
        own.kubectl("delete", "pod", job.info()["tasks"][0]["pod"], "--now", "--wait=false")
        if name != "three":
            finished(job)
    eventually(lambda: "quarantined" in own.client.nodes()[0]["note"])
    assert f"node {bad}: quarantined" in own.cli("doctor").stdout
    own.cli("nodes", "undrain", good)
    assert finished(job)["tasks"][-1]["node"] == good
    own.cli("nodes", "undrain", bad)
    assert own.client.nodes()[0]["note"] == ""
