"""Short-lived pods that reach checkpoints, whose volume the server itself need not mount."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from rota.backends.kubernetes.link.api import Api, pod_path
from rota.backends.kubernetes.link.cluster import Cluster
from rota.backends.kubernetes.link.execute import execute
from rota.backends.kubernetes.plan import names, pods, scripts
from rota.backends.kubernetes.plan.names import KEEPER, Site
from rota.backends.kubernetes.plan.needs import need_of
from rota.backends.kubernetes.plan.volumes import Mounts, checkpoint_mount
from rota.backends.kubernetes.run import status
from rota.backends.kubernetes.settings import Manifest
from rota.errors import Conflict, Unavailable
from rota.lifecycle.model import Job

_PATIENCE = 300
_LONGEST_LIFE = 6 * 3600
"""Ends the pod of a replica that died, which the leader then deletes."""


Folders = Mapping[str, tuple[Job, str]]
"""By the path at which an errand sees it: a job, and the name of one of its folders on the volume."""


def manifest_for(site: Site, job: Job, folders: Folders) -> Manifest:
    """It runs as `job` would, and sees these folders and nothing else."""
    settings, mounts = site.settings, Mounts()
    for path, (owner, folder) in folders.items():
        if mount := checkpoint_mount(settings, owner, folder, path, mounts):
            mounts.add(mount)
    role = next(iter(job.spec.roles.values()))
    # The job's image is on the nodes already. One that needs the job's own sign-in cannot be used.
    image = None if job.spec.registry else role.image or job.spec.image or settings.image
    keeper = pods.keeper(site, job, image or settings.helper_image)
    keeper["volumeMounts"] = [pods.HOME_MOUNT, *mounts.volume_mounts()]
    wanted = need_of(settings, job.spec, role).constraints
    spec = {
        "containers": [
            *pods.owners(site, job, mounts, {path: each[0] for path, each in folders.items()}),
            keeper,
        ],
        "volumes": mounts.volumes(),
        "imagePullSecrets": [{"name": name} for name in settings.image_pull_secrets],
        "tolerations": pods.tolerations(wanted.tolerances),
        "activeDeadlineSeconds": _LONGEST_LIFE,
        "terminationGracePeriodSeconds": 1,
    }
    metadata = pods.merged(
        site.metadata(job, f"rota-{job.id}-errand-{os.urandom(4).hex()}"), {"labels": {names.ERRAND: "true"}}
    )
    del metadata["labels"][names.ATTEMPT]
    return pods.pod(site, job, mounts, metadata, spec)


@asynccontextmanager
async def errand(api: Api, cluster: Cluster, manifest: Manifest) -> AsyncIterator[str]:
    """The path of the running pod. Raises Conflict if it can never run."""
    metadata = manifest["metadata"]
    job_id, name = metadata["labels"][names.JOB], metadata["name"]
    path = pod_path(metadata["namespace"], name)
    await api.create(manifest)
    try:
        for _ in range(_PATIENCE * 20):
            pod = cluster.pods.of(job_id).get(name, {})
            if status.runs(pod, KEEPER):
                break
            if status.pull_failure(pod) or status.is_over(pod) or "terminated" in status.state(pod, KEEPER):
                raise Conflict(
                    f"cannot reach the checkpoints of job {job_id}: {status.hindrance(pod) or 'no pod ran'}"
                )
            await asyncio.sleep(0.05)
        else:
            raise Unavailable(
                f"cannot reach the checkpoints of job {job_id}: {status.hindrance(pod) or 'no pod came up'}"
            )
        if any(each["name"] == names.OWNER for each in manifest["spec"]["containers"]):
            try:
                async with asyncio.timeout(_PATIENCE):
                    await execute(api, path, KEEPER, scripts.AWAIT_OWNER)
            except TimeoutError:
                raise Unavailable(f"the folders of job {job_id} were not handed to their user") from None
        yield path
    finally:
        with suppress(Unavailable):
            await execute(api, path, KEEPER, scripts.RELEASE)
        with suppress(Unavailable):
            # It holds no resources, so nothing need wait for the kubelet to confirm.
            await api.delete(path, gracePeriodSeconds=0)
