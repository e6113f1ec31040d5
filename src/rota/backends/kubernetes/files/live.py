"""Reads a job's files as they are now, from the store and from its running pods. It blocks."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from rota.backends.kubernetes.files.listing import Listing
from rota.backends.kubernetes.files.saved import Saved
from rota.backends.kubernetes.files.task_files import TaskFiles, TaskFolder
from rota.backends.kubernetes.link.api import Api, pod_path
from rota.backends.kubernetes.link.cluster import Cluster
from rota.backends.kubernetes.link.streams import Keeper
from rota.backends.kubernetes.plan import names
from rota.backends.kubernetes.plan.areas import FilePlan
from rota.backends.kubernetes.run import status
from rota.errors import Unavailable
from rota.lifecycle.model import Job, RunKey
from rota.store.stores import Stores

_AT_ONCE = 16
_TIME_TO_HEAR = 0.5


class LivePods:
    def __init__(self, loop: asyncio.AbstractEventLoop, api: Api, cluster: Cluster, stores: Stores) -> None:
        self._loop, self._api, self._cluster, self._stores = loop, api, cluster, stores

    def folders(
        self, job: Job, keys: list[RunKey], plan: FilePlan
    ) -> tuple[dict[str, str], dict[str, TaskFolder]]:
        """The trees that the job holds, and the folders of those of these runs that have a pod."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            looks = list(filter(None, pool.map(lambda key: self._look(job, key, plan), keys)))
        # The trees are read last, since a pod that goes meanwhile has saved its files by then.
        saved = Saved(self._stores, job)
        held = saved.held()
        folders = (folder for files, listing in looks for folder in files.folders(listing, saved, held))
        return held, {folder.name: folder for folder in folders}

    def _look(self, job: Job, key: RunKey, plan: FilePlan) -> tuple[TaskFiles, Listing] | None:
        pod = self._cluster.pods.of(job.id).get(names.pod_name(key))
        if not (pod and status.runs(pod, names.KEEPER)):
            return None
        keeper = Keeper(
            self._loop, self._api, pod_path(pod["metadata"]["namespace"], pod["metadata"]["name"])
        )
        files = TaskFiles(self._stores, job, key, plan, keeper)
        try:
            return (files, listing) if (listing := files.look()) else None
        except Unavailable as error:
            time.sleep(_TIME_TO_HEAR)
            pod = self._cluster.pods.of(job.id).get(names.pod_name(key))
            if self._cluster.trouble or status.runs(pod, names.TASK_CONTAINER):
                raise Unavailable(
                    f"cannot read the files of a running task of job {job.id}: {error}"
                ) from None
            return None
