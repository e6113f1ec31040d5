"""The cluster, reviews and settings, as people of different roles have them."""

import json

import pytest
from playwright.sync_api import expect

from tests.conftest import MACHINE
from tests.support.cluster import ClusterSite
from tests.support.http import request
from tests.support.people import Person, call, set_queue
from tests.support.site import Site, finished, output, reaches

SCRIPT = "import sys\n\nepochs = 3\nfor epoch in range(epochs):\n    print('epoch', epoch)\n"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def _team(tmp_path_factory):
    machine = MACHINE | {"gpu": 8, "trusted_users": True}
    site = Site(tmp_path_factory.mktemp("site"), {"local": machine, "owner": "ada"})
    yield site
    site.close()


@pytest.fixture
def site(_team):
    """Not the one that all share, since queues change how every job there is scheduled."""
    yield _team
    _team.drain()


@pytest.mark.slow
def test_the_cluster_shows_who_holds_each_gpu_and_who_borrows(site, console, new_console):
    set_queue(site, "vision", guarantee={"gpu": 2})
    set_queue(site, "speech", guarantee={"gpu": 5}, ceiling={"gpu": 6})
    alice, bob = Person(site, "alice", vision="member"), Person(site, "bob", speech="member")
    gate = site.gate()
    for person, name, gpu in [(alice, "segment-scans", 4), (bob, "transcribe", 2), (bob, "notebook", 0.5)]:
        reaches(person.submit(gate.wait, name=name, resources={"gpu": gpu}), "running")
    page = console.open("/cluster")
    gpus = page.get_by_role("listitem", name="local").get_by_role("listitem")
    expect(gpus.filter(has_text="alice · vision")).to_have_count(4)
    for device in site.client.job("transcribe").info()["tasks"][0]["gpus"]:
        expect(gpus.nth(device)).to_contain_text("transcribe")
    expect(gpus.filter(has_text="notebook")).to_contain_text("50%")
    expect(gpus.filter(has_text="Free")).to_have_count(1)
    vision = page.get_by_role("region", name="Queues").get_by_role("row", name="vision")
    expect(vision.get_by_role("cell")).to_have_text(
        ["vision", "", "2", "4", "2", "\N{EN DASH}", "1", "0", "0"]
    )
    console.button("Hour").click()
    expect(page.get_by_role("img", name="GPUs held, over time")).to_be_visible()
    console.look("cluster")
    console.button("By user").click()
    expect(page.get_by_role("region", name="Totals").get_by_role("row")).to_contain_text(["alice", "bob"])

    console.act("Drain", "Drain", reason=MARKUP)
    expect(page.get_by_text(f"Drained by ada: {MARKUP}")).to_be_visible()
    his = new_console(site).sign_in(bob)
    expect(his.open("/cluster").locator(".gpus").get_by_text("In use")).to_have_count(4)
    expect(his.page.get_by_text("segment-scans").or_(his.button("Undrain"))).to_have_count(0)
    console.act("Undrain", "Undrain")
    expect(console.button("Drain")).to_be_visible()
    gate.open()
    expect(gpus.filter(has_text="Free")).to_have_count(8)


