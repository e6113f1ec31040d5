"""The rules between the jobs of a workflow: what they share, whom they need, and whom they may refer to."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from rota.spec.models import NativeSpec
from rota.spec.problems import Problem
from rota.spec.referring import references_in
from rota.spec.source import job_named_by
from rota.text import quote, suggest

MAX_JOBS = 20_000
MAX_SHARED_CHARS = 16 * 1024 * 1024
JOB_REFERENCE = re.compile(r"jobs\.([^.]+)\.(?:best\.)?(outputs|id|state|(?:values|params)\..+)")
OF_A_STEP = ("needs", "when", "disabled", "manual")
_NOT_SHARED = ("name", "description", "jobs", "notify", "param_types", "results")
_MERGED = ("params", "env", "labels", "node_labels", "inputs")


def sharing_problems(workflow: Mapping[str, Any]) -> Iterator[Problem]:
    size = len(str({key: value for key, value in workflow.items() if key not in _NOT_SHARED}))
    if size * len(workflow["jobs"]) > MAX_SHARED_CHARS:
        yield Problem(
            ("jobs",),
            f"each gets a copy of the keys at the top, which makes more than {MAX_SHARED_CHARS:,} "
            "characters; keep scripts and data in the `code` folder",
        )


def with_shared_keys(workflow: Mapping[str, Any], name: str, job: object) -> object:
    """A key at the top is every job's, unless the job sets it too."""
    if not isinstance(job, dict):
        return job
    keys = {key: value for key, value in workflow.items() if key not in _NOT_SHARED} | job | {"name": name}
    both = (key for key in _MERGED if isinstance(workflow.get(key), dict) and isinstance(job.get(key), dict))
    return keys | {key: workflow[key] | job[key] for key in both}


def sources_of(spec: NativeSpec) -> list[str]:
    """The jobs that it needs or refers to."""
    matches = (JOB_REFERENCE.fullmatch(name) for name in references_in(spec))
    return list(dict.fromkeys([*spec.needs, *(match[1] for match in matches if match)]))


def in_order(jobs: Mapping[str, NativeSpec]) -> list[str]:
    """Each after those that it needs."""
    return list(TopologicalSorter({name: spec.needs for name, spec in jobs.items()}).static_order())


def all_before(name: str, needs_of: Callable[[str], Iterable[str]]) -> set[str]:
    """The jobs that it needs, directly or through others."""
    found, new = set[str](), set(needs_of(name))
    while new:
        found |= new
        new = {needed for each in new for needed in needs_of(each)} - found
    return found


def graph_problems(jobs: Mapping[str, NativeSpec]) -> Iterator[Problem]:
    unknown = ((name, needed) for name, spec in jobs.items() for needed in spec.needs if needed not in jobs)
    for name, needed in unknown:
        yield Problem(
            ("jobs", name, "needs"), f"there is no job {quote(needed)}; {suggest(needed, jobs, 'jobs')}"
        )
        return
    try:
        order = in_order(jobs)
    except CycleError as error:
        path = error.args[1][::-1]
        shown = path if len(path) <= 20 else [*path[:10], "...", *path[-10:]]
        yield Problem(
            ("jobs", path[0], "needs"), f"a cycle, in which each needs the next: {' -> '.join(shown)}"
        )
        return
    problem: str | None
    position, earlier = {name: at for at, name in enumerate(order)}, dict.fromkeys(order, 0)
    for name in order:
        for needed in jobs[name].needs:
            earlier[name] |= earlier[needed] | 1 << position[needed]
        for path, source in jobs[name].inputs.items():
            if (named := job_named_by(source)) in jobs and named not in jobs[name].needs:
                problem = (
                    f"{named} is a job of this workflow; add it to `needs`, or name an earlier run by its id"
                )
                yield Problem(("jobs", name, "inputs", path), problem)
        for reference in references_in(jobs[name]):
            if not (match := JOB_REFERENCE.fullmatch(reference)):
                continue
            if (other := match[1]) not in jobs:
                problem = f"there is no job {quote(other)}; {suggest(other, jobs, 'jobs')}"
            elif not earlier[name] >> position[other] & 1:
                problem = f"{other} may not have run by then; add it to `needs`"
            else:
                problem = _against(jobs[other], match[2])
            if problem:
                yield Problem(("jobs", name), f"refers to {reference}, but {problem}")


def _against(spec: NativeSpec, part: str) -> str | None:
    params = [*spec.params, *(spec.sweep.params if spec.sweep else ())]
    if part.startswith("params.") and (name := part.removeprefix("params.")) not in params:
        return f"{spec.name} has no such param; {suggest(name, params, 'params')}"
    if spec.sweep and not spec.sweep.metric and part not in ("id", "state"):
        return f"the sweep {spec.name} has no `metric`, and so no best trial"
    return None
