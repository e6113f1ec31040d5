"""What runs at a site is what its reviewer saw, within its own rules."""

import time

import pytest

import rota
from rota.control.jobs import diffs
from tests.support.people import Person, call, set_queue
from tests.support.site import finished, output, printed, reaches
from tests.support.sites import Sites, agreed, approve, bind, part_at, refusals, seen_from, variables_of
from tests.support.waiting import eventually

SHOW = "import sys\nprint(sys.argv[1:])\n"
NASTY = "$(touch hacked); `id` 'x\" ${HOME}"


@pytest.fixture
def code(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").write_text(SHOW)
    return tmp_path / "code"


def open_to(site, peer, name, value, **bounds):
    bind(site, name, value, "peer_writable", **bounds)
    eventually(lambda: variables_of(peer, site).get(name) == value)


@pytest.mark.slow
def test_a_standing_approval_covers_writable_values_and_nothing_else(trio, code):
    north, east, _ = trio
    open_to(east, north, "lr", 0.1, min=0, max=1)
    open_to(east, north, "tag", "first")
    bind(east, "data", "/scans")
    keys = {"name": "tuned", "code": str(code), "sites": "east", "params": {"lr": 0.1, "epochs": 3}}
    command = "python train.py ${{ params.lr }} ${{ params.epochs }} ${{ site.tag }} ${{ site.data }}"
    first = north.submit(command, **keys)
    shown = east.cli("review", reaches(part_at(east, first), "review").id).stdout
    assert all(
        words in shown for words in ("+print(sys.argv[1:])", "site.data: /scans", "number from 0 to 1")
    )
    east.cli("approve", first.id, "--standing", "--note", "fine")
    finished(first)
    assert "approved: fine" in north.cli("show", first.id).stdout

    north.cli("project", "set", "study", f"tag={NASTY}", "--site", "east")
    eventually(lambda: variables_of(north, east)["tag"] == NASTY)
    finished(again := first.clone(params={"lr": 0.5}))
    assert output(part_at(east, again)) == f"{['0.5', '3', NASTY, '/scans']}\n"
    with pytest.raises(rota.InvalidInput, match="at east: lr: expected at most 1"):
        first.clone(params={"lr": 2})

    def changes(job):
        dossier = reaches(part_at(east, job), "review").review()
        assert dossier["since"] == again.id
        return [line for change in dossier["changes"] for line in change["lines"] if line[0] in "+-"]

    assert changes(first.clone(params={"epochs": 4})) == ["-params: {epochs: 3}", "+params: {epochs: 4}"]
    assert changes(first.clone(overrides={"image": "other"})) == ["+image: other"]
    # South lacks the job's variables and refuses it, so the job must be able to do without that site.
    wider = first.clone(overrides={"sites": "east, south", "min_sites": 1})
    eventually(lambda: seen_from(north, wider)["south"][1] == "unbound")
    assert "+      sites: [east, south]" in changes(wider)
    (code / "train.py").write_text(SHOW + "print('more')\n")
    assert changes(north.submit(command, **keys)) == ["+print('more')"]
    bind(east, "data", "/elsewhere")
    assert "+values here: {site.data: /elsewhere}" in changes(first.clone())
    bind(east, "data", "/scans")
    east.cli("project", "unapprove", "study", first.id)
    assert changes(first.clone()) == []


@pytest.mark.slow
def test_a_writable_value_that_chooses_the_program_is_part_of_the_approval(trio, code):
    north, east, _ = trio
    open_to(east, north, "script", "train.py")
    first = north.submit(
        "python ${{ params.script }}", code=str(code), sites="east", params={"script": "train.py"}
    )
    finished(approve(first, east, standing=True))
    finished(first.clone())
    assert (
        reaches(part_at(east, first.clone(params={"script": "/bin/other"})), "review").review()["free"] == {}
    )


@pytest.mark.slow
def test_a_standing_approval_does_not_cover_other_inputs(trio):
    north, east, _ = trio

    def submit(prepare):
        jobs = {
            "prepare": {"command": prepare},
            "send": {"needs": "prepare", "command": "ls $ROTA_INPUT_DIR"},
        }
        return [north.client.job(each["id"]) for each in north.submit(sites="east", jobs=jobs).info()["jobs"]]

    for job in submit("echo anonymise"):
        approve(job, east, standing=True)
    reaches(part_at(east, submit("echo copy it all")[1]), "review")
    finished(submit("echo anonymise")[1])


@pytest.mark.slow
def test_a_writable_value_does_not_choose_the_program_by_way_of_earlier_jobs(trio):
    north, east, _ = trio
    open_to(east, north, "tool", "true")
    jobs = {
        "pick": {"command": "echo ::value tool=${{ params.tool }}"},
        "pass": {"needs": "pick", "command": "echo ::value tool=${{ jobs.pick.values.tool }}"},
        "use": {"needs": "pass", "command": "${{ jobs.pass.values.tool }}"},
    }

    def submit(tool):
        flow = north.submit(sites="east", params={"tool": tool}, jobs=jobs)
        return [north.client.job(each["id"]) for each in flow.info()["jobs"]]

    for job in submit("true"):
        approve(job, east, standing=True)
    verdicts = {
        tool: [part_at(east, job).info()["approval"]["verdict"] for job in submit(tool)]
        for tool in ("true", "id")
    }
    assert verdicts == {"true": ["approved"] * 3, "id": ["approved", "approved", "pending"]}


def test_a_review_shows_scripts_by_line_and_names_what_it_cannot_show(trio, code):
    north, east, _ = trio
    (code / "train.pyc").write_bytes(b"\0")
    job = north.submit("echo one\necho two\n", code=str(code), sites="east", site_timeout="1h")
    shown = east.cli("review", reaches(part_at(east, job), "review").id)
    assert all(words in shown.stdout for words in ("command: |\n", " echo two\n", "site_timeout: 3600"))
    assert "covers 1 file too large or too binary to show: 'train.pyc'" in shown.stderr


def test_comparing_versions_keeps_to_its_time():
    old, new = ("".join(f"{n % 60}\n{side}{n}\n" for n in range(2500)) for side in "ab")
    lines = diffs.between(old, new, time.monotonic() + 0.1)
    assert "".join(f"{line[1:]}\n" for line in lines if line[0] in " +") == new


def test_a_site_supplies_its_own_side_from_a_template(trio, code, tmp_path):
    north, east, _ = trio
    open_to(east, north, "depth", 2, min=1, max=9)
    side = "code: code\nparams: {depth: 1, own: 7}\n"
    side += "command: python train.py ${{ params.depth }} ${{ params.own }}\n"
    roles = {"follower": {"sites": "east", "template": "follower"}}
    for text, words in ((side, "does not say `project: study`"), (f"project: study\n{side}", None)):
        (tmp_path / "side.yaml").write_text(text)
        east.cli("templates", "publish", "follower", tmp_path / "side.yaml")
        job = north.submit(roles=roles, params={"depth": 5, "own": 0})
        if words:
            here, there = agreed(job, [north, east], "failed")
            assert (words in there["reason"], "no matching template" in here["reason"]) == (True, True)
    finished(approve(job, east))
    assert output(part_at(east, job), task="follower-0") == "['5', '7']\n"


@pytest.mark.parametrize(
    ("keys", "code", "words"),
    [
        ({"resources": {"gpu": 64}}, "against_rules", "can never run"),
        ({"env": {"A": "${{ site.unset }}"}}, "unbound", "unknown reference 'site.unset'"),
        ({"secrets": ["THEIRS"]}, "unbound", "rota secret set THEIRS --project study"),
    ],
)
def test_what_a_site_cannot_run_it_refuses_with_only_a_code(trio, keys, code, words):
    north, east, _ = trio
    east.client.set_secret("THEIRS", "the owner's, not the project's")
    here, there = agreed(north.submit("true", sites="east", **keys), [north, east], "failed")
    assert (here["sites"][1]["code"], words in here["reason"], words in there["reason"]) == (
        code,
        False,
        True,
    )
    assert words in refusals(east)[0]


@pytest.mark.slow
def test_members_reviewers_and_quotas_at_each_site(tmp_path):
    north, east = sites = Sites(tmp_path, "north", "east", local={"cpu": 16, "trusted_users": True})
    try:
        set_queue(north, "lab", review="always")
        set_queue(east, "lab", ceiling={"cpu": 2})
        ada, bob = (Person(north, name, lab="member") for name in ("ada", "bob"))
        cyd, dee, eve = (
            Person(east, n, lab=r) for n, r in (("cyd", "reviewer"), ("dee", "member"), ("eve", "member"))
        )
        north.cli("project", "edit", "study", "--queue", "lab", "--member", "Ada")
        east.cli("project", "edit", "study", "--queue", "lab", "--member", "dee")
        with pytest.raises(rota.Forbidden, match="a member of the project study"):
            bob.submit("true", sites="all")
        assert (bob.json("project", "ls"), ada.json("project", "ls")[0]["queue"]) == ([], "lab")

        job = ada.submit("echo up; sleep 600", sites="all")
        assert (job.state, call(north, "GET", "/site/record?action=sent")["entries"][0]["subject"][:5]) == (
            "review",
            "membe",
        )
        north.client.job(job.id).approve()
        reaches(part_at(east, job), "review")
        dee.cli("approve", job.id, exits=2)
        cyd.client.job(job.id).approve()
        printed(dee.client.job(job.id), "up")
        eve.cli("cancel", job.id, exits=2)
        dee.cli("cancel", job.id)
        agreed(job, sites, "cancelled")

        north.client.job((large := ada.submit("true", sites="east", resources={"cpu": 3})).id).approve()
        assert "quotas or rules" in finished(large, "failed")["reason"]
    finally:
        sites.close()
