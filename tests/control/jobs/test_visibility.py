"""No answer about one job tells of another that the caller may not see."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.files import with_code
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.site import finished, reaches, reaches_reason

pytestmark = pytest.mark.slow


def test_a_review_compares_only_with_what_its_own_queue_approved(team, tmp_path):
    for queue in ("secret", "open"):
        set_queue(team, queue, review="always")
    alice, rita = Person(team, "alice", secret="member", open="member"), Person(team, "rita", open="reviewer")

    def submit(queue, files, **keys):
        with_code(tmp_path, files)
        return team.client.job(alice.submit("true", code="code", name="train", queue=queue, **keys).id)

    def seen(job):
        dossier = rita.client.job(job.id).review()
        assert "classified" not in json.dumps(dossier)
        return dossier["since"], {each["path"]: each["kind"] for each in dossier["changes"]}

    submit("secret", {"a.py": "classified", "b.py": "unreviewed"}, env={"DATA": "classified"}).approve()
    first = submit("open", {"a.py": "plain"})
    assert seen(first) == (None, {"a.py": "added", "b.py": "added"})
    first.approve()
    (removed := submit("open", {"a.py": "classified"})).approve()
    removed.remove(force=True)
    submit("secret", {"a.py": "classified"}).approve()
    assert seen(submit("open", {"a.py": "plainer"})) == (first.id, {"a.py": "changed"})

    # A copy of a private file was approved unread, so it is new once it can be read.
    script = "import os  # and whatever else it does"
    (unread := submit("open", {"c.py": script, "run.env": script})).approve()
    (tmp_path / "code/run.env").unlink()
    assert seen(submit("open", {})) == (unread.id, {"c.py": "added", "run.env": "removed"})

    steps = {"a": {"command": "true"}, "b": {"command": "sh ${{ jobs.a.outputs }}/run", "needs": ["a"]}}
    last = alice.submit(queue="open", jobs=steps).info()["jobs"][-1]["id"]
    assert "does not cover what 'a' will hand on" in rita.client.job(last).review()["warnings"][0]


def test_no_route_tells_of_the_jobs_of_another_queue(team):
    for queue in ("secret", "open"):
        set_queue(team, queue)
    alice, bob = Person(team, "alice", secret="member", open="member"), Person(team, "bob", open="member")
    in_secret = {"queue": "secret", "labels": {"classified": "classified"}, "grace": 0}
    steps = {
        "fails": {"command": "echo 'ValueError: classified' >&2; exit 73"} | in_secret,
        "reports": {"command": "echo '::value classified=1' | tee $ROTA_OUTPUT_DIR/f"} | in_secret,
        "runs": {"command": "sleep 600", "resources": {"gpu": 2}, "timeout": "1h"} | in_secret,
        "skipped": {"command": "true", "needs": ["fails"]},
        "also-skipped": {"command": "true", "needs": ["skipped"]},
        "lacks": {"command": ["echo", "${{ jobs.reports.values.loss }}"], "needs": ["reports"]},
        "waits": {"command": "true", "needs": ["runs"]},
    }
    workflow = alice.submit(name="classified", queue="open", jobs=steps)
    parts = {each["name"]: alice.client.job(each["id"]) for each in workflow.info()["jobs"]}
    finished(parts["also-skipped"], "skipped")
    finished(parts["lacks"], "failed")
    assert parts["reports"].info()["values"] == {"classified": 1}
    reaches(parts["runs"], "running")
    large = alice.submit("true", name="classified", resources={"gpu": 4}, **in_secret)
    reaches_reason(alice.submit("true", resources={"gpu": 1}, **in_secret), f"behind job {large.id}")
    reaches_reason(bob.submit("true", resources={"gpu": 1}), "the free room is kept")

    hidden = [workflow.id, large.id, *(parts[name].id for name in ("fails", "reports", "runs"))]
    call(team, "POST", "/projects/study", {"queue": "secret", "add_members": ["bob"]})
    with closing(sqlite3.connect(team.home.database)) as database, database:
        losses = json.dumps([(time.time(), id, id) for id in hidden[1:]])
        database.execute("INSERT INTO node_status (name, losses) VALUES ('local', ?)", [losses])
        approval = "('study', 'digest', ?, 'classified', 'rita', 0)"
        database.execute(f"INSERT INTO standing_approvals VALUES {approval}", [large.id])
    assert large.id in call(team, "GET", "/nodes")[0]["note"]
    assert call(team, "GET", "/projects/study")["approvals"][0]["job"] == large.id

    visible = [each["id"] for each in bob.client.jobs(within="*")["jobs"]]
    assert len(visible) == 5
    routes = [
        path for path, ways in request(team, "GET", "/openapi.json")[1]["paths"].items() if "get" in ways
    ]
    paths = {
        path.replace("{job}", id).replace("{project}", "study").replace("{area}", "outputs")
        for path in routes
        for id in visible
    }
    paths |= {f"/api/v1/jobs?within={within}" for within in ("*", workflow.id)}
    paths |= {f"/api/v1/jobs?within=*&{key}" for key in ("search=classif", "label=classified", "owner=alice")}
    leaks = set()
    for path in paths:
        told = json.dumps(request(bob, "GET", path)[1])
        # A job has its workflow's id, which opens nothing.
        for word in ("classified", "code 73", *hidden[1:]):
            if word in told:
                leaks.add((path, word, told[max(told.index(word) - 80, 0) :][:160]))
    assert sorted(leaks) == []


def test_prometheus_counts_only_what_its_user_may_see(team):
    for queue in ("secret", "open"):
        set_queue(team, queue)
    set_queue(team, "gated", review="always")
    bob = Person(team, "bob", open="viewer")
    for queue in ("secret", "open"):
        team.run("true", queue=queue)
    team.submit("true", queue="gated")
    assert call(bob, "GET", "/counts") == {"succeeded": 1}
    for who, ended in ((bob, 1), (team, 2)):
        lines = set(request(who, "GET", "/metrics")[1].splitlines())
        assert {f'rota_jobs{{state="succeeded"}} {ended}.0', 'rota_jobs{state="review"} 1.0'} <= lines
