"""What the site has against a job. It is asked at submission, and again before each attempt."""

from collections.abc import Callable, Iterator, Sequence

from rota.backends.hostfile import slots_by_role
from rota.backends.kubernetes.objects.manifest import manifest_of, unmasked_containers
from rota.backends.kubernetes.objects.rules import MANIFEST, object_problems
from rota.backends.kubernetes.plan import masks, ranks, users
from rota.backends.kubernetes.plan.gpus import linked_gpus
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.plan.needs import guards_the_cluster, need_of
from rota.backends.kubernetes.plan.volumes import mounts_of
from rota.backends.protocol import Review
from rota.lifecycle.model import Job
from rota.scheduler.resources import Node
from rota.spec.accelerators import may_be_nvidias
from rota.spec.document import KeyPath
from rota.spec.problems import Problem

_UNMASKED = (
    "has no `command` that Rota can wrap, so a secret that it prints is masked in Rota's log, "
    "but not in `kubectl logs`"
)
_REMEDY = (
    "; write the image's entry point out as its `command`, "
    "or have an administrator set `kubernetes.allow.unmasked_logs`"
)


def review(site: Site, job: Job, role_path: Callable[[str], KeyPath], nodes: Sequence[Node] = ()) -> Review:
    """`nodes` matter only to the warnings."""
    spec = job.spec
    mounts = mounts_of(site.settings, job)
    errors = [
        *mounts.problems,
        *(object_problems(site, job) if spec.object else _problems(site, job, role_path)),
    ]
    if spec.object:
        unmasked = unmasked_containers(manifest_of(job)) if masks.is_needed(job) and not errors else []
        if site.settings.allow.unmasked_logs:
            return Review(errors, [Problem((*MANIFEST, *path), _UNMASKED) for path in unmasked])
        return Review([*errors, *(Problem((*MANIFEST, *path), _UNMASKED + _REMEDY) for path in unmasked)])
    warnings = [Problem(role_path(role), text) for role, text in ranks.warnings(spec)]
    for name, role in spec.roles.items():
        warnings += [Problem(role_path(name), text) for text in users.warnings(site, job, role)]
    return Review(errors, [*warnings, *_lost_links(site, job, role_path, nodes)])


def _lost_links(
    site: Site, job: Job, role_path: Callable[[str], KeyPath], nodes: Sequence[Node]
) -> Iterator[Problem]:
    """GPUs in different pods cannot map each other's memory, even on one node."""
    spec = job.spec
    if not may_be_nvidias(site.settings.gpu_resource):
        return
    linked = {
        name: most
        for name in slots_by_role(spec)
        if (most := linked_gpus(need_of(site.settings, spec, spec.roles[name]), nodes)) > 1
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


def _problems(site: Site, job: Job, role_path: Callable[[str], KeyPath]) -> Iterator[Problem]:
    settings, spec = site.settings, job.spec
    for key in ("host_network", "privileged"):
        if getattr(spec, key) and not getattr(settings.allow, key):
            yield Problem((key,), f"needs an administrator's permission, in `kubernetes.allow.{key}`")
    if spec.infiniband and not settings.infiniband:
        yield Problem(("infiniband",), "this site has none; an administrator sets `kubernetes.infiniband`")
    for name, role in spec.roles.items():
        here, resources = role_path(name), role.resources
        if not (role.image or spec.image or settings.image):
            yield Problem(here, "needs an `image` to run on Kubernetes, such as `image: python:3.12`")
        for port in (
            port for port, each in role.ports.items() if each.node_port and not settings.allow.node_ports
        ):
            message = (
                "needs an administrator's permission, in `kubernetes.allow.node_ports`; `rota url` does not"
            )
            yield Problem((*here, "ports", port, "node_port"), message)
        for toleration in (*spec.tolerations, *role.tolerations):
            if guards_the_cluster(toleration.key) and not settings.allow.privileged:
                message = "needs an administrator's permission, in `kubernetes.allow.privileged`"
                yield Problem((*here, "tolerations"), f"{toleration.key} {message}")
        if 0 < resources.gpu < 1 and not settings.gpu_sharing:
            message = (
                "this cluster does not share GPUs; ask for a whole one, or have `kubernetes.gpu_sharing` set"
            )
            yield Problem((*here, "resources", "gpu"), message)
        if resources.shm and resources.memory and resources.shm > resources.memory:
            yield Problem(
                (*here, "resources", "shm"), "counts as memory, and is more than `memory`; raise that"
            )
