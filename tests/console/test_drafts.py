"""What a user types stays theirs: it outlasts their sign-in, and never reaches the next user of the tab."""

import pytest
from playwright.sync_api import expect

from tests.console.test_submit import choose, write, write_files
from tests.support.http import request
from tests.support.people import Person, call

pytestmark = pytest.mark.slow

PASSWORD = "a long password"


def test_a_draft_is_kept_for_its_user_alone(site, new_console, tmp_path):
    Person(site, "dana", {"password": PASSWORD}, default="member")
    eli = Person(site, "eli", {"password": PASSWORD}, default="member")
    call(site, "POST", "/templates/drafted", {"spec": {"command": "true", "params": {"key": ""}}})
    console = new_console(site)
    console.expect_errors("status of 401|WebSocket")
    page = console.open("/submit?example=sweep")
    editor = page.get_by_role("textbox", name="Job file")

    def sign_in(user):
        page.get_by_label("User", exact=True).fill(user)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")

    def end_the_sign_in():
        token = page.evaluate("localStorage['rota.token']")
        request(site, "POST", "/api/v1/logout", Authorization=f"Bearer {token}")
        page.reload()

    def type_a_secret():
        write(console, "command: 'true'\nenv: {KEY: hunter2}")

    def assert_nothing_is_left():
        expect(editor).to_contain_text("greeting: hello")
        assert "hunter2" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    sign_in("dana")
    expect(editor).to_contain_text("sweep:")
    type_a_secret()
    end_the_sign_in()
    sign_in("dana")
    expect(editor).to_contain_text("hunter2")
    page.get_by_role("link", name="Template").click()
    page.get_by_role("combobox", name="Template").select_option("drafted")
    page.get_by_role("textbox", name="key").fill("hunter2")
    console.link("Job file").click()
    end_the_sign_in()
    sign_in("eli")
    assert_nothing_is_left()

    # A sign-in in another tab replaces this tab's user, with no sign-out and no reload.
    end_the_sign_in()
    sign_in("dana")
    type_a_secret()
    choose(console, "Choose a folder", write_files(tmp_path / "danas-folder", {"train.py": ""}))
    expect(console.button("Leave out danas-folder")).to_be_visible()
    other = page.context.new_page()
    other.goto(request(eli, "POST", "/api/v1/login/links")[1]["url"])
    expect(page.locator(".account")).to_contain_text("eli")
    assert_nothing_is_left()
    expect(page.get_by_text("danas-folder")).to_have_count(0)
