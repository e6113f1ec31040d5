"""Dialogs that stay open while others act, and whose answers get lost."""

import pytest
from playwright.sync_api import expect

from tests.conftest import MACHINE
from tests.support.dialogs import lose_the_answer, next_write
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.servers import free_port
from tests.support.site import Site, output, reaches
from tests.support.sites import bind, named, project_of

pytestmark = pytest.mark.slow
BIG = 2**63 + 1


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), {"local": MACHINE | {"trusted_users": True}, "owner": "ada"})
    yield named(site, "north", f"127.0.0.1:{free_port()}")
    site.close()


def named_in(site, path, name):
    return next((each for each in call(site, "GET", path) if each["name"] == name), None)


def variables(site, project):
    return project_of(site, project)["sites"][0]["variables"]


def save(console, **fields):
    console.send("Save", **fields).wait_for(state="detached")


def test_saving_leaves_alone_what_another_administrator_changed_meanwhile(site, console):
    call(site, "POST", "/users/eve", {"is_admin": True})
    call(site, "PUT", "/organisations/lab", {})
    page = console.open("/settings/users")
    console.button("Change eve").click()
    call(site, "PATCH", "/users/eve", {"is_disabled": True, "is_admin": False, "organisation": "lab"})
    expect(page.locator("tbody").first).to_contain_text("disabled")
    save(console, new_password="a long password")
    eve = named_in(site, "/users", "eve")
    assert (eve["is_disabled"], eve["is_admin"], eve["organisation"]) == (True, False, "lab")
    assert eve["sign_in"] == ["password"]

    set_queue(site, "vision", guarantee={"gpu": 1})
    console.link("Queues").click()
    console.button("Change vision").click()
    set_queue(site, "vision", **{"guarantee.gpu": 2, "description": "theirs"})
    expect(page.get_by_text("theirs")).to_be_visible()
    save(console, guarantee_cpus="3")
    settings = {"guarantee": {"gpu": 2, "cpu": 3}, "description": "theirs"}
    assert named_in(site, "/queues", "vision")["settings"] == settings

    folders = [site.shared / name for name in ("one", "two")]
    for folder in folders:
        folder.mkdir()
    one, two = map(str, folders)
    before = {"shares": ["logs"], "add_members": ["eve"], "network": True, "add_read": [one]}
    call(site, "POST", "/projects/study", before)
    console.open("/projects/study")
    console.button("Change").click()
    theirs = {"shares": ["messages"], "remove_members": ["eve"], "add_members": ["ada"], "queue": "vision"}
    call(site, "PATCH", "/projects/study", theirs | {"description": "their words"})
    expect(page.get_by_text("their words")).to_be_visible()
    save(console, metrics=True)
    console.button("Grant").click()
    call(site, "PATCH", "/projects/study", {"network": False, "remove_paths": [one]})
    expect(page.get_by_text("Only the job's own tasks")).to_be_visible()
    save(console, paths_to_write=two)
    study = project_of(site, "study")
    assert (study["shares"], study["members"]) == (["messages", "metrics"], ["ada"])
    assert (study["queue"], study["description"]) == ("vision", "their words")
    assert study["grants"] == {"read": [], "write": [two], "network": False, "unconfined": False}

    bind(site, "lr", 0.1, "peer_writable", min=0, max=1)
    console.button("Change lr").click()
    bind(site, "lr", 0.1, "private", max=5)
    expect(console.row("lr").first).to_contain_text("private")
    save(console, value="0.20")
    bounds = {"type": "number", "min": 0, "max": 5}
    assert variables(site, "study")["lr"] == {"value": 0.2, "access": "private", "bounds": bounds}
    console.button("Change lr").click()
    bind(site, "lr", 0.3)
    save(console, the_other_sites=["peer_readable"])
    assert variables(site, "study")["lr"] == {"value": 0.3, "access": "peer_readable", "bounds": bounds}

    console.link("Projects").first.click()
    console.button("Change").click()
    listen = f"127.0.0.1:{free_port()}"
    named(site, "north", listen)
    save(console, domain="north.example.com")
    here = call(site, "GET", "/site")
    assert (here["domain"], here["listen"], here["address"]) == ("north.example.com", listen, listen)


