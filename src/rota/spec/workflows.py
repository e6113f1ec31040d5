import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from rota.spec.models import NativeSpec
from rota.spec.references.validation import references_in
from rota.spec.yaml.problems import Problem
from rota.spec.yaml.source import job_named_by
from rota.text import quote, suggest

MAX_JOBS = 20_000
MAX_SHARED_CHARS = 16 * 1024 * 1024
JOB_REFERENCE = re.compile(r"jobs\.([^.]+)\.(?:best\.)?(outputs|id|state|(?:values|params)\..+)")
STEP_KEYS = ("needs", "when", "disabled", "manual")
_NOT_SHARED = ("name", "description", "jobs", "notify", "param_types", "results")
_MERGED = ("params", "env", "labels", "node_labels", "inputs")


def sharing_problems(workflow: Mapping[str, Any]) -> Iterator[Problem]:
    size = len(str({key: value for key, value in workflow.items() if key not in _NOT_SHARED}))
    if size * len(workflow["jobs"]) > MAX_SHARED_CHARS:
        problem = f"each gets a copy of the keys at the top, which makes more than {MAX_SHARED_CHARS:,}"
        yield Problem(("jobs",), f"{problem} characters; keep scripts and data in the `code` folder")


def with_shared_keys(workflow: Mapping[str, Any], name: str, job: object) -> object:
    """Returns a job with the workflow's top-level keys added, except where the job sets its own."""
    if not isinstance(job, dict):
        return job
    keys = {key: value for key, value in workflow.items() if key not in _NOT_SHARED} | job | {"name": name}
    both = (key for key in _MERGED if isinstance(workflow.get(key), dict) and isinstance(job.get(key), dict))
    return keys | {key: workflow[key] | job[key] for key in both}


def job_references(spec: NativeSpec) -> list[re.Match[str]]:
    """Returns the references to other jobs. Group 1 of each is the job's name, and group 2 what is read."""
    return [match for name in references_in(spec) if (match := JOB_REFERENCE.fullmatch(name))]


def sources_of(spec: NativeSpec) -> list[str]:
    """Returns the jobs that this job needs or refers to."""
    return list(dict.fromkeys([*spec.needs, *(match[1] for match in job_references(spec))]))


def in_order(jobs: Mapping[str, NativeSpec]) -> list[str]:
    """Returns the jobs' names, each after the jobs that it needs."""
    return list(TopologicalSorter({name: spec.needs for name, spec in jobs.items()}).static_order())


def ancestors(name: str, needs_of: Callable[[str], Iterable[str]]) -> set[str]:
    """Returns the jobs that the named job needs, directly or through others."""
    found, new = set[str](), set(needs_of(name))
    while new:
        found |= new
        new = {needed for each in new for needed in needs_of(each)} - found
    return found


def graph_problems(jobs: Mapping[str, NativeSpec]) -> Iterator[Problem]:
    unknown = ((name, needed) for name, spec in jobs.items() for needed in spec.needs if needed not in jobs)
    for name, needed in unknown:
        yield Problem(("jobs", name, "needs"), _no_such_job(needed, jobs))
        return
    try:
        order = in_order(jobs)
    except CycleError as error:
        path = error.args[1][::-1]
        shown = " -> ".join(path if len(path) <= 20 else [*path[:10], "...", *path[-10:]])
        yield Problem(("jobs", path[0], "needs"), f"a cycle, in which each needs the next: {shown}")
        return
    position, earlier = {name: at for at, name in enumerate(order)}, dict.fromkeys(order, 0)
    for name in order:
        for needed in jobs[name].needs:
            earlier[name] |= earlier[needed] | 1 << position[needed]
        for path, source in jobs[name].inputs.items():
            if (named := job_named_by(source)) in jobs and named not in jobs[name].needs:
                advice = "add it to `needs`, or name an earlier run by its id"
                yield Problem(("jobs", name, "inputs", path), f"{named} is a job of this workflow; {advice}")
        for match in job_references(jobs[name]):
            if (other := match[1]) not in jobs:
                problem: str | None = _no_such_job(other, jobs)
            elif not earlier[name] >> position[other] & 1:
                problem = f"{other} may not have run by then; add it to `needs`"
            else:
                problem = _reference_problem(jobs[other], match[2])
            if problem:
                yield Problem(("jobs", name), f"refers to {match[0]}, but {problem}")


def _no_such_job(name: str, jobs: Iterable[str]) -> str:
    return f"there is no job {quote(name)}; {suggest(name, jobs, 'jobs')}"


def _reference_problem(spec: NativeSpec, part: str) -> str | None:
    params = [*spec.params, *(spec.sweep.params if spec.sweep else ())]
    if part.startswith("params.") and (name := part.removeprefix("params.")) not in params:
        return f"{spec.name} has no such param; {suggest(name, params, 'params')}"
    if spec.sweep and not spec.sweep.metric and part not in ("id", "state"):
        return f"the sweep {spec.name} has no `metric`, and so no best trial"
    return None
