"""What every replica knows of the cluster: its nodes, what is free on them, and this site's own objects."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rota.backends.kubernetes.link import capacity
from rota.backends.kubernetes.link.api import Api
from rota.backends.kubernetes.link.watch import Watch
from rota.backends.kubernetes.plan import names
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.settings import Manifest
from rota.scheduler.resources import Need, Node

_GATHER = 0.02
_OUT_OF_REACH = "out of reach while Kubernetes does not answer"


class Owned:
    """This site's objects of one kind, by job and name. A claimed pod goes by the name that it stands for."""

    def __init__(self) -> None:
        self.by_job: dict[str, dict[str, Manifest]] = {}
        self._places: dict[str, tuple[str, str]] = {}

    def of(self, job_id: str) -> dict[str, Manifest]:
        return self.by_job.get(job_id, {})

    def see(self, uid: str, item: Manifest | None) -> Manifest | None:
        """Returns the object that has changed or gone, if it is one of these."""
        if item is None:
            return self._forget(uid)
        job_id, name = place = item["metadata"]["labels"].get(names.JOB, ""), names.known_as(item)
        # A claim moves a pod from its service to its replica.
        if self._places.get(uid, place) != place:
            self._forget(uid)
        self._places[uid] = place
        self.by_job.setdefault(job_id, {})[name] = item
        return item

    def _forget(self, uid: str) -> Manifest | None:
        job_id, name = self._places.pop(uid, ("", ""))
        if (gone := self.of(job_id).get(name)) is None or gone["metadata"]["uid"] != uid:
            return None
        del self.by_job[job_id][name]
        if not self.by_job[job_id]:
            del self.by_job[job_id]
        return gone


class Cluster:
    """It lives on the event loop. Other threads read only `nodes`, `images`, `trouble` and single pods."""

    def __init__(self, api: Api, site: Site) -> None:
        self.nodes: Sequence[Node] = ()
        self.images: dict[str, list[list[str]]] = {}
        """For each node, the names of each image that it has."""
        self.pods, self.objects = Owned(), Owned()
        self.on_item: Callable[[Manifest], None] = lambda _: None
        """Gets each pod or object of this site's when it changes, and once more when it is gone."""
        self.on_nodes: Callable[[bool], None] = lambda _: None
        """Its argument says whether running tasks may be affected, and not only what is free."""
        self.has_answered = asyncio.Event()
        self._site = site
        self._names: dict[str, str] = {}
        self._bare: dict[str, Node] = {}
        self._occupied: dict[str, Node] = {}
        self._uses: defaultdict[str, dict[str, Need]] = defaultdict(dict)
        self._node_of_pod: dict[str, str] = {}
        self._publishing: asyncio.TimerHandle | None = None
        self._is_serious = False
        trouble = partial(self._changed, serious=True)
        self._core = [
            Watch(api, "/api/v1/nodes", self._see_node, trouble),
            Watch(api, "/api/v1/pods", self._see_pod, trouble),
        ]
        self.kinds = {
            kind: Watch(
                api,
                site.settings.kind_path(kind, site.only_namespace),
                partial(self._see_object, kind),
                trouble,
                labelSelector=f"{names.SITE}={site.id}",
            )
            for kind in site.settings.kinds
        }

    @property
    def trouble(self) -> str:
        return next((watch.trouble for watch in self._core if watch.trouble), "")

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as watching:
            for watch in (*self._core, *self.kinds.values()):
                watching.create_task(watch.run())

    def is_ready(self, node: str) -> bool:
        return node in self._bare and self._bare[node].closed != capacity.NOT_READY

    def _see_node(self, uid: str, item: Manifest | None) -> None:
        if item is None:
            name = self._names.pop(uid)
            if name not in self._names.values():
                del self._bare[name], self.images[name]
        else:
            node = capacity.node_of(self._site.settings, item)
            name = self._names[uid] = node.name
            listed = item["status"].get("images") or []
            self.images[name] = [list(map(sys.intern, image.get("names") or [])) for image in listed]
            if self._bare.get(name) == node:
                return
            self._bare[name] = node
        self._changed(name, serious=True)

    def _see_pod(self, uid: str, pod: Manifest | None) -> None:
        is_own = pod is not None and pod["metadata"].get("labels", {}).get(names.SITE) == self._site.id
        for container in pod["spec"]["containers"] if pod and is_own else ():
            # Most of a pod's size, and never read.
            container.pop("env", None)
            container.pop("command", None)
        self._see_own(self.pods, uid, pod if is_own else None)
        node = pod["spec"].get("nodeName") if pod and not is_own else None
        if pod and node and pod["status"].get("phase") not in ("Succeeded", "Failed"):
            if self._uses[node].get(uid) != (use := capacity.use_of(self._site.settings, pod)):
                self._uses[node][uid], self._node_of_pod[uid] = use, node
                self._changed(node)
        elif node := self._node_of_pod.pop(uid, None):
            del self._uses[node][uid]
            self._changed(node)

    def _see_object(self, kind: str, uid: str, item: Manifest | None) -> None:
        # The items of a list of a built-in kind do not say what they are.
        self._see_own(self.objects, uid, item and item | {"kind": kind})

    def _see_own(self, owned: Owned, uid: str, item: Manifest | None) -> None:
        if changed := owned.see(uid, item):
            self.on_item(changed)

    def _changed(self, node: str = "", *, serious: bool = False) -> None:
        self._occupied.pop(node, None)
        self._is_serious |= serious
        self._publishing = self._publishing or asyncio.get_running_loop().call_later(_GATHER, self._publish)

    def _publish(self) -> None:
        is_serious, self._is_serious, self._publishing = self._is_serious, False, None
        if self.trouble:
            self.nodes = [replace(node, closed=_OUT_OF_REACH) for node in self.nodes]
        else:
            for name in self._bare.keys() - self._occupied.keys():
                self._occupied[name] = capacity.occupied(self._bare[name], self._uses[name].values())
            present = [self._occupied[name] for name in sorted(self._bare)]
            self.nodes = [*present, *capacity.nodes_to_come(self._site.settings, present)]
            self.has_answered.set()
        self.on_nodes(is_serious)
