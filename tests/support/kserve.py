"""KServe's real schema, and a stand-in for the part of its controller that makes a Deployment."""

import json
import subprocess
import threading
from contextlib import contextmanager

from tests.support import needs
from tests.support.cluster import apply, await_kind, kubectl
from tests.support.site import REPOSITORY

KIND = "inferenceservices.serving.kserve.io"
CRD = REPOSITORY.parent / "shared/crds/serving.kserve.io_inferenceservices.yaml"


@contextmanager
def schema():
    if not CRD.exists():
        needs.missing("KServe's CRD")
    kubectl("apply", "--server-side", "-f", CRD)
    try:
        await_kind(KIND)
        yield
    finally:
        kubectl("delete", "crd", KIND)


def deployment_of(service):
    metadata, spec = service["metadata"], dict(service["spec"]["predictor"])
    name = f"{metadata['name']}-predictor"
    labels = metadata["labels"] | spec.pop("labels", {}) | {"app": f"isvc.{name}"}
    annotations = metadata["annotations"] | spec.pop("annotations", {})
    replicas, _ = spec.pop("minReplicas"), spec.pop("maxReplicas")
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": labels["app"]}},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec},
        },
    }


@contextmanager
def controller(namespace):
    def reconcile():
        for event in map(json.loads, watch.stdout):
            assert event["type"] != "ERROR", event["object"]
            deployment = deployment_of(event["object"])
            if event["type"] == "DELETED":
                # The garbage collector would, but takes up to 30 s to learn of a new kind.
                kubectl("-n", namespace, "delete", "deployment", deployment["metadata"]["name"])
            else:
                apply(deployment, namespace=namespace)

    path = f"/apis/serving.kserve.io/v1beta1/namespaces/{namespace}/inferenceservices"
    # With no version it waits for the cluster's latest, which an idle kind's cache may not reach in time.
    path += "?watch=true&resourceVersion=0"
    with subprocess.Popen(["kubectl", "get", "--raw", path], stdout=subprocess.PIPE, text=True) as watch:
        (thread := threading.Thread(target=reconcile)).start()
        try:
            yield
        finally:
            watch.kill()
            thread.join()
