"""Every page, and the main actions, with the keyboard alone."""

import re

import pytest
from playwright.sync_api import expect

from tests.conftest import MACHINE
from tests.support.keyboard import Keyboard
from tests.support.people import Person, call, set_queue
from tests.support.servers import free_port
from tests.support.services import serve, settles
from tests.support.site import Site, finished, output, printed, reaches
from tests.support.sites import bind, named

pytestmark = pytest.mark.slow

TRAIN = "for n in 1 2 3; do echo ::metric step=$n loss=0.$n; done; echo trained"
LONG = "segment-chest-scans-with-a-wider-encoder-and-a-longer-schedule"


@pytest.fixture(scope="module")
def _own(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), {"local": MACHINE | {"trusted_users": True}, "owner": "ada"})
    yield named(site, "north", f"127.0.0.1:{free_port()}")
    site.close()


@pytest.fixture
def site(_own):
    """Not the one that all share, whose long lists would take long to go through."""
    yield _own
    _own.drain()


@pytest.fixture
def keys(console):
    return Keyboard(console)


def test_jobs_are_found_selected_compared_and_cancelled(site, console, keys):
    page, gate = console.page, site.gate()
    jobs = [site.submit(f"{TRAIN}; {gate.wait}", name=name) for name in ("spared", "run-a", "run-b")]
    for job in jobs:
        printed(job, "trained")
    keys.follow("Jobs")
    keys.walk(console.link("run-b"))
    keys.press("/")
    keys.type("run-")
    expect(console.link("spared")).to_have_count(0)

    def select_both():
        keys.use(page.get_by_label("Select run-b"), "Space")
        keys.press("ArrowDown")
        keys.press("Space")
        expect(page.get_by_text("2 selected")).to_be_visible()
        keys.press("Enter")
        expect(console.link("Compare")).to_be_focused()

    select_both()
    keys.press("Enter")
    keys.walk(page.get_by_role("img", name="Chart of loss"))
    keys.follow("Jobs")
    select_both()
    keys.use("Cancel")
    keys.walk(page.get_by_role("dialog"))
    keys.press("Escape")
    expect(console.button("Cancel")).to_be_focused()
    keys.press("Enter")
    keys.send("Cancel them")
    for job in jobs[1:]:
        finished(job, "cancelled")
    assert jobs[0].state == "running"


def test_a_jobs_tabs_and_actions(site, console, keys, tmp_path):
    (tmp_path / "train.sh").write_text(
        f"mkdir $ROTA_OUTPUT_DIR/best; echo weights > $ROTA_OUTPUT_DIR/best/model.txt; {TRAIN}; sleep 600"
    )
    params = {"prompt": "line one\nline two"}
    job = site.submit("sh train.sh", name=LONG, code=str(tmp_path), params=params, timeout="1h", grace=0)
    printed(job, "trained")
    page = console.page
    keys.follow(LONG)
    keys.walk(page.get_by_role("img", name="Chart of loss"))
    assert page.get_by_role("link", name="line one").inner_text() == params["prompt"]
    keys.reach(console.button("Copy the id"))
    expect(page.locator(".hint:popover-open")).to_have_attribute("data-text", "Copy the id")
    console.look("keyboard-job")

    for tab, landmark in {
        "Logs": page.get_by_text("trained"),
        "Metrics": page.get_by_role("img", name="Chart of loss"),
        "Code": console.button("train.sh"),
        "Spec": page.locator(".editor"),
        "Outputs": console.button("best"),
    }.items():
        keys.follow(tab)
        expect(console.link(tab)).to_be_focused()
        keys.walk(landmark)
    keys.use("best")
    keys.use("model.txt")
    keys.walk(page.get_by_text("weights"))

    keys.follow("Terminal")
    keys.walk(console.button("Open a shell"))
    keys.use("Open a shell")
    expect(page.get_by_text("Shift+Tab leaves the terminal")).to_be_visible()
    keys.type("echo $((6 * 7))th\n")
    expect(page.locator(".shell-screen")).to_contain_text("42th")
    keys.press("Shift+Tab")
    expect(console.button("New shell")).to_be_focused()

    keys.follow("Overview")
    keys.use("Pause")
    expect(console.button("Resume")).to_be_visible()
    keys.keeps_its_place()
    keys.use("Resume")
    expect(console.button("Pause")).to_be_focused()
    keys.use("Clone")
    keys.walk(page.get_by_role("dialog").get_by_label("prompt"))
    keys.send("Submit", name="again")
    expect(page.get_by_role("heading", name="again")).to_be_visible()
    keys.keeps_its_place()


def test_a_sweep_a_workflow_and_a_service(site, console, keys, tmp_path):
    page = console.page
    (tmp_path / "train.sh").write_text(TRAIN)
    plan = {"params": {"lr": [0.1, 0.2]}, "metric": {"name": "loss", "goal": "min"}}
    sweep = site.submit("sh train.sh ${{ params.lr }}", name="tune", sweep=plan, code=str(tmp_path))
    flow = site.submit(
        name="flow", jobs={"one": {"command": "true"}, "two": {"command": "true", "needs": ["one"]}}
    )
    service = serve(site)
    finished(sweep)
    finished(flow)
    for section, name, landmark in [("Sweeps", "tune", "figcaption"), ("Workflows", "flow", ".graph a")]:
        keys.follow(section)
        keys.walk(page.get_by_role("heading", name=section))
        keys.follow(name)
        keys.walk(page.locator(landmark))
        keys.follow("Details")
        keys.walk(page.get_by_role("heading", name="Timeline"))

    settles(service, 1)
    keys.follow("Jobs")
    keys.follow("app")
    keys.walk(page.get_by_text("1 of 1 ready"))
    keys.use("Scale")
    keys.send("Scale", replicas="2")
    expect(console.button("Scale")).to_be_focused()
    settles(service, 2)
    for tab in page.get_by_role("navigation", name="Parts of the job").get_by_role("link").all()[1:]:
        keys.use(tab)
        keys.walk(tab.and_(page.locator("[aria-current]")))


