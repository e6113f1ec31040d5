"""Keeps a Deployment as large as the number of its pods that replicas have claimed.

That number is read from the cluster, so a new leader needs to know nothing. One replica acts at a time.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import Rejected, path_of, pod_path
from rota.backends.kubernetes.client.capacity import condition
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.drivers.gang import Gang
from rota.backends.kubernetes.render import names, pods
from rota.backends.kubernetes.services import kinds
from rota.backends.kubernetes.settings import Manifest
from rota.errors import Unavailable

_POD_TIMEOUT, _CONTROLLER_TIMEOUT, _WATCH_TIMEOUT = 2.0, 10.0, 150.0
_LOCKS: WeakValueDictionary[tuple[int, str], asyncio.Lock] = WeakValueDictionary()
"""The locks are by term and service, since a service's versions share one Service."""


def is_unclaimed(pod: Manifest) -> bool:
    labels = pod["metadata"]["labels"]
    return names.DEPLOYMENT in labels and names.ATTEMPT not in labels


def makers_of(pod: Manifest, *, with_service: bool) -> list[str]:
    """Returns the paths of the objects that made an unclaimed pod."""
    namespace, labels = pod["metadata"]["namespace"], pod["metadata"]["labels"]
    name, within = labels[names.DEPLOYMENT], f"/api/v1/namespaces/{namespace}"
    return [
        kinds.kind_that_made(pod).path(namespace, name),
        *(f"{within}/secrets/{name}{ending}" for ending in ("", "-registry")),
        *([f"{within}/services/{names.service_name(labels)}"] if with_service else []),
    ]


class Workload:
    def __init__(self, context: Context, gang: Gang) -> None:
        self._context, self._gang = context, gang
        self._manifest = gang.rendering["object"]
        self._name = self._manifest["metadata"]["name"]
        self._service = self._manifest["metadata"]["labels"][names.SERVICE]
        self._kind = kinds.KSERVE if self._manifest["kind"] == kinds.KSERVE.name else kinds.DEPLOYMENT
        self._path = self._kind.path(gang.namespace, self._name)
        self._lock = _LOCKS.setdefault((id(context), self._service), asyncio.Lock())

    async def claim_a_pod(self, has_one: Callable[[], bool]) -> None:
        async with self._lock:
            self._require_a_fresh_view()
            if has_one():
                return
            await self._gang.create(self._gang.rendering["common"])
            await self._resize(await self._size(), len(self._claimed()) + 1)
            if not await _wait_until(self._held, _POD_TIMEOUT):
                raise await self._why_there_is_no_pod()
            # The oldest pod is always taken, so a claim whose answer was lost is not followed by a second.
            await self._claim(pod := self._held()[0])
            await _wait_until(lambda: pod not in self._held(), _WATCH_TIMEOUT)

    async def shrink(self) -> None:
        """Scales down once the replica's pod is gone. The last replica deletes everything."""
        async with self._lock:
            self._require_a_fresh_view()
            if (size := await self._size()) is not None:
                await self._resize(size, len(self._claimed()))
            is_served = any(not is_unclaimed(pod) for pod in self._active(names.SERVICE, self._service))
            await self._context.api.delete_all(
                each
                for each in self._gang.rendering["common"]
                if not (is_served if each["kind"] == "Service" else self._claimed())
            )

    async def _resize(self, size: int | None, wanted: int) -> None:
        api, change = self._context.api, self._kind.scaled_to(wanted)
        if size is None:
            await api.create(pods.merged(self._manifest, change), path_of(self._manifest))
        elif size < wanted:
            await api.patch(self._path, change)
        elif size > wanted or not wanted:
            # A ReplicaSet drops held pods first. So it must have put one in the place of each that is gone.
            timeout = _CONTROLLER_TIMEOUT if wanted else _POD_TIMEOUT
            await _wait_until(lambda: len(self._own()) >= size, timeout)
            api = self._context.api
            await (api.patch(self._path, change) if wanted else api.delete(self._path))
            # Until the extra pods are dropped, another replica could claim one.
            await _wait_until(lambda: len(self._own()) <= wanted, _CONTROLLER_TIMEOUT)

    async def _claim(self, pod: Manifest) -> None:
        metadata = pod["metadata"]
        gates = [gate for gate in pod["spec"]["schedulingGates"] if gate["name"] != names.SCHEDULING_GATE]
        as_seen = {"metadata": {"resourceVersion": metadata["resourceVersion"]}}
        claim = pods.merged(self._gang.rendering["claim"], as_seen | {"spec": {"schedulingGates": gates}})
        await self._context.api.patch(pod_path(metadata["namespace"], metadata["name"]), claim)

    async def _size(self) -> int | None:
        found = await self._context.api.find(self._path)
        return self._kind.size_of(found) if found else None

    async def _why_there_is_no_pod(self) -> Unavailable:
        name = self._kind.deployment_of(self._name)
        path = kinds.DEPLOYMENT.path(self._gang.namespace, name)
        if (deployment := await self._context.api.find(path)) is None:
            return Unavailable(f"the {self._kind.name} {self._name} has no Deployment; is its controller up?")
        if (failure := condition(deployment, "ReplicaFailure")).get("status") == "True":
            return Rejected(403, failure.get("message", ""))
        return Unavailable(f"the Deployment {name} has made no pod for it")

    def _require_a_fresh_view(self) -> None:
        if error := self._context.cluster.error:
            raise Unavailable(error)

    def _active(self, label: str, value: str) -> list[Manifest]:
        """Returns the pods with this label that a ReplicaSet counts."""
        return [
            pod
            for of_job in self._context.cluster.pods.by_job.values()
            for pod in of_job.values()
            if pod["metadata"]["labels"].get(label) == value
            and pod["metadata"]["namespace"] == self._gang.namespace
            and not ("deletionTimestamp" in pod["metadata"] or status.has_finished(pod))
        ]

    def _own(self) -> list[Manifest]:
        return self._active(names.DEPLOYMENT, self._name)

    def _held(self) -> list[Manifest]:
        gate = {"name": names.SCHEDULING_GATE}
        return [pod for pod in self._own() if gate in pod["spec"].get("schedulingGates", ())]

    def _claimed(self) -> list[Manifest]:
        return [pod for pod in self._own() if not is_unclaimed(pod)]


async def _wait_until(check: Callable[[], object], timeout: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not check():
                await asyncio.sleep(0.02)
    return bool(check())