@pytest.mark.slow
def test_a_reviewer_reads_the_code_and_its_changes_and_approves_or_rejects(site, new_console, tmp_path):
    set_queue(site, "clinical", review="always")
    carol, rita = Person(site, "carol", clinical="member"), Person(site, "rita", clinical="reviewer")
    console = new_console(site).sign_in(rita)
    page = console.open("/reviews")
    expect(page.get_by_text("Nothing waits for your review")).to_be_visible()

    def submit(script, **keys):
        (tmp_path / "train.py").write_text(script)
        return carol.submit("python train.py", name="risk-model", code=str(tmp_path), **keys)

    first = submit(SCRIPT)
    expect(console.row(first.id)).to_contain_text("carol")
    console.look("reviews")
    console.link("risk-model").click()
    expect(page.locator(".diff [data-tone=good]")).to_have_count(5)
    console.act("Approve", "Approve", note="fine until Friday")
    assert finished(first)["approval"]["note"] == "fine until Friday"

    (tmp_path / "weights.bin").write_bytes(bytes(100))
    second = submit(SCRIPT.replace("= 3", f"= 30  # \u202e{MARKUP}"))
    console.row(second.id).get_by_role("link").click()
    expect(page.locator(".diff [data-tone=bad]")).to_have_text("3-epochs = 3")
    expect(page.locator(".diff [data-tone=good]")).to_have_text(f"3+epochs = 30  # U+202E{MARKUP}")
    expect(page.get_by_text("too large or too binary to show")).to_be_visible()
    console.look("review")
    console.act("Reject", "Reject", note=MARKUP)
    assert MARKUP in finished(second, "failed")["reason"]
    expect(page.get_by_text("Nothing waits for your review")).to_be_visible()
    expect(console.open(f"/reviews/{second.id}").get_by_text("Rejected by rita")).to_be_visible()
    expect(console.button("Approve")).to_have_count(0)

    (tmp_path / "weights.bin").unlink()
    (tmp_path / "helper.py").write_text("import this\n")
    console.open(f"/reviews/{submit(SCRIPT, inputs={'helper.py': str(tmp_path / 'helper.py')}).id}")
    expect(page.locator(".change", has_text="inputs/helper.py")).to_contain_text("1+import this")
    expect(page.get_by_text("Input inputs/helper.py: 1 file")).to_be_visible()
    page.get_by_text("Browse the files beside its code").click()
    console.row("inputs").get_by_role("button").click()
    expect(console.button("helper.py")).to_be_visible()
    console.look("review-inputs")


@pytest.mark.slow
def test_a_member_of_several_queues_chooses_one_by_keyboard(site, new_console):
    for queue in ("audio", "text", "video"):
        set_queue(site, queue)
    console = new_console(site).sign_in(Person(site, "max", audio="member", text="member", video="viewer"))
    page = console.open("/submit")
    expect(page.get_by_role("alert")).to_contain_text("names no queue")
    page.keyboard.press("Tab")
    expect(console.link("Skip to the page")).to_be_focused()
    choice = page.get_by_role("combobox", name="Queue")
    expect(choice.get_by_role("option")).to_have_text(["As in the file", "audio", "text"])
    choice.press("t")
    expect(page.get_by_text("The file is valid")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".byline")).to_contain_text("by max to the queue text")


