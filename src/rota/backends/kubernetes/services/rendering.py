"""Splits a replica's pod into a template that replicas share, and the patch that claims one pod.

A Deployment is named after its template. So replicas whose pods must differ get different Deployments.
"""

import hashlib
import json
from copy import deepcopy
from typing import Any

from rota.backends.kubernetes.render import names, pods
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.render.shared import VOLCANO_GROUP, manifest
from rota.backends.kubernetes.services import kinds
from rota.backends.kubernetes.settings import Manifest
from rota.backends.protocol import Rendering
from rota.lifecycle.model import Job
from rota.lifecycle.services import served_as

_PORT = "http"
_FROM_LABELS = {"ROTA_JOB_ID": names.JOB, "ROTA_ATTEMPT": names.ATTEMPT}
_IDENTITY = [
    {"name": name, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}}
    for name, label in _FROM_LABELS.items()
]
_UNNAMED = "<deployment>"


def render_replica(
    config: ClusterConfig, job: Job, plain: Rendering, secrets_set_at: list[float]
) -> Rendering:
    """Renders a replica from `plain`, the rendering that it would have as a job."""
    service, attempt = served_as(job), names.attempt_name(job.id, job.attempt)
    (pod,) = plain["pods"]
    template, claim = _split_template(job, pod)
    _add_probe(job, template["spec"], plain["named_ports"][0][service["port"]])
    for holder, key in _secret_references(template["spec"]):
        holder[key] = _renamed(holder[key], attempt, _UNNAMED)
    secrets = [each for each in plain["shared"] if each["kind"] == "Secret"]
    # `ssh` and port tokens have secrets that are made for one replica.
    own = attempt if job.spec.ssh or job.spec.has_port_token else None
    secret_data = [each["stringData"] for each in secrets]
    alike = [config.settings.services, template, secret_data, secrets_set_at, own]
    name = f"rota-{job.parent}-{hashlib.sha256(json.dumps(alike).encode()).hexdigest()[:8]}"

    template = _renamed(template, _UNNAMED, name)
    template["metadata"]["labels"][names.DEPLOYMENT] = name
    labels = {key: text for key, text in config.labels(job).items() if key != names.ATTEMPT}
    labels |= {key: template["metadata"]["labels"][key] for key in (names.JOB, names.SERVICE)}
    metadata = {"name": name, "namespace": plain["namespace"], "labels": labels}
    kind = kinds.KSERVE if config.settings.services == "kserve" else kinds.DEPLOYMENT
    common = [
        each | {"metadata": metadata | {"name": each["metadata"]["name"].replace(attempt, name)}}
        for each in secrets
    ]
    return {key: value for key, value in plain.items() if key != "pods"} | {
        "shared": [each for each in plain["shared"] if each["kind"] != "Secret"],
        "common": common + ([_service(metadata)] if kind is kinds.DEPLOYMENT else []),
        "object": kind.manifest(metadata, template, service["replicas"]),
        "claim": claim,
    }


def _split_template(job: Job, pod: Manifest) -> tuple[Manifest, Manifest]:
    """Returns the template and the claim, which has only what may change while a pod is held."""
    spec, labels, annotations = deepcopy(pod["spec"]), *map(pod["metadata"].get, ("labels", "annotations"))
    pinned = spec.get("affinity", {}).pop("nodeAffinity", None)
    placement = {
        "nodeSelector": spec.pop("nodeSelector", None),
        "affinity": pinned and {"nodeAffinity": pinned},
    }
    personal = {key: annotations[key] for key in ("rota/name", VOLCANO_GROUP) if key in annotations}
    claim = {
        "metadata": {
            "labels": {names.JOB: job.id, names.ATTEMPT: str(job.attempt), names.SERVING: "true"},
            "annotations": personal | {names.POD_ALIAS: pod["metadata"]["name"]},
        },
        "spec": {key: value for key, value in placement.items() if value},
    }
    for container in spec["containers"]:
        _read_identity_from_labels(job, container)
    # Among the task's containers, the one that prepares folders would restart for ever, and never be ready.
    owners = [each for each in spec["containers"] if each["name"] == names.OWNER]
    spec["containers"] = [each for each in spec["containers"] if each not in owners]
    spec |= {"restartPolicy": "Always", "affinity": spec.get("affinity") or None}
    first = [*spec.pop("initContainers", []), *owners]
    gates = [{"name": names.SCHEDULING_GATE}]
    spec = pods.merged(spec, {"schedulingGates": gates, "initContainers": first or None})
    of_service = {names.JOB: job.parent, names.SERVICE: names.slug(served_as(job)["name"])}
    metadata = {
        "labels": pods.merged(labels, of_service | {names.ATTEMPT: None}),
        "annotations": pods.merged(annotations, dict.fromkeys(personal)),
    }
    return {"metadata": {key: value for key, value in metadata.items() if value}, "spec": spec}, claim


def _read_identity_from_labels(job: Job, container: Manifest) -> None:
    own_folders = [each for each in container.get("volumeMounts", []) if job.id in each.get("subPath", "")]
    for mount in own_folders:
        mount["subPathExpr"] = pods.literal(mount.pop("subPath")).replace(job.id, "$(ROTA_JOB_ID)")
    if own_folders or container["name"] == names.TASK_CONTAINER:
        shared_as = {job.id: "$(ROTA_JOB_ID)", f"{job.id}-{job.attempt}": "$(ROTA_JOB_ID)-$(ROTA_ATTEMPT)"}
        container["env"] = _IDENTITY + [
            each | {"value": shared_as[each["value"]]} if each.get("value") in shared_as else each
            for each in container.get("env", [])
            if each["name"] not in _FROM_LABELS
        ]


def _add_probe(job: Job, spec: Manifest, port: int) -> None:
    task = next(each for each in spec["containers"] if each["name"] == names.TASK_CONTAINER)
    others = [each for each in task.get("ports", []) if each["containerPort"] != port]
    # KServe serves the first port, and its Service needs a name for each.
    task["ports"] = [
        {"name": _PORT, "containerPort": port} | ({"hostPort": port} if job.spec.host_network else {}),
        *({"name": f"p{each['containerPort']}"} | each for each in others),
    ]
    check: Manifest = {"tcpSocket": {"port": _PORT}}
    # A token in a probe would be no secret.
    if (path := served_as(job)["ready"]) and not job.spec.has_port_token:
        headers = [{"name": "Host", "value": "localhost"}]
        check = {"httpGet": {"path": path, "port": _PORT, "httpHeaders": headers}}
    task.setdefault("readinessProbe", check | {"periodSeconds": 2, "timeoutSeconds": 2})


def _secret_references(spec: Manifest) -> list[tuple[Manifest, str]]:
    variables = (each for container in spec["containers"] for each in container.get("env", []))
    return [
        *((each, "valueFrom") for each in variables if "valueFrom" in each),
        *((spec, key) for key in ("volumes", "imagePullSecrets") if key in spec),
    ]


def _renamed(value: object, old: str, new: str) -> Any:
    return json.loads(json.dumps(value).replace(old, new))


def _service(metadata: Manifest) -> Manifest:
    """Returns the Service, which is named after Rota's service and so leads to every version."""
    labels = {key: text for key, text in metadata["labels"].items() if key != names.JOB}
    selector = {key: labels[key] for key in (names.SITE, names.SERVICE)} | {names.SERVING: "true"}
    spec = {"selector": selector, "ports": [{"name": _PORT, "port": 80, "targetPort": _PORT}]}
    return manifest("v1", "Service", metadata | {"name": names.service_name(labels), "labels": labels}, spec)
