"""Checks a job against the cluster's settings, at submission and again before each attempt."""

from collections.abc import Callable, Iterator, Sequence

from rota.backends.hostfile import slots_by_role
from rota.backends.kubernetes.objects.manifest import manifest_of, unmasked_containers
from rota.backends.kubernetes.objects.rules import MANIFEST, object_problems
from rota.backends.kubernetes.render import masks, ranks, users
from rota.backends.kubernetes.render.gpus import linked_gpus
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.render.needs import guards_the_cluster, need_of
from rota.backends.kubernetes.render.volumes import mounts_of
from rota.backends.protocol import Validation
from rota.lifecycle.model import Job
from rota.scheduler.resources import Node
from rota.spec.accelerators import may_be_nvidias
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.problems import Problem

_NEEDS_PERMISSION = "needs an administrator's permission, in `kubernetes.allow.{}`"
_UNMASKED = (
    "has no `command` that Rota can wrap, so a secret that it prints is masked in Rota's log, "
    "but not in `kubectl logs`"
)
_REMEDY = (
    "; write the image's entry point out as its `command`, "
    "or have an administrator set `kubernetes.allow.unmasked_logs`"
)


def validate(
    config: ClusterConfig, job: Job, role_path: Callable[[str], KeyPath], nodes: Sequence[Node] = ()
) -> Validation:
    """Returns a job's errors and warnings. `nodes` matter only to the warnings."""
    spec = job.spec
    errors = mounts_of(config.settings, job).problems
    errors += object_problems(config, job) if spec.object else _problems(config, job, role_path)
    if spec.object:
        unmasked = unmasked_containers(manifest_of(job)) if masks.is_needed(job) and not errors else []
        if config.settings.allow.unmasked_logs:
            return Validation(errors, [Problem((*MANIFEST, *path), _UNMASKED) for path in unmasked])
        return Validation([*errors, *(Problem((*MANIFEST, *path), _UNMASKED + _REMEDY) for path in unmasked)])
    warnings = [Problem(role_path(role), text) for role, text in ranks.warnings(spec)]
    for name, role in spec.roles.items():
        warnings += [Problem(role_path(name), text) for text in users.warnings(config, job, role)]
    return Validation(errors, [*warnings, *_lost_links(config, job, role_path, nodes)])


def _lost_links(
    config: ClusterConfig, job: Job, role_path: Callable[[str], KeyPath], nodes: Sequence[Node]
) -> Iterator[Problem]:
    """Warns of one-GPU pods, since GPUs in different pods cannot map each other's memory."""
    spec = job.spec
    has_peers = sum(role.replicas for role in spec.roles.values()) > 1
    if not (has_peers and may_be_nvidias(config.settings.gpu_resource)):
        return
    linked = {
        name: most
        for name in slots_by_role(spec)
        if (most := linked_gpus(need_of(config.settings, spec, spec.roles[name]), nodes)) > 1
    }
    if spec.service or (tasks := sum(spec.roles[name].replicas for name in linked)) < 2:
        return
    first, most = next(iter(linked.items()))
    gpus = max((each for each in range(2, most + 1) if tasks % each == 0), default=min(most, tasks))
    yield Problem(
        (*role_path(first), "resources", "gpu"),
        f"{tasks} pods of one GPU each cannot use NVLink between them, even on one node; if they train "
        f"together, write `replicas: {tasks // gpus}` and `gpu: {gpus}`, with torchrun or mpirun",
    )


def _problems(config: ClusterConfig, job: Job, role_path: Callable[[str], KeyPath]) -> Iterator[Problem]:
    settings, spec = config.settings, job.spec
    for key in ("host_network", "privileged"):
        if getattr(spec, key) and not getattr(settings.allow, key):
            yield Problem((key,), _NEEDS_PERMISSION.format(key))
    if spec.infiniband and not settings.infiniband:
        yield Problem(("infiniband",), "this site has none; an administrator sets `kubernetes.infiniband`")
    for name, role in spec.roles.items():
        here, resources = role_path(name), role.resources
        if not (role.image or spec.image or settings.image):
            yield Problem(here, "needs an `image` to run on Kubernetes, such as `image: python:3.12`")
        for port, each in role.ports.items():
            if each.node_port and not settings.allow.node_ports:
                message = f"{_NEEDS_PERMISSION.format('node_ports')}; `rota url` does not"
                yield Problem((*here, "ports", port, "node_port"), message)
        for toleration in (*spec.tolerations, *role.tolerations):
            if guards_the_cluster(toleration.key) and not settings.allow.privileged:
                yield Problem(
                    (*here, "tolerations"), f"{toleration.key} {_NEEDS_PERMISSION.format('privileged')}"
                )
        if 0 < resources.gpu < 1 and not settings.gpu_sharing:
            advice = "ask for a whole one, or have `kubernetes.gpu_sharing` set"
            yield Problem((*here, "resources", "gpu"), f"this cluster does not share GPUs; {advice}")
        if resources.shm and resources.memory and resources.shm > resources.memory:
            message = "counts as memory, and is more than `memory`; raise that"
            yield Problem((*here, "resources", "shm"), message)
