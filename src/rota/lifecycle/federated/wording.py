"""Turns reason codes into sentences. Sites send each other only the codes."""

from collections.abc import Collection, Mapping

from rota.lifecycle.federated_model import SiteReport

_CODES = {
    "receiving_code": "receiving the code",
    "review": "waiting for its review",
    "dependencies": "waiting for earlier jobs",
    "paused": "paused",
    "no_room": "no room yet",
    "unreachable": "cannot be reached",
    "no_answer": "has not answered",
    "on_its_way": "getting ready",
    "rejected": "its reviewer rejected it",
    "withdrawn": "it withdrew",
    "cancelled": "it was cancelled there",
    "skipped": "an earlier job did not succeed",
    "dependency_failed": "an earlier job did not succeed there",
    "refused": "it refused the offer",
    "invalid": "it cannot read its part",
    "no_template": "it has no matching template for the project",
    "unbound": "a variable or secret is not set there",
    "not_writable": "a value is not one that peers may write",
    "out_of_bounds": "a value is outside its bounds",
    "against_rules": "its queue, quotas or rules do not allow it",
    "could_not_start": "it could not start",
    "task_failed": "a task failed",
    "peer_lost": "a task lost its connection to another",
    "timeout": "it timed out",
    "stalled": "it stalled",
    "log_too_long": "a log passed the site's limit",
    "lost": "a task was lost",
    "preempted": "it was preempted",
    "reservation_expired": "its reservation expired",
    "too_many_attempts": "it has run as often as one approval allows",
    "too_many_tries": "it was told to reserve room too often",
    "too_many": "too many offers wait for a review there",
    "too_much_code": "too much code waits for a review there",
    "expired": "nobody reviewed it in time",
    "left": "it is no longer in the project",
    "revoked": "the link was revoked",
    "complete": "a role reached succeed_after",
}
_ENDINGS = {
    "cannot_start": "cannot start",
    "unschedulable": "could not be scheduled",
    "cannot_go_on": "cannot go on",
    "interrupted": "was interrupted too often",
}
_MAX_NAMED = 5


def sentence(code: str) -> str:
    return _CODES.get(code, code.replace("_", " "))


def code_for(site: str, report: SiteReport | None, away: Collection[str]) -> str:
    """Returns the code for what keeps a site from going on."""
    if report and report.stage == "out":
        return report.code or "withdrawn"
    if site in away:
        return "unreachable"
    return (report.code or "on_its_way") if report else "no_answer"


def describe_sites(codes: Mapping[str, str], notes: Mapping[str, str | None] | None = None) -> str:
    told = [
        f"{site} ({sentence(code)}{f': {note}' if (note := (notes or {}).get(site)) else ''})"
        for site, code in list(codes.items())[:_MAX_NAMED]
    ]
    return ", ".join(told) + (f" and {len(codes) - _MAX_NAMED} more" if len(codes) > _MAX_NAMED else "")


def ending(verdict: str, code: str | None, blamed: str) -> str:
    return f"{_ENDINGS[code]}: {blamed}" if code in _ENDINGS else f"{verdict} at {blamed}"