@pytest.mark.slow
def test_an_administrator_adds_a_user_who_then_keeps_their_queue_tokens_and_secrets(
    site, console, new_console
):
    page = console.open("/settings/users")
    console.act("New organisation", "Save", name="lab", description="The imaging lab")
    expect(console.row("The imaging lab")).to_be_visible()
    console.act("New user", "Save", name="dora", password="a long password", organisation=["lab"])
    expect(console.row("dora")).to_contain_text("lab")
    console.look("settings-users")

    console.link("Queues").click()
    console.expect_errors("status of 422")
    dialog = console.act("New queue", "Save", name="imaging", guarantee_gpus="1", ceiling_gpus="0")
    expect(dialog.get_by_role("alert")).to_contain_text("above its ceiling")
    console.look("settings-queue-form")
    console.send("Save", ceiling_gpus="3", longest_time="90m")
    console.act("Grant a role in imaging", "Grant", to="org:lab", role=["admin"])
    expect(console.row("org:lab")).to_contain_text("admin")
    expect(page.get_by_text("1h30m")).to_be_visible()
    console.look("settings-queues")

    dora = Person(site, "dora")
    hers = new_console(site).sign_in(dora)
    tabs = hers.open("/settings/users").get_by_role("navigation", name="Parts of the settings")
    expect(tabs.get_by_role("link")).to_have_text(["Tokens", "Secrets", "Queues"])
    token = hers.act("New token", "Create", name="nightly", lasts="2d").get_by_label("The token", exact=True)
    bearer = {"Authorization": f"Bearer {token.input_value()}"}
    assert request(site, "GET", "/api/v1/me", **bearer)[1]["name"] == "dora"
    hers.look("settings-token")
    hers.page.keyboard.press("Escape")
    hers.act("Revoke nightly", "Revoke")
    expect(hers.row("nightly")).to_have_count(0)
    assert request(site, "GET", "/api/v1/me", **bearer)[0] == 401

    hers.link("Secrets").click()
    hers.act("New secret", "Save", name="HF_TOKEN", value="hunter2-hunter2\n")
    expect(hers.row("HF_TOKEN")).to_be_visible()
    hers.look("settings-secrets")
    assert output(dora.run("echo ${#HF_TOKEN}", secrets=["HF_TOKEN"])) == "15\n"
    hers.link("Queues").click()
    expect(hers.page.get_by_role("heading", level=2)).to_have_text(["imaging"])
    hers.act("Change imaging", "Save", each_user_gpus="2").wait_for(state="detached")
    (queue,) = (each for each in site.client.queues() if each["name"] == "imaging")
    quotas = {"guarantee": {"gpu": 1}, "ceiling": {"gpu": 3}, "user_limit": {"gpu": 2}}
    assert queue["settings"] == quotas | {"max_time": 5400}

    assert request(dora, "GET", "/api/v1/users")[0] == 403
    console.open("/settings/audit?user=dora")
    expect(console.row("GET /api/v1/users")).to_contain_text("refused")
    console.look("settings-audit")
    page.get_by_role("searchbox", name="Action").fill("secret.set")
    expect(page.locator("tbody tr")).to_contain_text(["HF_TOKEN"])
    expect(page.locator("tbody tr")).to_have_count(1)
    console.link("Volumes").click()
    expect(page.get_by_text("No volumes")).to_be_visible()
    console.link("Server").click()
    expect(console.row("database").first).to_contain_text("ok")
    console.look("settings-server")

    console.link("Users").click()
    hers.expect_errors("status of 401|WebSocket")
    console.act("Change dora", "Save", disabled=True)
    expect(console.row("dora")).to_contain_text("disabled")
    expect(hers.open("/settings").get_by_role("heading", name="Sign in to Rota")).to_be_visible()


@pytest.mark.cluster
def test_on_kubernetes_it_shows_pods_gpus_and_volumes_and_changes_the_image(new_console, tmp_path):
    site = ClusterSite(tmp_path)
    try:
        pod = {
            "metadata": {"labels": {"app": "own"}},
            "spec": {"containers": [{"name": "server", "image": "rota:1"}]},
        }
        spec = {"replicas": 0, "selector": {"matchLabels": {"app": "own"}}, "template": pod}
        own = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "own"}, "spec": spec}
        (tmp_path / "own.json").write_text(json.dumps(own))
        site.kubectl("apply", "-f", tmp_path / "own.json")
        data = {
            "nfs": {"server": "nas", "path": "/scans"},
            "mount": "/data",
            "read_only": True,
            "on_request": True,
        }
        site.set(deployment=f"{site.namespace}/own", volumes=site.kubernetes["volumes"] | {"data": data})
        job = reaches(
            site.submit(site.gate().wait, name="pretrain", resources={"gpu": 2}, grace=1), "running"
        )
        console = new_console(site).sign_in()
        node = console.open("/cluster").get_by_role("listitem", name=job.info()["tasks"][0]["node"])
        expect(node.get_by_role("link", name="pretrain")).to_have_count(2)
        console.look("cluster-kubernetes")

        console.open("/settings/volumes")
        expect(console.row("nas:/scans")).to_contain_text("read-only on request")
        expect(console.row("/kept")).to_contain_text("checkpoints")
        console.look("settings-volumes")
        console.link("Server").click()
        console.act("Change the image", "Roll over", image="rota:2")
        expect(console.page.get_by_text("rota:2")).to_be_visible()
        assert call(site, "GET", "/admin/image")["image"] == "rota:2"
        console.look("settings-image")
        console.page.close()
    finally:
        site.close()
