"""What pods use, where the cluster has the resource metrics API. It tells nothing of GPUs."""

import time
from collections.abc import Iterable, Sequence

from rota.backends.kubernetes.link.api import Api
from rota.backends.kubernetes.plan import names
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.settings import Manifest
from rota.backends.protocol import Sample
from rota.errors import Unavailable
from rota.lifecycle.model import Job, RunKey
from rota.spec.quantities import quantity

_REST_IF_ABSENT = 600.0


class Meter:
    def __init__(self, api: Api, site: Site) -> None:
        self._api, self._site, self._resting_until = api, site, 0.0

    async def sample(self, jobs: Sequence[Job]) -> dict[RunKey, Sample]:
        if time.monotonic() < self._resting_until:
            return {}
        try:
            items = [
                item
                for namespace in {self._site.namespace(job) for job in jobs}
                for path in [f"/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods"]
                for item in (await self._api.call("GET", path, labelSelector=names.JOB))["items"]
            ]
        except Unavailable:
            self._resting_until = time.monotonic() + _REST_IF_ABSENT
            return {}
        return samples_in(items, jobs)


def samples_in(items: Iterable[Manifest], jobs: Sequence[Job]) -> dict[RunKey, Sample]:
    keys = {names.pod_name_of(job, task): job.key_of(task) for job in jobs for task in job.tasks}
    return {
        keys[item["metadata"]["name"]]: Sample(
            quantity(each["usage"]["cpu"], 1000) / 1000, quantity(each["usage"]["memory"])
        )
        for item in items
        if item["metadata"]["name"] in keys
        for each in item["containers"]
        if each["name"] in (names.TASK_CONTAINER, names.KSERVE_CONTAINER)
    }
