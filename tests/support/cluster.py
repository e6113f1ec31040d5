"""A real cluster, seen through kubectl, and a site in a namespace of its own. See docs/testing.md."""

import fcntl
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil

from rota.backends.kubernetes.render.pods import merged
from tests.support import needs
from tests.support.site import Site
from tests.support.waiting import eventually

JOB_KINDS = "pods,secrets,services,networkpolicies,deployments"

# Servers count each other's pods, and race for the same room. So tests that run side by side get a GPU
# resource for each worker, and their pods request no CPUs or memory: every server sees an empty cluster.
WORKER = os.environ.get("PYTEST_XDIST_WORKER")
GPU = f"rota.test/gpu-{WORKER}" if WORKER else "nvidia.com/gpu"
NO_REQUESTS = {"requests": {"cpu": "0", "memory": "0"}}


def apart(kubernetes):
    """These settings, for a server that must not be noticed by those of other workers."""
    if not WORKER:
        return kubernetes
    patch = {"spec": {"containers": [{"name": "task", "resources": NO_REQUESTS}]}}
    return merged({"gpu_resource": GPU, "pod_patch": patch}, kubernetes)


def must_be_alone(what):
    assert not WORKER, f"{what} disturbs other tests: mark this one `alone`, and run those without -n"


def variable(name, what):
    return os.environ.get(name) or needs.missing(f"{what} in {name}")


def kubectl(*arguments, input=None, check=True):
    if arguments[0] in ("cordon", "drain", "taint"):
        must_be_alone(f"kubectl {arguments[0]}")
    command = [needs.program("kubectl"), "--request-timeout=60s", *map(str, arguments)]
    # `delete` would wait for ever for a pod whose node is dead.
    result = subprocess.run(command, input=input, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0 or not check, result.stderr
    return result.stdout


def apply(*manifests, namespace="default"):
    kubectl(
        "apply",
        "--server-side",
        "-n",
        namespace,
        "-f",
        "-",
        input=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}),
    )


def await_kind(crd):
    # A kind is `Established` a moment before discovery lists it, and kubectl needs both.
    eventually(lambda: kubectl("get", crd, "-o", "jsonpath={.kind}", check=False) == "List", crd)


@contextmanager
def custom_kinds(api_version, *kinds):
    """With no operator. A kind is the whole cluster's, so each test needs a group of its own."""
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = [f"{kind.lower()}s.{group}" for kind in kinds]
    apply(
        *(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": name, "annotations": {"api-approved.kubernetes.io": "unapproved"}},
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                    "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
                },
            }
            for kind, name in zip(kinds, names, strict=True)
        )
    )
    try:
        for name in names:
            await_kind(name)
        yield
    finally:
        kubectl("delete", "crd", *names)


def control(*arguments):
    program = variable("ROTA_TEST_CONTROL", "a program that controls the cluster")
    if arguments[0] == "stop":
        must_be_alone(f"stopping {arguments[1]}")
    # It need not be able to load two images at once.
    with open(needs.program(program)) as lock:
        if arguments[0] == "image":
            fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([program, *arguments], check=True)


@contextmanager
def cut_off(node):
    """The node stops answering while its pods run on. Its kubelet must be a process on this machine."""
    variable("ROTA_TEST_CONTROL", "a program that controls the cluster")
    must_be_alone(f"cutting off {node}")
    address = kubectl(
        "get", "node", node, "-o", 'jsonpath={.status.addresses[?(@.type=="InternalIP")].address}'
    )
    processes = psutil.process_iter(["name", "cmdline"])
    kubelet = next(
        (p for p in processes if p.info["name"] == "kubelet" and address in p.info["cmdline"]), None
    )
    if kubelet is None:
        needs.missing(f"a kubelet on this machine with `--node-ip {address}`")
    kubelet.suspend()
    try:
        yield
    finally:
        # A kubelet 1.34 that is resumed can crash on a pod that was deleted meanwhile.
        control("stop", node)
        control("start", node)
        restore_gpus(node)


def node_names():
    return kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}").split()


def await_cluster():
    def is_whole():
        nodes = json.loads(kubectl("get", "nodes", "-o", "json", check=False) or '{"items": []}')["items"]
        return nodes and all(
            not node["spec"].get("taints")
            and any((c["type"], c["status"]) == ("Ready", "True") for c in node["status"]["conditions"])
            for node in nodes
        )

    eventually(is_whole, "every node to be ready", patience=180)


def restore_gpus(node):
    """They are only a count, which a kubelet that restarts with no device plug-in sets to 0."""
    await_cluster()

    def has_them():
        patch = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "4"}}})
        kubectl("patch", "node", node, "--subresource=status", "-p", patch)
        return (
            json.loads(kubectl("get", "node", node, "-o", "json"))["status"]["allocatable"].get(
                "nvidia.com/gpu"
            )
            == "4"
        )

    eventually(has_them, f"{node}'s GPUs")


def offer_gpus(count):
    """Has every node claim so many of this worker's own GPUs, or with None no longer know of them."""
    patch = json.dumps({"status": {"capacity": {GPU: count}, "allocatable": {GPU: count}}})
    for node in node_names():
        kubectl("patch", "node", node, "--subresource=status", "-p", patch)


class ClusterSite(Site):
    def __init__(self, folder, settings=None, **kubernetes):
        self.image = variable("ROTA_TEST_IMAGE", "a Kubernetes cluster, and an image on it")
        needs.module("kubernetes")
        self.namespace = f"rota-test-{os.urandom(4).hex()}"
        self.disk = Path(variable("ROTA_TEST_SHARED", "a folder that the nodes share"), self.namespace)
        (self.disk / "shared").mkdir(parents=True)
        (self.disk / "kept").mkdir()
        (self.disk / "shared").chmod(0o777)
        kubectl("create", "namespace", self.namespace)
        volumes = {
            "shared": {"host_path": f"{self.disk}/shared", "mount": f"{self.disk}/shared"},
            "kept": {"host_path": f"{self.disk}/kept"},
        }
        self.kubernetes = {
            "namespace": self.namespace,
            "volumes": volumes,
            "checkpoints": "kept",
            "helper_image": self.image,
        }
        self.kubernetes |= kubernetes
        super().__init__(
            folder,
            {"backend": "kubernetes", "kubernetes": apart(self.kubernetes), **(settings or {})},
            self.disk / "shared",
        )
        self.job_defaults = {"image": self.image}

    def set(self, **kubernetes):
        self.kubernetes |= kubernetes
        self.configure(kubernetes=apart(self.kubernetes))

    def kubectl(self, *arguments, **options):
        return kubectl("-n", self.namespace, *arguments, **options)

    def get(self, kinds, job=None):
        selector = f"rota/job={job.id}" if job else "rota/site"
        return json.loads(self.kubectl("get", kinds, "-l", selector, "-o", "json"))["items"]

    def node_log(self, job, text, container="task"):
        """What `kubectl logs` shows of its first pod, once that holds the text."""
        pod = eventually(lambda: job.info()["tasks"][0]["pod"])

        def look():
            shown = self.kubectl("logs", pod, "-c", container, check=False)
            return text in shown and shown

        return eventually(look, f"{text!r} in the node's log")

    def check_nothing_is_left(self):
        left = [item["metadata"] for item in self.get(JOB_KINDS)]
        assert [each["name"] for each in left if "rota/errand" not in each["labels"]] == []

    def close(self):
        try:
            super().close()
        finally:
            kubectl("delete", "namespace", self.namespace, "--wait=false")
            shutil.rmtree(self.disk, ignore_errors=True)