def test_a_job_is_submitted_from_a_file_and_from_a_template(site, console, keys, tmp_path):
    page = console.page

    def submit(name):
        keys.use("Submit")
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
        keys.keeps_its_place()
        finished(job := site.client.job(name))
        return output(job)

    (tmp_path / "job.yaml").write_text("name: from-file\ncommand: echo read")
    keys.follow("New job")
    keys.walk(page.get_by_text("The file is valid"))
    with page.expect_file_chooser() as chooser:
        keys.use("Open a file")
    chooser.value.set_files(tmp_path / "job.yaml")
    editor = page.get_by_role("textbox", name="Job file")
    expect(editor).to_contain_text("from-file")
    keys.use(editor, "ControlOrMeta+End")
    keys.type(" 42")
    console.look("keyboard-editor")
    assert submit("from-file") == "read 42\n"

    spec = {"name": "greet", "command": "echo ${{ params.whom }}", "params": {"whom": "world"}}
    call(site, "POST", "/templates/greet", {"spec": spec})
    keys.follow("New job")
    keys.follow("Template")
    keys.walk(page.get_by_label("whom"))
    keys.write(page.get_by_label("whom"), "keys")
    assert submit("greet") == "keys\n"


def test_a_reviewer_signs_in_and_approves(site, new_console, tmp_path):
    set_queue(site, "clinical", review="always")
    Person(site, "rita", {"password": "a long password"}, clinical="reviewer")
    (tmp_path / "train.sh").write_text(TRAIN)
    job = Person(site, "carol", clinical="member").submit("sh train.sh", name="risk", code=str(tmp_path))
    reaches(job, "review")
    console = new_console(site)
    page, keys = console.open("/reviews"), Keyboard(console)
    keys.walk(console.button("Sign in"))
    keys.write(page.get_by_label("User"), "rita")
    keys.write(page.get_by_label("Password"), "a long password\n")
    keys.walk(console.link("risk"))
    keys.follow("risk")
    keys.walk(page.locator(".diff"))
    keys.use("Approve")
    keys.send("Approve", note="fine")
    assert finished(job)["approval"]["note"] == "fine"
    # A live update may be on its way as the sign-in ends.
    console.expect_errors("status of 401")
    keys.use("Sign out")
    expect(page.get_by_label("User")).to_be_focused()


def test_the_cluster_projects_and_settings(site, console, keys):
    page = console.page
    call(site, "POST", "/projects/study", {})
    bind(site, "data", "/srv/scans", project="study")
    for name in ("FIRST", "SECOND"):
        call(site, "PUT", f"/secrets/{name}", {"value": "a long secret"})
    site.run(TRAIN, name="joint", project="study", sites="all")
    keys.follow("joint")
    keys.follow("Sites")
    keys.walk(page.get_by_role("heading", name="Metrics by site"))
    keys.follow("Cluster")
    keys.walk(console.button("Drain"))
    keys.follow("Projects")
    keys.walk(console.link("study"))
    keys.follow("study")
    keys.walk(console.button("Change data"))
    keys.follow("Settings")
    keys.walk(console.button("New token"))
    for tab in ("Users", "Volumes", "Audit log", "Server", "Queues"):
        keys.follow(tab)
        keys.walk(page.locator("[aria-current=page]", has_text=tab))
    keys.use("New queue")
    keys.walk(page.get_by_role("dialog"))
    keys.send("Save", name="vision")
    expect(page.get_by_role("heading", name="vision")).to_be_visible()

    keys.follow("Secrets")
    keys.walk(console.button("Delete FIRST"))
    keys.use("Delete FIRST")
    keys.send("Delete")
    expect(console.button("Replace SECOND")).to_be_focused()

    keys.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    call(site, "DELETE", "/secrets/SECOND")
    closed = page.get_by_text(re.compile("Replace SECOND.* was closed"))
    expect(closed).to_be_visible()
    keys.keeps_its_place()
    keys.use("Dismiss")
    expect(closed).to_have_count(0)
    keys.keeps_its_place()


def test_the_last_pages_button_keeps_the_focus_and_a_row_shows_what_was_cut_short(site, console, keys):
    for _ in range(2):
        site.run("true " + "--a-long-flag " * 20, name=LONG + "2")
    page = console.open(f"/jobs?q={LONG}2&size=1")
    keys.use("Older")
    expect(console.button("Older")).to_be_disabled()
    expect(console.button("Older")).to_be_focused()
    command = page.locator("tbody p")
    is_cut = "element => element.scrollWidth > element.clientWidth"
    keys.reach(console.link(LONG + "2"))
    assert not command.evaluate(is_cut)
    console.look("keyboard-row")
    keys.reach(console.button("Older"))
    assert command.evaluate(is_cut)
