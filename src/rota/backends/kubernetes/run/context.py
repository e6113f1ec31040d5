"""What all the attempts of one term work with."""

from dataclasses import dataclass

from rota.backends.kubernetes.link.api import Api
from rota.backends.kubernetes.link.cluster import Cluster
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.run.presence import Presence
from rota.backends.protocol import Report
from rota.store.lease import Term
from rota.store.stores import Stores


@dataclass(frozen=True)
class Context:
    site: Site
    cluster: Cluster
    stores: Stores
    report: Report
    term: Term
    presence: Presence
    _api: Api

    @property
    def api(self) -> Api:
        """Raises Deposed once another replica may lead, so that a stale leader changes nothing."""
        self.term.check()
        return self._api