def test_a_new_one_overwrites_nothing_and_an_edit_brings_nothing_back(site, console):
    set_queue(site, "speech", description="first")
    call(site, "PUT", "/organisations/clinic", {"description": "first"})
    call(site, "PUT", "/secrets/KEY", {"value": "the first one"})
    call(site, "POST", "/projects/trial", {})
    call(site, "PUT", "/projects/trial/secrets/KEY", {"value": "the first one"})
    bind(site, "data", "first", project="trial")
    console.expect_errors("status of 40[49]")

    def is_refused(noun, name, **fields):
        dialog = console.act(f"New {noun}", "Save", name=name, **fields)
        expect(dialog.get_by_role("alert")).to_contain_text(f"{noun} {name} already")
        console.page.keyboard.press("Escape")

    def stays_deleted(opener, path, **fields):
        def delete_first(route):
            call(site, "DELETE", path)
            route.continue_()

        with next_write(console, delete_first), console.page.expect_response(f"**{path}") as answer:
            console.act(opener, "Save", **fields)
        assert answer.value.status == 404
        assert request(site, "DELETE", f"/api/v1{path}")[0] == 404

    console.open("/settings/users")
    is_refused("organisation", "clinic", description="second")
    assert named_in(site, "/organisations", "clinic")["description"] == "first"
    console.link("Queues").click()
    is_refused("queue", "speech", description="second")
    is_refused("queue", "default", description="second")
    assert named_in(site, "/queues", "speech")["settings"] == {"description": "first"}
    stays_deleted("Change speech", "/queues/speech", description="third")
    console.link("Secrets").click()
    stored = named_in(site, "/secrets", "KEY")
    is_refused("secret", "KEY", value="second")
    assert named_in(site, "/secrets", "KEY") == stored
    stays_deleted("Replace KEY", "/secrets/KEY", value="third")
    console.open("/projects/trial")
    is_refused("secret", "KEY", value="second")
    is_refused("variable", "data", value="second")
    assert variables(site, "trial")["data"]["value"] == "first"
    stays_deleted("Replace KEY", "/projects/trial/secrets/KEY", value="third")
    stays_deleted("Change data", "/projects/trial/variables/data", value="third")


def test_a_second_try_after_a_lost_answer_makes_no_second_one_and_is_not_refused(site, console):
    def twice(opener, action, **fields):
        dialog, _ = lose_the_answer(console, opener, action, **fields)
        entries = call(site, "GET", "/audit?limit=1")["entries"]
        expect(console.button(action)).to_be_focused()
        console.page.keyboard.press("Enter")
        dialog.wait_for(state="detached")
        assert call(site, "GET", "/audit?limit=1")["entries"] == entries

    console.open("/settings")
    dialog, lost = lose_the_answer(console, "New token", "Create", name="nightly")
    console.look("lost-answer")
    shown = console.send("Create").get_by_label("The token", exact=True).input_value()
    assert [each["name"] for each in call(site, "GET", "/tokens")].count("nightly") == 1
    for token, status in ((lost.json()["token"], 401), (shown, 200)):
        assert request(site, "GET", "/api/v1/me", Authorization=f"Bearer {token}")[0] == status
    console.button("Done").click()

    console.link("Secrets").click()
    twice("New secret", "Save", name="ONCE", value="hunter2-hunter2")
    console.link("Users").click()
    twice("New organisation", "Save", name="once")
    twice("New user", "Save", name="una", password="a long password")
    dialog, _ = lose_the_answer(console, "Change una", "Save", administrator=True)
    dialog.get_by_label("Administrator").uncheck()
    expect(console.send("Save").get_by_role("alert")).to_contain_text("earlier try may have been saved")
    console.page.keyboard.press("Escape")
    console.link("Queues").click()
    twice("Grant a role in default", "Grant", to="una")
    twice("New queue", "Save", name="once")
    console.expect_errors("status of 409")
    dialog, _ = lose_the_answer(console, "New queue", "Save", name="other", description="first")
    console.send("Save", description="second")
    expect(dialog.get_by_role("alert")).to_contain_text("An earlier try made the queue other, with other")
    console.page.keyboard.press("Escape")

    console.link("Projects").click()
    twice("New project", "Create", name="once")
    twice("New variable", "Save", name="data", value="/srv")
    twice("New secret", "Save", name="ONCE", value="hunter2-hunter2")


