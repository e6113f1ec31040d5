"""Checks that an object's pod templates obey the rules that Rota's own pods do."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rota.backends.kubernetes.objects.manifest import manifest_of
from rota.backends.kubernetes.render import masks
from rota.backends.kubernetes.render.names import HOME, ClusterConfig
from rota.backends.kubernetes.render.needs import guards_the_cluster
from rota.backends.kubernetes.render.volumes import mounts_of, require_allowed
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job
from rota.spec.checks import GPU_VARIABLES
from rota.spec.cluster import VolumeSource, is_under
from rota.spec.objects import SPARK, at, templates_of
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.problems import Problem
from rota.text import quote, suggest

MANIFEST: KeyPath = ("object", "manifest")

_POD_KEYS = {
    *("containers", "initContainers", "volumes", "restartPolicy", "securityContext", "imagePullSecrets"),
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName"),
    *("serviceAccountName", "serviceAccount", "automountServiceAccountToken", "enableServiceLinks"),
    *("hostNetwork", "hostname", "subdomain", "dnsPolicy", "dnsConfig", "hostAliases"),
    *("shareProcessNamespace", "terminationGracePeriodSeconds", "activeDeadlineSeconds"),
}
_SPARK_KEYS = {
    *("type", "pythonVersion", "sparkVersion", "mode"),
    *("image", "imagePullPolicy", "imagePullSecrets", "volumes"),
    *("mainClass", "mainApplicationFile", "arguments", "sparkConf", "hadoopConf", "deps", "restartPolicy"),
    *("driver", "executor", "dynamicAllocation", "memoryOverheadFactor", "nodeSelector", "timeToLiveSeconds"),
    *("batchScheduler", "batchSchedulerOptions", "failureRetries", "retryInterval"),
}
_SPARK_POD_KEYS = {
    *("cores", "coreRequest", "coreLimit", "memory", "memoryOverhead", "gpu", "instances"),
    *("image", "javaOptions", "env", "labels", "annotations", "volumeMounts"),
    *("securityContext", "podSecurityContext", "serviceAccount", "hostNetwork"),
    *("nodeSelector", "affinity", "tolerations", "terminationGracePeriodSeconds", "deleteOnTermination"),
}
# These settings reach the pods, or their number and size, without going through `driver` and `executor`.
_SPARK_FORBIDDEN_CONF = re.compile(
    r"spark\.(kubernetes\.|master|executorEnv\.|dynamicAllocation\.|memory\.offHeap|(driver|executor)\.(instances|cores|memory|resource|pyspark))"
)
_HARMLESS_SECURITY = {"runAsNonRoot", "readOnlyRootFilesystem", "fsGroupChangePolicy"}
_HARMLESS_VOLUMES = ("emptyDir", "downwardAPI")
_PROFILES = ("container.apparmor.", "container.seccomp.", "seccomp.security.", "k8s.v1.cni.cncf.io/")


def object_problems(config: ClusterConfig, job: Job) -> list[Problem]:
    try:
        return [Problem((*MANIFEST, *path), message) for path, message in _problems_in_manifest(config, job)]
    except (AttributeError, KeyError, TypeError, ValueError):
        return [Problem(MANIFEST, "a pod template in it is not laid out as Kubernetes expects")]


def _problems_in_manifest(config: ClusterConfig, job: Job) -> Iterator[Problem]:
    assert job.spec.object
    manifest, kind, kinds = manifest_of(job), job.spec.object.kind, config.settings.kinds
    if kind not in kinds:
        advice = suggest(kind, kinds, "allowed kinds")
        yield Problem(("kind",), f"needs an administrator's permission, in `kubernetes.kinds`; {advice}")
    elif manifest["apiVersion"] != kinds[kind].api_version:
        yield Problem(("apiVersion",), f"this site allows {kind} only as {kinds[kind].api_version}")
    elif templates_of(manifest) != templates_of(job.spec.object.manifest):
        yield Problem((), "a reference cannot stand for the roles or resources that it is queued by")
    else:
        yield from _Rules(config, job, manifest, kinds[kind].service_accounts).problems()


@dataclass
class _Rules:
    config: ClusterConfig
    job: Job
    manifest: Manifest
    service_accounts: list[str]

    def problems(self) -> Iterator[Problem]:
        yield from _only(self.manifest, (), {"apiVersion", "kind", "metadata", "spec"})
        yield from self._metadata(self.manifest.get("metadata") or {}, ("metadata",))
        if self.manifest["kind"] == SPARK:
            yield from self._spark(self.manifest["spec"])
            return
        for key in ("selector", "manualSelector"):
            if key in self.manifest["spec"]:
                yield Problem(("spec", key), "could take over the pods of other jobs; take it out")
        for template in templates_of(self.manifest):
            if template.path[-1] != "spec" or len(template.path) < 3:
                problem = "is not the `spec` of a pod template, so its pods could not be labelled"
                yield Problem(template.path, problem)
                continue
            holder = template.path[:-1]
            yield from self._metadata(at(self.manifest, holder).get("metadata") or {}, (*holder, "metadata"))
            pod = at(self.manifest, template.path)
            yield from _only(pod, template.path, _POD_KEYS)
            yield from self._pod(pod, template.path, "securityContext")
            for key in ("containers", "initContainers"):
                for position, container in enumerate(pod.get(key) or []):
                    yield from self._container(container, (*template.path, key, position))

    def _spark(self, spec: Manifest) -> Iterator[Problem]:
        yield from _only(spec, ("spec",), _SPARK_KEYS)
        if spec.get("mode", "cluster") != "cluster":
            yield Problem(("spec", "mode"), "must be `cluster`, or the driver would run inside the operator")
        main = spec.get("mainApplicationFile") or next(iter(spec.get("arguments") or []), "")
        if not re.match(r"\w[\w+.-]*:/|/", main):
            # Anything else could reach spark-submit as an option.
            yield Problem(("spec", "mainApplicationFile"), "expected a URI such as local:///app/main.py")
        for key in filter(_SPARK_FORBIDDEN_CONF.match, map(str.strip, spec.get("sparkConf") or {})):
            advice = "say it under `driver` or `executor`"
            yield Problem(("spec", "sparkConf", key), f"is not allowed here; {advice}")
        yield from self._pod(spec, ("spec",), "podSecurityContext")
        for role in ("driver", "executor"):
            here = ("spec", role)
            yield from _only(spec[role], here, _SPARK_POD_KEYS)
            yield from self._metadata(spec[role], here)
            yield from self._pod(spec[role], here, "podSecurityContext")
            yield from self._container(spec[role], here)

    def _metadata(self, metadata: Manifest, path: KeyPath) -> Iterator[Problem]:
        for key in metadata.get("labels") or {}:
            if key.startswith("rota/"):
                yield Problem((*path, "labels", key), "labels that start with rota/ are set by Rota")
        for key in metadata.get("annotations") or {}:
            if key.startswith(_PROFILES) and not self.config.settings.allow.privileged:
                yield _needs_permission((*path, "annotations", key), "privileged")

    def _pod(self, pod: Manifest, path: KeyPath, security: str) -> Iterator[Problem]:
        settings = self.config.settings
        if pod.get("hostNetwork") and not settings.allow.host_network:
            yield _needs_permission((*path, "hostNetwork"), "host_network")
        for key in ("serviceAccountName", "serviceAccount"):
            if pod.get(key) and pod[key] not in self.service_accounts:
                problem = "needs an administrator's permission, in the kind's `service_accounts`"
                yield Problem((*path, key), problem)
        for position, secret in enumerate(pod.get("imagePullSecrets") or []):
            if (secret if isinstance(secret, str) else secret["name"]) not in settings.image_pull_secrets:
                advice = "have an administrator add it, or use the job's `registry`"
                problem = f"is not in `kubernetes.image_pull_secrets`; {advice}"
                yield Problem((*path, "imagePullSecrets", position), problem)
        for position, toleration in enumerate(pod.get("tolerations") or []):
            if guards_the_cluster(toleration.get("key")) and not settings.allow.privileged:
                yield _needs_permission((*path, "tolerations", position), "privileged")
        yield from self._security(pod.get(security) or {}, (*path, security))
        for position, volume in enumerate(pod.get("volumes") or []):
            try:
                self._volume(volume)
            except ValueError as error:
                yield Problem((*path, "volumes", position), str(error))

    def _volume(self, volume: Manifest) -> None:
        if volume["name"].startswith("rota"):
            raise ValueError("names that start with rota are Rota's own; choose another")
        for kind in volume.keys() - {"name", *_HARMLESS_VOLUMES}:
            if self.job.queue in self.config.settings.queues_without_volumes:
                raise ValueError(f"jobs in the queue {self.job.queue} can have no volumes")
            if kind == "persistentVolumeClaim":
                source = VolumeSource.model_construct(claim=volume[kind]["claimName"])
                require_allowed(self.config.settings.allow, source)
            else:
                # Rota mounts those in a way that no link or attribute can get around.
                advice = "`secrets`" if kind == "secret" else "`volumes`"
                raise ValueError(
                    f"a {quote(kind)} volume is not allowed in a template; use the job's {advice}"
                )

    def _container(self, container: Manifest, path: KeyPath) -> Iterator[Problem]:
        yield from self._security(container.get("securityContext") or {}, (*path, "securityContext"))
        if container.get("envFrom"):
            yield Problem(
                (*path, "envFrom"), "could read another's Secret; use the job's `env` and `secrets`"
            )
        for position, variable in enumerate(container.get("env") or []):
            here = (*path, "env", position)
            if (variable.get("valueFrom") or {}).keys() - {"fieldRef", "resourceFieldRef"}:
                yield Problem(here, "could read another's Secret; use the job's `secrets`")
            if variable["name"] in GPU_VARIABLES:
                yield Problem(here, "is set by Kubernetes; ask for GPUs under `resources`")
        for position, port in enumerate(container.get("ports") or []):
            if port.get("hostPort") and not self.config.settings.allow.host_network:
                yield _needs_permission((*path, "ports", position), "host_network")
        taken = mounts_of(self.config.settings, self.job).by_path
        for position, mount in enumerate(container.get("volumeMounts") or []):
            if (
                mount["name"].startswith("rota")
                or mount["mountPath"] in taken
                or any(is_under(mount["mountPath"], own) for own in (HOME, masks.MOUNT["mountPath"]))
            ):
                yield Problem((*path, "volumeMounts", position), "clashes with a volume that Rota mounts")

    def _security(self, context: Manifest, path: KeyPath) -> Iterator[Problem]:
        user, allows_any = self.config.user(self.job), self.config.settings.allow.privileged
        own = {"runAsUser": user.uid, "runAsGroup": user.gid, "supplementalGroups": user.groups}
        for key, value in context.items():
            here = (*path, key)
            if key in own:
                if value != own[key]:
                    yield Problem(
                        here, f"pods run as their owner, so it can only be {own[key]}; leave it out"
                    )
            elif not (key in _HARMLESS_SECURITY or _only_restricts(key, value) or allows_any):
                yield _needs_permission(here, "privileged")


def _only_restricts(key: str, value: object) -> bool:
    if isinstance(value, dict):
        return (key == "capabilities" and not value.get("add")) or value == {"type": "RuntimeDefault"}
    return not value


def _only(section: Manifest, path: KeyPath, allowed: set[str]) -> Iterator[Problem]:
    for key in section.keys() - allowed:
        yield Problem((*path, key), "is not allowed in a job's object; take it out")


def _needs_permission(path: KeyPath, setting: str) -> Problem:
    return Problem(path, f"needs an administrator's permission, in `kubernetes.allow.{setting}`")
