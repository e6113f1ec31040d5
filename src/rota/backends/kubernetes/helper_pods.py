"""Runs short-lived pods that reach checkpoints, so that the server need not mount their volume."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from rota.backends.kubernetes.client import status
from rota.backends.kubernetes.client.api import Api, pod_path
from rota.backends.kubernetes.client.cluster import Cluster
from rota.backends.kubernetes.client.exec import execute
from rota.backends.kubernetes.render import names, pods, scripts
from rota.backends.kubernetes.render.names import SIDECAR, ClusterConfig
from rota.backends.kubernetes.render.needs import need_of
from rota.backends.kubernetes.render.volumes import Mounts, checkpoint_mount
from rota.backends.kubernetes.settings import Manifest
from rota.errors import Conflict, Unavailable
from rota.lifecycle.model import Job

_TIMEOUT = 300
_MAX_LIFETIME = 6 * 3600
"""This limit ends the helper pod of a server that died, which the leader then deletes."""


Folders = Mapping[str, tuple[Job, str]]
"""Each path in a helper pod maps to a job and the name of one of its folders on the volume."""


def manifest_for(config: ClusterConfig, job: Job, folders: Folders) -> Manifest:
    """Returns a helper pod that runs as `job` would, and sees only these folders."""
    settings, mounts = config.settings, Mounts()
    for path, (owner, folder) in folders.items():
        if mount := checkpoint_mount(settings, owner, folder, path, mounts):
            mounts.add(mount)
    role = next(iter(job.spec.roles.values()))
    # The job's image is on the nodes already. One that needs the job's own sign-in cannot be used.
    image = None if job.spec.registry else role.image or job.spec.image or settings.image
    sidecar = pods.sidecar(config, job, image or settings.helper_image)
    sidecar["volumeMounts"] = [pods.HOME_MOUNT, *mounts.volume_mounts()]
    wanted = need_of(settings, job.spec, role).constraints
    owners = pods.owners(config, job, mounts, {path: each[0] for path, each in folders.items()})
    spec = {
        "containers": [*owners, sidecar],
        "volumes": mounts.volumes(),
        "imagePullSecrets": [{"name": name} for name in settings.image_pull_secrets],
        "tolerations": pods.tolerations(wanted.tolerances),
        "activeDeadlineSeconds": _MAX_LIFETIME,
        "terminationGracePeriodSeconds": 1,
    }
    metadata = config.metadata(job, f"rota-{job.id}-helper-{os.urandom(4).hex()}")
    metadata["labels"][names.HELPER] = "true"
    del metadata["labels"][names.ATTEMPT]
    return pods.pod(config, job, mounts, metadata, spec)


@asynccontextmanager
async def running(api: Api, cluster: Cluster, manifest: Manifest) -> AsyncIterator[str]:
    """Runs a helper pod and yields its API path. Raises Conflict if it can never run."""
    metadata = manifest["metadata"]
    job_id, name = metadata["labels"][names.JOB], metadata["name"]
    path = pod_path(metadata["namespace"], name)
    failure = f"cannot reach the checkpoints of job {job_id}"
    await api.create(manifest)
    try:
        for _ in range(_TIMEOUT * 20):
            pod = cluster.pods.of(job_id).get(name, {})
            if status.runs(pod, SIDECAR):
                break
            has_ended = status.has_finished(pod) or "terminated" in status.state(pod, SIDECAR)
            if has_ended or status.pull_failure(pod):
                raise Conflict(f"{failure}: {status.waiting_reason(pod) or 'no pod ran'}")
            await asyncio.sleep(0.05)
        else:
            raise Unavailable(f"{failure}: {status.waiting_reason(pod) or 'no pod came up'}")
        if any(each["name"] == names.OWNER for each in manifest["spec"]["containers"]):
            try:
                async with asyncio.timeout(_TIMEOUT):
                    await execute(api, path, SIDECAR, scripts.AWAIT_OWNER)
            except TimeoutError:
                raise Unavailable(f"the folders of job {job_id} were not handed to their user") from None
        yield path
    finally:
        with suppress(Unavailable):
            await execute(api, path, SIDECAR, scripts.STOP_SIDECAR)
        with suppress(Unavailable):
            # The pod holds no resources, so nothing need wait for the kubelet to confirm.
            await api.delete(path, gracePeriodSeconds=0)
