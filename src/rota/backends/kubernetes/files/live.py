"""Lists the files in a job's running pods. Every method blocks."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import Api, pod_path
from rota.backends.kubernetes.client.cluster import Cluster
from rota.backends.kubernetes.client.sidecar import Sidecar
from rota.backends.kubernetes.files.listing import Listing
from rota.backends.kubernetes.files.saved import SavedFiles
from rota.backends.kubernetes.files.task_files import TaskFiles, TaskFolder
from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.render.areas import FilePlan
from rota.errors import Unavailable
from rota.lifecycle.model import Job, RunKey
from rota.store.stores import Stores

_MAX_CONCURRENT = 16
_WATCH_LAG = 0.5


class LivePods:
    def __init__(self, loop: asyncio.AbstractEventLoop, api: Api, cluster: Cluster, stores: Stores) -> None:
        self._loop, self._api, self._cluster, self._stores = loop, api, cluster, stores

    def folders(
        self, job: Job, keys: list[RunKey], plan: FilePlan
    ) -> tuple[dict[str, str], dict[str, TaskFolder]]:
        """Returns the trees that the job holds, and the folders of each of these runs that has a pod."""
        with ThreadPoolExecutor(_MAX_CONCURRENT) as pool:
            listings = list(filter(None, pool.map(lambda key: self._list_files(job, key, plan), keys)))
        # The trees are read last, since a pod that goes meanwhile has saved its files by then.
        saved = SavedFiles(self._stores, job)
        held = saved.held()
        folders = (folder for files, listing in listings for folder in files.folders(listing, saved, held))
        return held, {folder.name: folder for folder in folders}

    def _list_files(self, job: Job, key: RunKey, plan: FilePlan) -> tuple[TaskFiles, Listing] | None:
        pod = self._cluster.pods.of(job.id).get(names.pod_name(key))
        if not (pod and status.runs(pod, names.SIDECAR)):
            return None
        path = pod_path(pod["metadata"]["namespace"], pod["metadata"]["name"])
        files = TaskFiles(self._stores, job, key, plan, Sidecar(self._loop, self._api, path))
        try:
            return (files, listing) if (listing := files.list_files()) else None
        except Unavailable as error:
            time.sleep(_WATCH_LAG)
            pod = self._cluster.pods.of(job.id).get(names.pod_name(key))
            if self._cluster.error or status.runs(pod, names.TASK_CONTAINER):
                problem = f"cannot read the files of a running task of job {job.id}: {error}"
                raise Unavailable(problem) from None
            return None
