"""What sweeps and workflows have in common: they count how their jobs end, and pass requests on to them."""

from collections.abc import Mapping
from typing import Any

from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason
from rota.spec.references import scope_of
from rota.spec.referring import unfit_reference

_OUTCOMES = ("succeeded", "stopped early", "failed", "cancelled", "skipped")


def count(group: Job, job: Job, outcome: str | None = None) -> None:
    """Once for each job, in the transaction that acts on its end."""
    outcome = outcome or job.state
    job.reports_to = None
    change(group, ended=group.progress.get("ended", 0) + 1, **{outcome: group.progress.get(outcome, 0) + 1})


def change(job: Job, **progress: Any) -> None:
    job.progress = job.progress | progress


def tally(progress: Mapping[str, Any]) -> str:
    return ", ".join(f"{progress[outcome]:,} {outcome}" for outcome in _OUTCOMES if progress.get(outcome))


def describe_progress(group: Job) -> Reason:
    if group.kind == "service":
        return Reason("not_ready", "its replicas are starting")
    progress, noun = group.progress, "trials" if group.kind == "sweep" else "jobs"
    ended = f"{progress.get('ended', 0):,} of {progress['total']:,} {noun} have ended"
    return Reason("running", f"{ended}: {tally(progress)}" if progress.get("ended") else ended)


def is_held(job: Job) -> bool:
    return job.state == "paused" and job.reason_code == "manual_start"


def problem_with_references(job: Job) -> str | None:
    """Now that their values are known."""
    folders = dict.fromkeys(job.inputs.get("folders", ()), "/")
    swept = job.spec.sweep.grid_point(0) if job.spec.sweep else {}
    given = job.inputs.get("values", {}) | folders | {f"params.{name}": each for name, each in swept.items()}
    return unfit_reference(job.spec, scope_of(job.spec, job, given))
