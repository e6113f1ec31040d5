"""Any jobs can be compared, and a comparison shows nobody more than each job does."""

import json
import subprocess

import pytest

import rota
from tests.support.people import Person, set_queue
from tests.support.site import finished

pytestmark = pytest.mark.slow

KEY = "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n"


def texts(comparison, section):
    return {row["name"]: row["texts"] for row in comparison[section]}


def labels(jobs):
    return [each["label"] for each in jobs[0].diff(*jobs[1:])["jobs"]]


def folder(path, files):
    path.mkdir(exist_ok=True)
    for name, text in files.items():
        (path / name).write_text(text)
    return str(path)


def test_what_differs_is_found_in_every_part_of_a_job(local, tmp_path):
    script = 'echo ::metric step=1 acc=$2; echo ::value best=$2\n[ "$2" = 0.99991 ]\n'
    code = folder(tmp_path / "code", {"train.sh": script, "model": "\0a", "same": "", "old": "gone\n"})
    git = ["git", "-C", code, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for step in ("init -qb main", "add .", "commit -qm first"):
        subprocess.run([*git, *step.split()], check=True)
    params = {"seed": 2**63 + 1, "text": "1", "null": None, "one": 1}
    first = local.run("sh train.sh --lr 0.99991 --amp", code=code, params=params, env={"A": "x", "B": "y"})
    (tmp_path / "code/old").unlink()
    folder(tmp_path / "code", {"train.sh": f"# new\n{script}", "model": "\0b"})
    keys = {
        "env": {"A": "z", "B": "y"},
        "resources": {"cpu": 2, "memory": "1Gi"},
        "setup": "true",
        "retries": 0,
    }
    params = {"seed": 2**63, "text": 1, "one": 1.0}
    second = local.run(
        "sh train.sh --lr 0.99992 --amp", "failed", code=code, params=params, timeout="2h", **keys
    )

    found = first.diff(second)
    assert texts(found, "params") == {
        "seed": [str(2**63 + 1), str(2**63)],
        "text": ['"1"', "1"],
        "null": ["null", None],
        "lr": ["0.99991", "0.99992"],
    }
    environment = texts(found, "environment")
    clean, edited = environment.pop("git commit")
    assert edited == f"{clean}, with edits"
    assert environment == {
        "setup": [None, "true"],
        "resources.cpu": ["1", "2"],
        "resources.memory": [None, "1 GiB"],
        "code": ["version 1", "version 2"],
    }
    assert (texts(found, "variables"), texts(found, "settings")) == (
        {"A": ["x", "z"]},
        {"timeout": [None, "2h"]},
    )
    assert texts(found, "results")["state"] == ["succeeded", "failed"]
    assert texts(found, "results")["values.best"] == texts(found, "metrics")["acc"] == ["0.99991", "0.99992"]
    model, train, old = found["code"][0]["changes"]
    assert (model["lines"][0][:10], train["lines"][1], old["kind"]) == ("(not shown", "+# new", "removed")
    assert texts(first.diff(second.id, same=True), "variables")["B"] == ["y", "y"]
    assert local.json("diff", first.id, second.id) == found
    shown = local.cli("diff", first.id, second.id).stdout
    assert ("  +# new" in shown, "Nothing" in shown) == (True, False)
    assert "+# new" not in local.cli("diff", first.id, second.id, "--name-only").stdout
    assert "Nothing differs." in local.cli("diff", first.id, first.id).stdout
    assert "at least two" in local.cli("diff", first.id, exits=2).stderr


def test_jobs_of_one_name_are_labelled_by_what_differs(local):
    def submitted(*specs):
        return local.client.submit_many({"name": "t", "command": "true", **each} for each in specs)

    grid = [{"command": f"true --lr {lr} --seed {seed} --x 1"} for lr in (1, 2) for seed in (3, 4)]
    assert labels(submitted(*grid)) == [f"t lr={lr} seed={seed}" for lr in (1, 2) for seed in (3, 4)]
    assert labels(submitted({"command": "true a.csv"}, {"command": "true b.csv"})) == ["t a.csv", "t b.csv"]
    models = [{"env": {"M": f"meta-llama/Meta-Llama-3.1-{size}-Instruct"}} for size in ("8B", "70B")]
    assert labels(submitted(*models)) == ["t M=…8B-Instruct", "t M=…70B-Instruct"]
    twins = submitted({}, {})
    assert labels(twins) == [f"t ({job.id})" for job in twins]
    result = local.cli("diff", *(job.id for job in twins))
    assert ("Nothing differs" in result.stdout, "no stored code" in result.stderr) == (True, True)
    with pytest.raises(rota.InvalidInput, match="at most 50"):
        twins[0].diff(*twins * 25)


def test_a_sweep_stands_for_its_best_trial_and_any_other_kind_for_itself(local):
    plan = {"params": {"x": [2, 1]}, "metric": {"name": "loss", "goal": "min"}}
    sweep = local.run("echo '::metric step=1' loss=${{ params.x }}", sweep=plan, code=".")
    flow = local.run(jobs={"only": {"command": "true"}})
    roles = local.run(roles={"a": {"command": "echo '::metric loss=nan'"}, "b": {"command": "true --x 3"}})
    found = sweep.diff(flow, roles)
    assert (found["jobs"][0]["id"], found["jobs"][0]["best_of"]) == (sweep.info()["best"]["id"], sweep.id)
    assert texts(found, "params") == {"x": ["1", None, None], "b.x": [None, None, "3"]}
    assert texts(found, "metrics") == {"loss": ["1", None, "NaN"]}
    assert "is a workflow" in found["notes"][0]
    assert "no points" in local.cli("metrics", sweep.id, flow.id, roles.id).stdout


def test_curves_are_drawn_and_exported_together(local):
    script = 'f() { for v in $3; do echo "::metric loss=$v"; done; }; f --lr '
    jobs = [local.submit(script + each, name="t") for each in ('1 "4 2 nan 2"', '2 "3 1e35 3 3"')]
    ids = [finished(job)["id"] for job in jobs]
    drawn = local.cli("metrics", *ids).stdout
    assert f"  A {ids[0]}  t lr=1  4 points, last 2\n  B {ids[1]}  t lr=2  4 points, last 3\n" in drawn
    assert ("4 │" in drawn, "outliers to 1e+35 are at the edge" in drawn) == (True, True)
    assert "smoothed by 0.6" in local.cli("metrics", *ids, "--smooth").stdout
    header, row, *_ = local.cli("metrics", *ids, "--csv").stdout.splitlines()
    assert (header, row.split(",")[:3]) == (
        "job,label,name,task,attempt,step,value",
        [ids[0], "t lr=1", "loss"],
    )
    first, second = local.json("metrics", *ids, "--smooth", 0.5)
    assert (first["job"], second["label"]) == (ids[0], "t lr=2")
    assert first["values"] == [4, pytest.approx(8 / 3), "NaN", pytest.approx(16 / 7)]
    assert jobs[0].metrics(smoothing=0.5)[0]["values"][-1] == first["values"][-1]
    with pytest.raises(rota.InvalidInput, match="less than 1"):
        jobs[0].metrics(smoothing=1)


def test_secrets_are_never_shown_and_only_their_owner_learns_that_they_differ(team, tmp_path, monkeypatch):
    def run(person, secret):
        files = {".env": f"TOKEN={secret}\n", "copy": f"TOKEN={secret}\n", "deploy": KEY.format(secret * 9)}
        code = folder(tmp_path / "code", files | {"train.py": "pass\n"})
        (tmp_path / "given.env").write_text(f"FROM_FILE={secret}\n")
        shell = {
            "SEED": str(len(secret)),
            "HF_TOKEN": secret,
            "DB": f"postgres://me:{secret}@db",
            "COPY": secret,
        }
        for name, value in shell.items():
            monkeypatch.setenv(name, value)
        person.client.set_secret("STORED", secret)
        return person.run(
            "true", name="t", code=code, env_file=str(tmp_path / "given.env"), secrets=["STORED"]
        )

    def seen_by(person, *jobs):
        """Returns all that a comparison says, but for what names the jobs or times them."""
        found = person.client.job(jobs[0].id).diff(*jobs[1:], same=True)
        assert "MARK" not in json.dumps(found)
        return found | {"jobs": None, "results": None}

    one, same, other = (run(team, each) for each in ("MARK1one", "MARK1one", "MARK2other"))
    for each in (one, same, other):
        assert "MARK" not in team.cli("diff", one.id, each.id, "--all").stdout
    hidden = ["(hidden value 1)", "(hidden value 2)"]
    assert texts(one.diff(other), "variables") == {
        **dict.fromkeys(["COPY", "DB", "FROM_FILE", "HF_TOKEN"], hidden),
        "SEED": ["8", "10"],
    }
    assert [each["path"] for each in seen_by(team, one, other)["code"][0]["changes"]] == [
        ".env",
        "copy",
        "deploy",
    ]

    bob, admin = Person(team, "bob", default="member"), Person(team, "ada", {"is_admin": True})
    for person in (bob, admin):
        assert seen_by(person, one, same) == seen_by(person, one, other)
    # Bob's own job holds a right guess at the secrets of one job, and a wrong one at those of the other.
    guess = run(bob, "MARK1one")
    assert seen_by(bob, guess, one) == seen_by(bob, guess, other)

    set_queue(team, "closed")
    unseen = team.run("true", queue="closed")
    with pytest.raises(rota.NotFound, match="no job has the id"):
        guess.diff(unseen)


def test_line_diffs_are_bounded(local, tmp_path):
    first = local.submit("true", code=folder(tmp_path / "code", {"z.py": "a\n"}))
    files = {f"{at}.txt": "x" for at in range(510)} | {"z.py": "b\n"}
    second = local.submit("true", code=folder(tmp_path / "code", files))
    (code,) = first.diff(second)["code"]
    assert (code["changes"][0]["path"], len(code["changes"]), code["omitted"]) == ("z.py", 500, 11)
