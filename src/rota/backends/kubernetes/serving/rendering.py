"""A replica's pod, taken apart into a template that its fellows share and the claim that makes a pod its own.

A Deployment is named after its template. So replicas whose pods must differ get different Deployments.
"""

import hashlib
import json
from copy import deepcopy
from typing import Any

from rota.backends.kubernetes.plan import names, pods
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.plan.shared import VOLCANO_GROUP
from rota.backends.kubernetes.serving import kinds
from rota.backends.kubernetes.settings import Manifest
from rota.backends.protocol import Rendering
from rota.lifecycle.model import Job

_PORT = "http"
_FROM_LABELS = {"ROTA_JOB_ID": names.JOB, "ROTA_ATTEMPT": names.ATTEMPT}
_IDENTITY = [
    {"name": name, "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{label}']"}}}
    for name, label in _FROM_LABELS.items()
]
_UNNAMED = "<deployment>"


def render_replica(site: Site, job: Job, plain: Rendering, secrets_set_at: list[float]) -> Rendering:
    """`plain` is what it would be as a job."""
    service, attempt = job.progress["service"], names.attempt_name(job.id, job.attempt)
    (pod,) = plain["pods"]
    template, claim = _taken_apart(job, pod)
    _add_probe(job, template["spec"], plain["named_ports"][0][service["port"]])
    for holder, key in _secret_references(template["spec"]):
        holder[key] = _renamed(holder[key], attempt, _UNNAMED)
    secrets = [each for each in plain["shared"] if each["kind"] == "Secret"]
    # These two have secrets that are made for one replica.
    own = attempt if job.spec.ssh or job.spec.has_port_token else None
    alike = [site.settings.services, template, [each["stringData"] for each in secrets], secrets_set_at, own]
    name = f"rota-{job.parent}-{hashlib.sha256(json.dumps(alike).encode()).hexdigest()[:8]}"

    template = _renamed(template, _UNNAMED, name)
    template["metadata"]["labels"][names.DEPLOYMENT] = name
    labels = {key: text for key, text in site.labels(job).items() if key != names.ATTEMPT}
    labels |= {key: template["metadata"]["labels"][key] for key in (names.JOB, names.SERVICE)}
    metadata = {"name": name, "namespace": plain["namespace"], "labels": labels}
    kind = kinds.KSERVE if site.settings.services == "kserve" else kinds.DEPLOYMENT
    common = [
        each | {"metadata": metadata | {"name": each["metadata"]["name"].replace(attempt, name)}}
        for each in secrets
    ]
    return {key: value for key, value in plain.items() if key != "pods"} | {
        "shared": [each for each in plain["shared"] if each["kind"] != "Secret"],
        "common": common + ([_service(site, metadata)] if kind is kinds.DEPLOYMENT else []),
        "object": kind.manifest(metadata, template, service["replicas"]),
        "claim": claim,
    }


def _taken_apart(job: Job, pod: Manifest) -> tuple[Manifest, Manifest]:
    """The claim has only what Kubernetes lets change while a pod is held."""
    spec, labels, annotations = deepcopy(pod["spec"]), *map(pod["metadata"].get, ("labels", "annotations"))
    placement = {
        "nodeSelector": spec.pop("nodeSelector", None),
        "affinity": (pinned := spec.get("affinity", {}).pop("nodeAffinity", None))
        and {"nodeAffinity": pinned},
    }
    personal = {key: annotations[key] for key in ("rota/name", VOLCANO_GROUP) if key in annotations}
    claim = {
        "metadata": {
            "labels": {names.JOB: job.id, names.ATTEMPT: str(job.attempt), names.SERVING: "true"},
            "annotations": personal | {names.STANDS_FOR: pod["metadata"]["name"]},
        },
        "spec": {key: value for key, value in placement.items() if value},
    }
    for container in spec["containers"]:
        _read_identity_from_labels(job, container)
    # Among the others, it would be restarted for ever, and its pod never be ready.
    owners = [each for each in spec["containers"] if each["name"] == names.OWNER]
    spec["containers"] = [each for each in spec["containers"] if each not in owners]
    spec |= {"restartPolicy": "Always", "affinity": spec.get("affinity") or None}
    first = [*spec.pop("initContainers", []), *owners]
    spec = pods.merged(spec, {"schedulingGates": [{"name": names.GATE}], "initContainers": first or None})
    of_service = {names.JOB: job.parent, names.SERVICE: names.slug(job.progress["service"]["name"])}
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
    # KServe serves the first, and its Service needs a name for each.
    task["ports"] = [
        {"name": _PORT, "containerPort": port} | ({"hostPort": port} if job.spec.host_network else {}),
        *({"name": f"p{each['containerPort']}"} | each for each in others),
    ]
    check: Manifest = {"tcpSocket": {"port": _PORT}}
    # A token in a probe would be no secret.
    if (path := job.progress["service"]["ready"]) and not job.spec.has_port_token:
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


def _service(site: Site, metadata: Manifest) -> Manifest:
    """It goes by the service's name, and so leads to every version."""
    labels = {key: text for key, text in metadata["labels"].items() if key != names.JOB}
    selector = {key: labels[key] for key in (names.SITE, names.SERVICE)} | {names.SERVING: "true"}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata | {"name": names.service_name(labels), "labels": labels},
        "spec": {"selector": selector, "ports": [{"name": _PORT, "port": 80, "targetPort": _PORT}]},
    }
