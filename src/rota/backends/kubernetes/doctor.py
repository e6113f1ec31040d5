import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, Literal

from rota.backends.kubernetes.client.api import Api, Rejected
from rota.backends.kubernetes.client.cluster import Cluster
from rota.backends.kubernetes.render.names import ClusterConfig
from rota.backends.kubernetes.render.shared import VOLCANO
from rota.backends.kubernetes.services.kinds import KSERVE
from rota.errors import Unavailable
from rota.text import plural
from rota.wire import Check

_OLDEST = (1, 30)


def _check(name: str, message: str, result: Literal["ok", "warning"] = "ok") -> Check:
    return Check(name=name, result=result, message=message)


def _problem(name: str, message: str) -> Check:
    return Check(name=name, result="problem", message=message)


async def diagnose(api: Api, cluster: Cluster, config: ClusterConfig) -> list[Check]:
    checks = []
    try:
        checks += [await _version(api), await _permissions(api, config), *_nodes(cluster, config)]
        checks += [check async for check in _named_things(api, config)]
    except Unavailable as error:
        checks.append(_problem("kubernetes", str(error)))
    return checks


async def _version(api: Api) -> Check:
    version = await api.call("GET", "/version")
    if (int(version["major"]), int(version["minor"].rstrip("+"))) < _OLDEST:
        return _problem(
            "kubernetes", f"{version['gitVersion']} is too old to send code to pods; Rota needs 1.30"
        )
    return _check("kubernetes", f"{version['gitVersion']} answers")


def _needed(config: ClusterConfig) -> Iterator[tuple[str, str, str, str | None]]:
    """Yields each permission as its verbs, API group, resource, and namespace or None for all."""
    settings, namespace = config.settings, config.only_namespace
    yield from (("list watch", "", resource, None) for resource in ("nodes", "pods"))
    yield from (("create delete", "", resource, namespace) for resource in ("pods", "secrets", "services"))
    yield from (("get create", "", part, namespace) for part in ("pods/exec", "pods/portforward"))
    yield "list", "", "events", namespace
    yield "patch", "", "pods", namespace
    if settings.services == "kserve":
        yield "get create patch delete", "serving.kserve.io", KSERVE.plural, namespace
        yield "get", "apps", "deployments", namespace
    else:
        yield "get create patch delete", "apps", "deployments", namespace
    if namespace is None:
        yield "create", "", "namespaces", None
    if settings.network_policy.enabled:
        yield "create delete", "networking.k8s.io", "networkpolicies", namespace
    if settings.scheduler == VOLCANO:
        yield "create delete", "scheduling.volcano.sh", "podgroups", namespace
    for kind in settings.kinds:
        _, _, group, _, resource = settings.kind_path(kind).split("/")
        yield "create delete list watch", group, resource, namespace
        yield "get", "", "pods/log", namespace


async def _permissions(api: Api, config: ClusterConfig) -> Check:
    async def lacks(verb: str, group: str, path: str, namespace: str | None) -> str:
        resource, _, part = path.partition("/")
        asked = {
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": part,
            "namespace": namespace,
        }
        path_of_reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        answer = await api.call("POST", path_of_reviews, {"spec": {"resourceAttributes": asked}})
        return "" if answer["status"]["allowed"] else f"{verb} {path}"

    questions = (lacks(verb, *need[1:]) for need in _needed(config) for verb in need[0].split())
    if missing := list(dict.fromkeys(filter(None, await asyncio.gather(*questions)))):
        return _problem("permissions", f"Rota may not {', '.join(missing)}; grant that through RBAC")
    return _check("permissions", "Rota may do all that it needs to")


def _nodes(cluster: Cluster, config: ClusterConfig) -> Iterator[Check]:
    if cluster.error:
        yield _problem("nodes", cluster.error)
        return
    nodes, settings = [node for node in cluster.nodes if not node.pool], config.settings
    usable = [node for node in nodes if not node.closed]
    closed = "".join(f"; {node.name} is {node.closed}" for node in nodes[:20] if node.closed)
    message = f"{plural(len(usable), 'node')} can take tasks{closed}"
    yield _check("nodes", message) if usable or settings.pools else _problem("nodes", message)
    if not (gpus := sum(node.gpus for node in nodes)):
        advice = "install the vendor's device plug-in"
        yield _check("gpus", f"no node offers {settings.gpu_resource}; {advice}", "warning")
    elif unlabelled := [node.name for node in nodes if node.gpus and not node.gpu_model]:
        advice = f"`gpu_model` needs the label {settings.gpu_model_label} on {', '.join(unlabelled[:5])}"
        yield _check("gpus", f"{plural(gpus, 'GPU')}, but {advice}", "warning")
    else:
        yield _check("gpus", plural(gpus, "GPU"))
    wanted = [
        *(settings.infiniband.devices if settings.infiniband else ()),
        *([settings.gpu_sharing.resource] if settings.gpu_sharing else ()),
    ]
    for name in wanted:
        if not any(node.amount(name) for node in cluster.nodes):
            yield _problem("devices", f"the settings name {name}, but no node offers it")


async def _named_things(api: Api, config: ClusterConfig) -> AsyncIterator[Check]:
    async def find(path: str) -> dict[str, object] | None:
        """Returns the object, None if it does not exist, or {} if Rota may not read it."""
        try:
            return dict(await api.call("GET", path))
        except Rejected as error:
            return None if error.http_status == 404 else {}

    settings = config.settings
    kinds = {kind: settings.kind_path(kind) for kind in settings.kinds}
    if settings.scheduler == VOLCANO:
        kinds["PodGroup"] = "/apis/scheduling.volcano.sh/v1beta1/podgroups"
    if settings.services == "kserve":
        kinds[KSERVE.name] = f"/apis/{KSERVE.version}/{KSERVE.plural}"
    for kind, path in kinds.items():
        version, _, resource = path.rpartition("/")
        listed: Any = (await find(version) or {}).get("resources", [])
        if any(each["name"] == resource for each in listed):
            yield _check(kind, f"{resource} are served")
        else:
            group = version.removeprefix("/apis/")
            yield _problem(kind, f"the cluster has no {resource} in {group}; install its operator")
    if (namespace := config.only_namespace) is None:
        return
    if await find(f"/api/v1/namespaces/{namespace}") is None:
        yield _problem("namespace", f"there is no namespace {namespace}; create it")
    claims = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
    for name, volume in settings.volumes.items():
        if volume.claim and await find(f"{claims}/{volume.claim}") is None:
            yield _problem(f"volume {name}", f"there is no claim {volume.claim} in {namespace}; create it")
        if volume.csi and await find(f"/apis/storage.k8s.io/v1/csidrivers/{volume.csi.driver}") is None:
            yield _problem(f"volume {name}", f"the CSI driver {volume.csi.driver} is not installed")
