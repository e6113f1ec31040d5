"""Keeps each replica's view of the cluster: its nodes, what is free on them, and this site's objects."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rota.backends.kubernetes.client import capacity
from rota.backends.kubernetes.client.api import Api
from rota.backends.kubernetes.client.watch import Watch
from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.settings import Manifest
from rota.scheduler.resources import Node, ResourceRequest

_DEBOUNCE_SECONDS = 0.02
_UNREACHABLE = "out of reach while Kubernetes does not answer"


class ObjectIndex:
    """Indexes this site's objects of one kind by job and name. A claimed pod is listed under its alias."""

    def __init__(self) -> None:
        self.by_job: dict[str, dict[str, Manifest]] = {}
        self._places: dict[str, tuple[str, str]] = {}

    def of(self, job_id: str) -> dict[str, Manifest]:
        return self.by_job.get(job_id, {})

    def observe(self, uid: str, item: Manifest | None) -> Manifest | None:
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
    """Holds the watched state. Other threads read only the nodes, `images`, `error` and single pods."""

    def __init__(self, api: Api, config: ClusterConfig) -> None:
        self.nodes: Sequence[Node] = ()
        self.nodes_by_name: Mapping[str, Node] = {}
        self.images: dict[str, list[list[str]]] = {}
        """Each node maps to the names of every image that it has."""
        self.pods, self.objects = ObjectIndex(), ObjectIndex()
        self.on_item: Callable[[Manifest], None] = lambda _: None
        """This callback gets each of the site's objects when it changes, and again when it is gone."""
        self.on_nodes: Callable[[bool], None] = lambda _: None
        """This callback's argument is true if running tasks may be affected, and not only free capacity."""
        self.has_answered = asyncio.Event()
        self._config = config
        self._names: dict[str, str] = {}
        self._bare: dict[str, Node] = {}
        self._occupied: dict[str, Node] = {}
        self._uses: defaultdict[str, dict[str, ResourceRequest]] = defaultdict(dict)
        self._node_of_pod: dict[str, str] = {}
        self._publishing: asyncio.TimerHandle | None = None
        self._affects_tasks = False
        on_error = partial(self._changed, affects_tasks=True)
        self._core = [
            Watch(api, "/api/v1/nodes", self._on_node, on_error),
            Watch(api, "/api/v1/pods", self._on_pod, on_error),
        ]
        self.kinds = {
            kind: Watch(
                api,
                config.settings.kind_path(kind, config.only_namespace),
                partial(self._on_object, kind),
                on_error,
                labelSelector=f"{names.SITE}={config.site_id}",
            )
            for kind in config.settings.kinds
        }

    @property
    def error(self) -> str:
        return next((watch.error for watch in self._core if watch.error), "")

    async def watch(self) -> None:
        async with asyncio.TaskGroup() as watching:
            for watch in (*self._core, *self.kinds.values()):
                watching.create_task(watch.run())

    def is_ready(self, node: str) -> bool:
        return node in self._bare and self._bare[node].closed != capacity.NOT_READY

    def _on_node(self, uid: str, item: Manifest | None) -> None:
        if item is None:
            name = self._names.pop(uid)
            if name not in self._names.values():
                del self._bare[name], self.images[name]
        else:
            node = capacity.node_of(self._config.settings, item)
            name = self._names[uid] = node.name
            listed = item["status"].get("images") or []
            self.images[name] = [list(map(sys.intern, image.get("names") or [])) for image in listed]
            if self._bare.get(name) == node:
                return
            self._bare[name] = node
        self._changed(name, affects_tasks=True)

    def _on_pod(self, uid: str, pod: Manifest | None) -> None:
        is_own = pod is not None and pod["metadata"].get("labels", {}).get(names.SITE) == self._config.site_id
        for container in pod["spec"]["containers"] if pod and is_own else ():
            # The variables are most of a pod's size, and are never read.
            container.pop("env", None)
            container.pop("command", None)
        self._on_own_object(self.pods, uid, pod if is_own else None)
        node = pod["spec"].get("nodeName") if pod and not is_own else None
        if pod and node and pod["status"].get("phase") not in ("Succeeded", "Failed"):
            if self._uses[node].get(uid) != (use := capacity.use_of(self._config.settings, pod)):
                self._uses[node][uid], self._node_of_pod[uid] = use, node
                self._changed(node)
        elif node := self._node_of_pod.pop(uid, None):
            del self._uses[node][uid]
            self._changed(node)

    def _on_object(self, kind: str, uid: str, item: Manifest | None) -> None:
        # The items of a list of a built-in kind do not say what they are.
        self._on_own_object(self.objects, uid, item and item | {"kind": kind})

    def _on_own_object(self, owned: ObjectIndex, uid: str, item: Manifest | None) -> None:
        if changed := owned.observe(uid, item):
            self.on_item(changed)

    def _changed(self, node: str = "", *, affects_tasks: bool = False) -> None:
        self._occupied.pop(node, None)
        self._affects_tasks |= affects_tasks
        if self._publishing is None:
            self._publishing = asyncio.get_running_loop().call_later(_DEBOUNCE_SECONDS, self._publish)

    def _publish(self) -> None:
        affects_tasks, self._affects_tasks, self._publishing = self._affects_tasks, False, None
        if self.error:
            self.nodes = [replace(node, closed=_UNREACHABLE) for node in self.nodes]
        else:
            for name in self._bare.keys() - self._occupied.keys():
                self._occupied[name] = capacity.occupied(self._bare[name], self._uses[name].values())
            present = [self._occupied[name] for name in sorted(self._bare)]
            nodes = [*present, *capacity.nodes_to_come(self._config.settings, present)]
            self.nodes_by_name = {node.name: node for node in nodes}
            self.nodes = nodes
            self.has_answered.set()
        self.on_nodes(affects_tasks)
