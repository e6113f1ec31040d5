"""A program that was written against a release keeps working."""

import re

import pytest

import rota
from tests.compatibility.interface import FILE, UPDATE, as_text, broken, offered, parse
from tests.support.site import REPOSITORY


@pytest.fixture(scope="module")
def now():
    return offered()


@pytest.mark.slow
def test_all_that_was_promised_is_still_offered(now):
    problems = "\n".join(broken(parse(FILE.read_text()), now))
    assert not problems, (
        f"programs rely on these; keep them, or give the upgrade step in CHANGELOG.md:\n{problems}"
    )


def test_all_that_is_offered_is_promised(now):
    new = as_text(now - parse(FILE.read_text()))
    assert not new, f"if these are meant to stay for good, run `{UPDATE}`:\n{new}"


def test_a_removal_and_a_new_demand_are_named(now, monkeypatch):
    monkeypatch.delattr(rota.Job, "pause")
    monkeypatch.setattr(rota.Job, "wait", lambda self, seconds: None)
    assert broken(parse(as_text(now)), offered()) == [
        "sdk rota.Job.pause is gone",
        "sdk rota.Job.wait: seconds has become required",
        "sdk rota.Job.wait: timeout:1 is gone",
        "sdk rota.Job.wait: timeout:named is gone",
        "sdk rota.Job: pause is gone",
    ]


def test_the_manual_lists_every_command(now):
    listed = set(re.findall(r"`(?:rota )?([a-z]+)", (REPOSITORY / "docs/command-line.md").read_text()))
    assert {subject.split()[2] for subject, _ in now if subject.startswith("cli rota ")} <= listed
