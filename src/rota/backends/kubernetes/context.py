"""Holds what all the drivers of one lease term share."""

from dataclasses import dataclass

from rota.backends.kubernetes.client.api import Api
from rota.backends.kubernetes.client.cluster import Cluster
from rota.backends.kubernetes.client.heartbeat import Heartbeat
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.protocol import ReportFacts
from rota.lifecycle.model import Job
from rota.store.db.lease import LeaseTerm
from rota.store.stores import Stores


@dataclass(frozen=True)
class Context:
    config: ClusterConfig
    cluster: Cluster
    stores: Stores
    report: ReportFacts
    term: LeaseTerm
    heartbeat: Heartbeat
    _api: Api

    @property
    def api(self) -> Api:
        """Raises LeadershipLost once another replica may lead, so that a stale leader changes nothing."""
        self.term.check()
        return self._api

    async def ensure_namespace(self, job: Job) -> None:
        if self.config.only_namespace is None:
            await self.api.create_namespace(self.config.namespace(job))