def test_values_keep_their_digits_their_lines_and_their_type(site, console):
    call(site, "POST", "/projects/exact", {})
    for name, value in {"seed": BIG, "version": "1.10", "layers": [BIG, 1.0], "crlf": "a\r\nb"}.items():
        bind(site, name, value, project="exact")
    page = console.open("/projects/exact")
    expect(console.row("seed")).to_contain_text(str(BIG))
    console.act("Change seed", "Save", the_other_sites=["peer_writable"], least="0", most=str(BIG + 2))
    console.act("Change version", "Save", value="2")
    console.act("Change layers", "Save", value=f"[{BIG}, 2.0]")
    console.act("Change crlf", "Save", the_other_sites=["peer_readable"])
    console.act("New variable", "Save", name="prompt", value="line one\n  line two\n").wait_for(
        state="detached"
    )
    console.button("Change prompt").click()
    expect(page.get_by_role("textbox", name="Value")).to_have_value("line one\n  line two\n")
    console.look("variable-lines")
    save(console, value="line one\n  line 2\n")
    stored = variables(site, "exact")
    values = {
        "seed": BIG,
        "version": "2",
        "layers": [BIG, 2.0],
        "crlf": "a\r\nb",
        "prompt": "line one\n  line 2\n",
    }
    assert repr({name: each["value"] for name, each in stored.items()}) == repr(values)
    assert stored["seed"]["bounds"]["max"] == BIG + 2

    console.open("/settings/secrets")
    console.act("New secret", "Save", name="PEM", value="first line\nsecond line\n").wait_for(
        state="detached"
    )
    assert output(site.run('printf %s "$PEM" | wc -lc', secrets=["PEM"])).split() == ["2", "23"]


def test_messages_name_the_consoles_fields_buttons_and_pages(site, console, new_console):
    console.expect_errors("status of 4(04|09|22)")
    page = console.open("/settings/users")
    alert = page.get_by_role("dialog").get_by_role("alert")

    def says(words, opener, action, **fields):
        console.act(opener, action, **fields)
        expect(alert).to_have_text(words)

    says("Password: needs at least 10 characters.", "New user", "Save", name="bo", password="short")
    expect(page.get_by_label("Password", exact=True)).to_be_focused()
    page.keyboard.press("Escape")
    console.link("Queues").click()
    priorities = {"lowest_priority": "5", "highest_priority": "1"}
    says("Lowest priority is above Highest priority.", "New queue", "Save", name="odd", **priorities)
    console.send("Save", guarantee_gpus="many", longest_time="soon")
    expect(alert.locator("p > strong")).to_have_text(["Guarantee: GPUs:", "Longest time:"])
    console.look("field-errors")
    rare = {"guarantee.gpu_models.NVIDIA-A100-SXM4-80GB": 2, "user_storage": "1Ti", "ceiling.gpu": 9}
    set_queue(site, "rare", **rare)
    page.keyboard.press("Escape")
    expect(page.get_by_text("Guarantee: NVIDIA-A100-SXM4-80GB")).to_be_visible()
    console.look("queue-labels")

    console.link("Projects").click()
    says(
        "An address needs a port behind it; give Listen on too.",
        "Change",
        "Save",
        listen_on="",
        address="a:1",
    )
    page.keyboard.press("Escape")
    words = "There is no user nobody; add them with Settings \u203a Users \u203a New user."
    says(words, "New project", "Create", name="fresh", members="nobody")
    console.look("advice")
    alert.get_by_role("link").click()
    page.wait_for_url("**/settings/users")

    member = Person(site, "pat", default="member")
    job = reaches(member.submit(site.gate().wait), "running")
    job.pause()
    reaches(job, "paused")
    theirs = new_console(site).sign_in(member).open(f"/jobs/{job.id}")
    expect(theirs.get_by_text("It holds no resources. Go on with Resume.")).to_be_visible()
    job.cancel()
