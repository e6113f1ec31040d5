"""Programs go by a reason's code, whatever its sentence says."""

import re
from pathlib import Path
from typing import get_args

import pytest

from rota.lifecycle import groups, requests, reviews, workflows
from rota.lifecycle.reasons import HELD, Code
from tests.support.jobs import job_of


def skipped_after(needed):
    workflows.skip(job := job_of({"command": "true"}), needed, 2)
    return job


@pytest.mark.parametrize("note", ["that account is disabled", "disabled", HELD.text])
def test_a_rejection_fails_what_depends_on_it_whatever_its_note(note):
    reviews.require(rejected := job_of({"command": "true"}), "always", 1)
    reviews.decide(rejected, "bob", approved=False, note=note, digest=None, now=2)
    second = skipped_after(rejected)
    outcomes = [(job.reason_code, job.exit_code) for job in (rejected, second, skipped_after(second))]
    assert outcomes == [("rejected", 1), ("dependency_failed", 1), ("dependency_failed", 1)]


def test_what_follows_a_disabled_job_is_skipped_with_no_error():
    disabled = job_of({"command": "true"})
    disabled.spec = disabled.spec.model_copy(update={"disabled": True})
    workflows.add_step(job_of({"command": "true"}), disabled, 1)
    third = skipped_after(skipped_after(disabled))
    assert (third.reason_code, third.exit_code) == ("dependency_disabled", 0)


def test_a_pause_is_no_manual_start_whatever_it_says():
    requests.pause(job := job_of({"command": "true"}), "alice", 1)
    job.reason = HELD.text
    assert not groups.is_held(job)


def test_the_manual_has_every_code_and_no_other():
    page = (Path(__file__).parents[2] / "docs/reasons.md").read_text()
    cells = re.findall(r"^\| (`.*?`) \|", page, re.MULTILINE)
    assert sorted(re.findall(r"\w+", " ".join(cells))) == sorted(get_args(Code))
