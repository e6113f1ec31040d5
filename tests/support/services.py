"""Services, and callers of them."""

import threading
from contextlib import contextmanager

from tests.support.http import request
from tests.support.visits import WEB_APP
from tests.support.waiting import eventually


def serve(site, command=WEB_APP, service=None, **keys):
    keys = {"name": "app", "ports": ["web"], "grace": 1, "backoff": 0.1} | keys
    return site.submit(command, service={"drain": 0.2} | (service or {}), **keys)


def ready(service):
    return [
        part["id"]
        for part in service.info()["jobs"]
        if (part["state"], part["reason"]) == ("running", "ready")
    ]


def settles(service, count):
    def has_them():
        info = service.info()
        assert info["state"] == "running", info["reason"]
        return sum(not part["ended_at"] for part in info["jobs"]) == count and len(ready(service)) == count

    eventually(has_them, f"{count} ready replicas")
    return set(ready(service))


@contextmanager
def calling(site, path, body=None):
    """Yields every status and answer, from two callers that never pause."""
    answers, stop = [], threading.Event()

    def call():
        while not stop.wait(0.02):
            try:
                answers.append(request(site, "POST", f"/api/v1/services/{path}", body or {}))
            except Exception as error:
                answers.append((0, repr(error)))

    callers = [threading.Thread(target=call) for _ in range(2)]
    for caller in callers:
        caller.start()
    try:
        yield answers
    finally:
        stop.set()
        for caller in callers:
            caller.join()
