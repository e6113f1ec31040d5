"""Translates the job params of DLWorkspace and Apulis."""

import re

from rota.formats.dlworkspace import placement, roles, storage, variables
from rota.formats.dlworkspace.fields import Params
from rota.formats.dlworkspace.opening import params_of
from rota.formats.translation import Translation
from rota.text import quote

_DEFAULT_PRIORITY, _MIN_PRIORITY, _MAX_PRIORITY = 100, 1, 1000
_MAX_PARALLEL = 10_000
_AS_THE_SUBMITTER = "is not used; a job runs as whoever submits it"
_UNSUPPORTED = {
    "userName": _AS_THE_SUBMITTER,
    "userId": _AS_THE_SUBMITTER,
    "containerUserId": _AS_THE_SUBMITTER,
    "runningasroot": _AS_THE_SUBMITTER,
    "jobId": "is not used; every job gets a new id",
    "hostIPC": "is left out; a task shares no memory with its node",
    "dnsPolicy": "is left out; tasks use the cluster's DNS, by which they find each other",
    "ipython": "starts nothing; use `rota notebook`, or start Jupyter in cmd on an interactivePort",
}


def translate(work: Translation) -> None:
    params = params_of(work)
    _describe(work, params)
    _schedule(work, params)
    placement.choose_nodes(work, params)
    storage.mount(work, params)
    storage.sign_in(work, params)
    roles.add(work, params)
    variables.add(work, params)
    _sweep(work, params)
    for field, message in _UNSUPPORTED.items():
        if getattr(params, field):
            work.warn((field,), message)
    if not params.isParent:
        work.warn(("isParent",), "ties it to no other job; its familyToken is only a label and a variable")


def _describe(work: Translation, params: Params) -> None:
    name = " ".join(params.jobName.split()) or "job"
    if params.is_inference:
        written, name = name, re.sub(r"[^A-Za-z0-9_.-]+", "-", name).lstrip("_.-")[:63].rstrip("-") or "job"
        if name != written:
            work.warn(("jobName",), f"is part of the service's URL, so it becomes {quote(name)}")
    work.put(("name",), name, ("jobName",))
    work.put(("description",), " ".join(params.desc.split())[:255] or None, ("desc",))
    if params.jobType != "training":
        work.put(("labels", "jobType"), params.jobType, ("jobType",))
    work.put(("labels", "familyToken"), params.familyToken or None, ("familyToken",))
    work.put(("image",), params.image or None, ("image",))


def _schedule(work: Translation, params: Params) -> None:
    work.put(("queue",), params.vcName or params.team or None, ("vcName" if params.vcName else "team",))
    priority = min(max(params.jobPriority, _MIN_PRIORITY), _MAX_PRIORITY)
    if priority != params.jobPriority:
        work.warn(("jobPriority",), f"counts as {priority}, as in DLWorkspace")
    work.put(("priority",), priority - _DEFAULT_PRIORITY or None, ("jobPriority",))
    work.put(("preemptible",), params.preemptionAllowed, ("preemptionAllowed",))
    work.put(("timeout",), params.maxTimeSec, ("maxTimeSec",))


def _sweep(work: Translation, params: Params) -> None:
    name, path = params.hyperparametername, ("hyperparametername",)
    start, end, step = (
        params.hyperparameterstartvalue,
        params.hyperparameterendvalue,
        params.hyperparameterstep,
    )
    if not name:
        if start or end:
            work.warn(path, "is empty, so the job runs once")
        return
    if params.is_distributed or params.is_inference:
        work.warn(path, "is left out; as in DLWorkspace, only a RegularJob is swept")
        return
    if start is None or end is None or step is None:
        needed = "hyperparameterstartvalue, hyperparameterendvalue and hyperparameterstep"
        work.refuse(path, f"needs all of {needed}")
    if not re.fullmatch(r"[A-Za-z_]\w{0,126}", name, re.ASCII):
        work.refuse(path, f"expected a variable name of letters, digits and _, not {quote(name)}")
    if not step or (end - start) * step < 0:
        work.refuse(("hyperparameterstep",), f"a step of {step} never leads from {start} to {end}")
    work.put(("env", name), f"${{{{ params.{name} }}}}", path)
    # In DLWorkspace the trials are the pods of one job: all run at once, and one failure ends the rest.
    sweep = {
        "params": {name: {"start": start, "end": end, "step": step}},
        "parallel": min((end - start) // step + 1, _MAX_PARALLEL),
        "max_failures": 0,
    }
    work.put(("sweep",), sweep, path)
