"""Names what the cluster lacks for these settings."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any, Literal

from rota.backends.kubernetes.link.api import Api, Rejected
from rota.backends.kubernetes.link.cluster import Cluster
from rota.backends.kubernetes.plan.names import Site
from rota.backends.kubernetes.plan.shared import VOLCANO
from rota.backends.kubernetes.serving.kinds import KSERVE
from rota.errors import Unavailable
from rota.text import plural
from rota.wire import Check

_OLDEST = (1, 30)


def _check(name: str, message: str, result: Literal["ok", "warning", "problem"] = "ok") -> Check:
    return Check(name=name, result=result, message=message)


async def examine(api: Api, cluster: Cluster, site: Site) -> list[Check]:
    checks = []
    try:
        checks += [await _version(api), await _permissions(api, site), *_nodes(cluster, site)]
        checks += [check async for check in _named_things(api, site)]
    except Unavailable as error:
        checks.append(_check("kubernetes", str(error), "problem"))
    return checks


async def _version(api: Api) -> Check:
    told = await api.call("GET", "/version")
    if (int(told["major"]), int(told["minor"].rstrip("+"))) < _OLDEST:
        return _check(
            "kubernetes", f"{told['gitVersion']} is too old to send code to pods; Rota needs 1.30", "problem"
        )
    return _check("kubernetes", f"{told['gitVersion']} answers")


def _needed(site: Site) -> Iterator[tuple[str, str, str, str | None]]:
    """Verbs, API group, resource, and the namespace, or None for all."""
    settings, namespace = site.settings, site.only_namespace
    yield from (("list watch", "", resource, None) for resource in ("nodes", "pods"))
    yield from (("create delete", "", resource, namespace) for resource in ("pods", "secrets", "services"))
    yield from (("get create", "", part, namespace) for part in ("pods/exec", "pods/portforward"))
    yield "list", "", "events", namespace
    yield "patch", "", "pods", namespace
    if settings.services == "kserve":
        yield "get create patch delete", "serving.kserve.io", KSERVE.plural, namespace
    yield (
        "get" if settings.services == "kserve" else "get create patch delete",
        "apps",
        "deployments",
        namespace,
    )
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


async def _permissions(api: Api, site: Site) -> Check:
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

    questions = (lacks(verb, *need[1:]) for need in _needed(site) for verb in need[0].split())
    if missing := list(dict.fromkeys(filter(None, await asyncio.gather(*questions)))):
        return _check("permissions", f"Rota may not {', '.join(missing)}; grant that through RBAC", "problem")
    return _check("permissions", "Rota may do all that it needs to")


def _nodes(cluster: Cluster, site: Site) -> Iterator[Check]:
    if cluster.trouble:
        yield _check("nodes", cluster.trouble, "problem")
        return
    nodes, settings = [node for node in cluster.nodes if not node.pool], site.settings
    usable = [node for node in nodes if not node.closed]
    closed = "".join(f"; {node.name} is {node.closed}" for node in nodes[:20] if node.closed)
    yield _check(
        "nodes",
        f"{plural(len(usable), 'node')} can take tasks{closed}",
        "ok" if usable or settings.pools else "problem",
    )
    if not (gpus := sum(node.gpus for node in nodes)):
        yield _check(
            "gpus", f"no node offers {settings.gpu_resource}; install the vendor's device plug-in", "warning"
        )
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
            yield _check("devices", f"the settings name {name}, but no node offers it", "problem")


async def _named_things(api: Api, site: Site) -> AsyncIterator[Check]:
    async def find(path: str) -> dict[str, object] | None:
        """None if it is not there, and empty if Rota may not look."""
        try:
            return dict(await api.call("GET", path))
        except Rejected as error:
            return None if error.http_status == 404 else {}

    settings = site.settings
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
            yield _check(
                kind,
                f"the cluster has no {resource} in {version.removeprefix('/apis/')}; install its operator",
                "problem",
            )
    if (namespace := site.only_namespace) is None:
        return
    if await find(f"/api/v1/namespaces/{namespace}") is None:
        yield _check("namespace", f"there is no namespace {namespace}; create it", "problem")
    for name, volume in settings.volumes.items():
        if (
            volume.claim
            and await find(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{volume.claim}") is None
        ):
            yield _check(
                f"volume {name}", f"there is no claim {volume.claim} in {namespace}; create it", "problem"
            )
        if volume.csi and await find(f"/apis/storage.k8s.io/v1/csidrivers/{volume.csi.driver}") is None:
            yield _check(f"volume {name}", f"the CSI driver {volume.csi.driver} is not installed", "problem")
