"""Small Fedlearner templates."""

GROUP = "fedlearner.k8s.io"


def variable(name, value="", mode="PEER_WRITABLE", **fields):
    return {"name": name, "value": value, "access_mode": mode, **fields}


def app(value='"x"', kind="FedApp", group=GROUP, image='"image"', replicas="1"):
    """Each argument is an expression. `value` is that of the variable V in its container."""
    specs = "flReplicaSpecs" if kind == "FLApp" else "fedReplicaSpecs"
    return f"""{{"apiVersion": "{group}/v1alpha1", "kind": "{kind}", "spec": {{"{specs}": {{"Worker": {{
      "replicas": {replicas}, "template": {{"spec": {{"restartPolicy": "Never", "containers": [
        {{"name": "tensorflow", "image": {image}, "imagePullPolicy": "IfNotPresent",
         "command": ["sh", "-c", "trap exit TERM; printenv V; sleep 600 & wait"],
         "env": [{{"name": "V", "value": {value}}}]}}]}}}}}}}}}}}}"""


def job(name, text=None, *needs, **fields):
    dependencies = [{"source": each} for each in needs]
    return {
        "name": name,
        "yaml_template": app() if text is None else text,
        "dependencies": dependencies,
        **fields,
    }


def workflow(*jobs, variables=()):
    return {
        "name": "flow",
        "config": {"group_alias": "pair", "variables": variables, "job_definitions": jobs},
    }


def worker_of(manifest):
    (specs,) = manifest["spec"].values()
    return specs["Worker"]["template"]


def value_in(manifest):
    return worker_of(manifest)["spec"]["containers"][0]["env"][0]["value"]
