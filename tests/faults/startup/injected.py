"""Makes a fault run's server raise an error at each place that the run has armed, once."""

import os
from contextlib import suppress
from functools import wraps
from pathlib import Path

from rota.backends.kubernetes.runner import KubernetesRunner
from rota.backends.local.runner import LocalRunner
from rota.control.leader.runtime import Runtime
from rota.control.leader.scheduling import Planner
from rota.control.leader.work_queue import WorkQueue
from rota.errors import Unavailable
from rota.lifecycle import attempts
from rota.store.db.lease import Lease

_ARMED = Path(os.environ["FAULT_RUN"], "armed")
_once_more, _not_again, _recovering = set(), set(), []


class InjectedError(Exception):
    pass


def _fires(place):
    with suppress(FileNotFoundError):
        (_ARMED / place).unlink()
        return True
    return False


def _before(owner, name, strike):
    original = getattr(owner, name)

    @wraps(original)
    def struck(*arguments, **keywords):
        strike(*arguments)
        return original(*arguments, **keywords)

    setattr(owner, name, struck)


def _at(place):
    def strike(*_):
        if _fires(place):
            raise InjectedError(place)

    return strike


def _rendering(_, job):
    if _fires("outage"):
        raise Unavailable("an injected outage")
    # A job that met an error three times would rightly fail.
    if job.id not in _not_again and _fires("rendering"):
        _not_again.add(job.id)
        raise InjectedError("rendering")


def _pass(job, *_):
    """The job fails its own pass too, and so is set apart."""
    if job.id in _once_more:
        _once_more.remove(job.id)
        raise InjectedError("pass")
    if job.id not in _not_again and _fires("pass"):
        _once_more.add(job.id)
        _not_again.add(job.id)
        raise InjectedError("pass")


def _sync(*_):
    if _recovering:
        _recovering.clear()
        _at("recovery")()


for _runner in (LocalRunner, KubernetesRunner):
    _before(_runner, "render", _rendering)
    _before(_runner, "sync", _sync)
_before(Planner, "start", lambda *_: _recovering.append(None))
_before(attempts, "advance", _pass)
_before(WorkQueue, "take", _at("inbox"))
_before(LocalRunner, "_look_at", _at("watcher"))
_before(Lease, "_tick", _at("lease"))
_before(Runtime, "_on_announcement", _at("listener"))
