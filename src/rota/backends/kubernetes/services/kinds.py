from rota.backends.kubernetes.render import names, pods
from rota.backends.kubernetes.settings import Manifest


class Deployment:
    name, version, plural = "Deployment", "apps/v1", "deployments"

    def path(self, namespace: str, name: str) -> str:
        return f"/apis/{self.version}/namespaces/{namespace}/{self.plural}/{name}"

    def manifest(self, metadata: Manifest, template: Manifest, count: int) -> Manifest:
        head = {"apiVersion": self.version, "kind": self.name, "metadata": metadata}
        return dict(pods.merged(head | self.scaled_to(count), self._holding(metadata["name"], template)))

    def scaled_to(self, count: int) -> Manifest:
        return {"spec": {"replicas": count}}

    def size_of(self, item: Manifest) -> int:
        return int(item["spec"]["replicas"])

    def deployment_of(self, name: str) -> str:
        return name

    def _holding(self, name: str, template: Manifest) -> Manifest:
        return {"spec": {"selector": {"matchLabels": {names.DEPLOYMENT: name}}, "template": template}}


class InferenceService(Deployment):
    """KServe makes a Deployment and a Service of it, and hands its labels down to the pods."""

    name, version, plural = "InferenceService", "serving.kserve.io/v1beta1", "inferenceservices"

    def scaled_to(self, count: int) -> Manifest:
        return {"spec": {"predictor": {"minReplicas": count, "maxReplicas": count}}}

    def size_of(self, item: Manifest) -> int:
        return int(item["spec"]["predictor"]["minReplicas"])

    def deployment_of(self, name: str) -> str:
        return f"{name}-predictor"

    def _holding(self, name: str, template: Manifest) -> Manifest:
        task, *others = template["spec"]["containers"]
        # KServe would fill in its own, which Rota has not counted. A limit of 0 is none.
        asked = {"memory": "0"} | task["resources"]["requests"]
        limits = {"cpu": asked["cpu"], "memory": "0"} | task["resources"]["limits"]
        task = task | {"name": names.KSERVE_CONTAINER, "resources": {"requests": asked, "limits": limits}}
        return {
            "metadata": {
                # An Ingress would let callers past Rota's permissions.
                "labels": {"networking.kserve.io/visibility": "cluster-local"},
                "annotations": {
                    "serving.kserve.io/deploymentMode": "Standard",
                    "serving.kserve.io/autoscalerClass": "none",
                },
            },
            "spec": {"predictor": template["metadata"] | template["spec"] | {"containers": [task, *others]}},
        }


DEPLOYMENT, KSERVE = Deployment(), InferenceService()


def kind_that_made(pod: Manifest) -> Deployment:
    return KSERVE if names.task_container(pod) == names.KSERVE_CONTAINER else DEPLOYMENT
