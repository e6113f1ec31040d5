"""Renders jobs for Kubernetes with no cluster."""

from rota.backends.kubernetes.link.capacity import nodes_to_come
from rota.backends.kubernetes.objects.rendering import render_object
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.plan.needs import need_of
from rota.backends.kubernetes.plan.rendering import render
from rota.backends.kubernetes.plan.review import review
from rota.backends.kubernetes.serving.rendering import render_replica
from rota.backends.kubernetes.settings import KubernetesSettings
from rota.backends.ports import PortPool
from rota.lifecycle import attempts
from rota.lifecycle.services import make_replica
from rota.scheduler.gangs import Shape
from rota.scheduler.ledger import roles_of
from rota.scheduler.placement import first_fit
from rota.scheduler.resources import Node, Room
from rota.spec.document import document_of
from rota.spec.problems import validate
from tests.support.jobs import job_of


def node(name, model="", **labels):
    others = dict.fromkeys(["pods", "rdma/hca", "example.org/fpga", "nvidia.com/gpu.shared"], 100)
    return Node(name, 64_000, 2**40, 4, numbers_gpus=False, gpu_model=model, others=others, labels=labels)


NODES = (node("a"), node("b"))


def _reviewed(keys, owner, settings, nodes=NODES):
    settings = validate(
        KubernetesSettings, document_of({"users": {owner: {"uid": 0, "gid": 0}}} | settings, "config")
    )
    site = Site(settings, "site", settings.namespace or "default", "admin")
    job = job_of(keys if "object" in keys else {"command": "true", "image": "image"} | keys, owner, "j1")
    return site, job, review(site, job, lambda _: (), nodes)


def errors_of(keys, **settings):
    return "\n".join(
        f"{'.'.join(map(str, path))}: {text}" for path, text in _reviewed(keys, "alice", settings)[2].errors
    )


def plan_of(keys, owner="alice", nodes=NODES, **settings):
    """The rendering, with the job and its warnings; or None if it does not fit."""
    site, job, verdict = _reviewed(keys, owner, settings, nodes)
    assert not verdict.errors
    plan = _placed_and_rendered(site, job, nodes, PortPool(lambda _: True))
    return plan and plan | {"job": job, "warnings": " ".join(warning.message for warning in verdict.warnings)}


def replica_plans(keys, **settings):
    """Of a service's first two."""
    site, service, _ = _reviewed({"name": "app", "ports": ["web"], "service": {}} | keys, "alice", settings)
    service.progress, pool = {"total": 2}, PortPool(lambda _: True)
    replicas = [make_replica(service, 0) for _ in range(2)]
    nodes = [node("a", pool="a")]
    return [
        render_replica(site, each, _placed_and_rendered(site, each, nodes, pool), []) for each in replicas
    ]


def _placed_and_rendered(site, job, nodes, pool):
    nodes = [*nodes, *nodes_to_come(site.settings, nodes)]
    needs = {name: need_of(site.settings, job.spec, role) for name, role in job.spec.roles.items()}
    if (placements := first_fit(Shape(roles_of(job.spec, lambda _: needs)), map(Room.empty, nodes))) is None:
        return None
    attempts.begin(job, placements, 0)
    return render_object(site, job) if job.spec.object else render(site, job, nodes, pool)


def task_of(pod):
    return next(container for container in pod["spec"]["containers"] if container["name"] == "task")


def variables_of(pod):
    return {variable["name"]: variable.get("value") for variable in task_of(pod)["env"]}
