"""Defines why a job is in its state: a code for programs, and a sentence that only people read."""

from typing import Literal, NamedTuple

Code = Literal[
    # The job waits.
    "review",
    "manual_start",
    "dependencies",
    "in_line",
    "at_limit",
    "no_resources",
    "no_node",
    "port_taken",
    "fragmented",
    "behind_job",
    "making_room",
    "retrying",
    "repeating",
    "preempted",
    "restored",
    "paused",
    "resumed",
    "unavailable",
    # The job is under way.
    "starting",
    "running",
    "held_up",
    "saving_outputs",
    "ready",
    "not_ready",
    "draining",
    # The job has other sites.
    "receiving_code",
    "waiting_for_sites",
    "waiting_for_reviews",
    "reserved",
    "running_elsewhere",
    "done_here",
    "left_out",
    "restarting_sites",
    "refused",
    "failed_at_site",
    "link_ended",
    # The job ends.
    "complete",
    "complete_in_part",
    "reused",
    "replaced",
    "cancelled",
    "stopped_early",
    "sweep_gave_up",
    "scaled_down",
    "idle",
    "disabled",
    "dependency_disabled",
    "dependency_failed",
    "rejected",
    "offer_expired",
    "could_not_start",
    "missing_input",
    "task_failed",
    "lost",
    "timeout",
    "stalled",
    "log_too_long",
    "outputs_not_saved",
    "jobs_failed",
    "no_metric",
    "never_ready",
    "internal_error",
    "unknown",
]
"""`docs/reasons.md` says what each code means."""


class Reason(NamedTuple):
    code: Code
    text: str


IN_LINE = Reason("in_line", "waiting for its turn")
HELD = Reason("manual_start", "held for a manual start; start it with `rota resume`")


def could_not_start(problem: str) -> Reason:
    return Reason("could_not_start", f"could not start: {problem}")
