"""Renders jobs for Kubernetes with no cluster."""

from rota.backends.kubernetes import validation
from rota.backends.kubernetes.client.capacity import nodes_to_come
from rota.backends.kubernetes.objects.rendering import render_object
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.render.needs import need_of
from rota.backends.kubernetes.render.rendering import render
from rota.backends.kubernetes.services.rendering import render_replica
from rota.backends.kubernetes.settings import KubernetesSettings
from rota.backends.ports import PortPool
from rota.lifecycle import attempts
from rota.lifecycle.services import make_replica
from rota.lifecycle.status import ServiceStatus
from rota.scheduler.job_adapter import roles_of
from rota.scheduler.placement.search import first_fit
from rota.scheduler.requests import Shape
from rota.scheduler.resources import Node, NodeState
from rota.spec.yaml.document import document_of
from rota.spec.yaml.problems import validate
from tests.support.jobs import job_of


def node(name, model="", **labels):
    others = dict.fromkeys(["pods", "rdma/hca", "example.org/fpga", "nvidia.com/gpu.shared"], 100)
    return Node(name, 64_000, 2**40, 4, numbers_gpus=False, gpu_model=model, others=others, labels=labels)


NODES = (node("a"), node("b"))


def _validated(keys, owner, settings, nodes=NODES):
    settings = validate(
        KubernetesSettings, document_of({"users": {owner: {"uid": 0, "gid": 0}}} | settings, "config")
    )
    config = ClusterConfig(settings, "site", settings.namespace or "default", "admin")
    job = job_of(keys if "object" in keys else {"command": "true", "image": "image"} | keys, owner, "j1")
    return config, job, validation.validate(config, job, lambda _: (), nodes)


def errors_of(keys, **settings):
    return "\n".join(
        f"{'.'.join(map(str, path))}: {text}" for path, text in _validated(keys, "alice", settings)[2].errors
    )


def plan_of(keys, owner="alice", nodes=NODES, batch=None, **settings):
    """The rendering, with the job and its warnings; or None if it does not fit."""
    config, job, verdict = _validated(keys, owner, settings, nodes)
    assert not verdict.errors
    plan = _placed_and_rendered(config, job, nodes, PortPool(lambda _: True), batch)
    return plan and plan | {"job": job, "warnings": " ".join(warning.message for warning in verdict.warnings)}


def replica_plans(keys, **settings):
    """Of a service's first two."""
    config, service, _ = _validated(
        {"name": "app", "ports": ["web"], "service": {}} | keys, "alice", settings
    )
    service.status, pool = ServiceStatus(total=2), PortPool(lambda _: True)
    replicas = [make_replica(service, 0) for _ in range(2)]
    nodes = [node("a", pool="a")]
    return [
        render_replica(config, each, _placed_and_rendered(config, each, nodes, pool), []) for each in replicas
    ]


def _placed_and_rendered(config, job, nodes, pool, batch=None):
    nodes = [*nodes, *nodes_to_come(config.settings, nodes)]
    needs = {name: need_of(config.settings, job.spec, role) for name, role in job.spec.roles.items()}
    if (
        placements := first_fit(Shape(roles_of(job.spec, lambda _: needs)), map(NodeState.empty, nodes))
    ) is None:
        return None
    attempts.begin(job, placements, 0)
    return (
        render_object(config, job)
        if job.spec.object
        else render(config, job, {n.name: n for n in nodes}, pool, batch)
    )


def task_of(pod):
    return next(container for container in pod["spec"]["containers"] if container["name"] == "task")


def variables_of(pod):
    return {variable["name"]: variable.get("value") for variable in task_of(pod)["env"]}
