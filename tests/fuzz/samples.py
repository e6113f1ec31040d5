"""Sound jobs that between them use most keys of each format."""

from tests.support import fedlearner, openpai
from tests.support.fedlearner import app, job, variable

_POD = {
    "containers": [
        {"name": "c", "image": "i", "args": ["${{ job.id }}"], "resources": {"limits": {"cpu": 1}}}
    ],
    "nodeSelector": {"rack": "a"},
    "tolerations": [{"key": "k", "value": "v", "effect": "NoSchedule"}],
}
_SWEEP = {
    "params": {
        "a": [1, "x"],
        "b": {"start": 1, "end": 2, "step": 0.5},
        "c": {"min": 1, "max": 9, "log": True},
    },
    "metric": {"name": "loss", "goal": "min"},
    "max_trials": 9,
    "early_stopping": {"min_steps": 2},
}
TEMPLATE = {
    "description": "Fits a line",
    "params": {"lr": 0.1, "kind": None, "layers": [1, 2]},
    "param_types": {
        "lr": {"type": "number", "min": 0, "max": 1, "description": "Step"},
        "kind": {"type": "string", "choices": ["a", "b"]},
        "size": {"type": "integer", "min": 1},
    },
    "command": "echo ${{ params.lr }} '${{ params.kind }}' $((${{ params.size }})) ${{ params.layers }}",
}
NATIVE = {
    "roles": {
        "name": "digits",
        "code": ".",
        "labels": {"team": "vision"},
        "params": {"lr": 0.1, "layers": [1, {"a": 2}]},
        "param_types": {"lr": {"type": "number", "min": 0}},
        "env": {"A": "${{ params.layers }}"},
        "secrets": ["TOKEN"],
        "setup": "cat <<E\n${{ job.name }}\nE",
        "retries": "unlimited",
        "timeout": "1h30m",
        "metrics": ["loss", "epoch {step}: {accuracy}"],
        "notify": [{"to": "chat", "on": ["end"]}],
        "tolerations": ["key=value:NoSchedule"],
        "volumes": ["data", {"mount": "/in", "nfs": {"server": "nas", "path": "/a"}, "sub_path": "b"}],
        "roles": {
            "ps": {"command": "python ps.py", "ports": ["rpc"], "helper": True},
            "worker": {
                "replicas": 4,
                "command": ["python", "train.py", "${{ params.lr }}"],
                "resources": {"cpu": "500m", "memory": "4Gi", "gpu": 1, "gpu_model": "A100"},
                "ports": {"a": 2222, "b": {"port": 3000, "count": 2}},
                "succeed_after": 4,
            },
        },
    },
    "workflow": {
        "params": {"lr": 1},
        "env": {"A": "${{ workflow.params.lr }}"},
        "jobs": {
            "a": {"command": "echo ${{ params.a }} ${{ params.b }} ${{ params.c }}", "sweep": _SWEEP},
            "b": {"command": "ls ${{ jobs.a.best.outputs }}", "needs": "a", "when": "always"},
        },
    },
    "service": {"name": "app", "command": "serve", "ports": ["http"], "service": {"ready_timeout": "5m"}},
    "federated": {
        "project": "study",
        "min_sites": 1,
        "required_sites": ["south"],
        "roles": {
            "hub": {"sites": "here", "command": "hub ${{ site.data }}", "ports": ["fl"]},
            "spoke": {"sites": ["south", "east"], "template": "spoke", "optional": True},
        },
    },
    "object": {
        "object": {
            "manifest": {
                "apiVersion": "batch/v1",
                "kind": "Job",
                "spec": {"parallelism": 2, "template": {"spec": _POD}},
            },
            "failed": "status.phase == Lost",
        }
    },
    "spark": {
        "object": {
            "manifest": {
                "apiVersion": "sparkoperator.k8s.io/v1beta2",
                "kind": "SparkApplication",
                "spec": {
                    "memoryOverheadFactor": "0.2",
                    "driver": {"cores": 1, "memory": "1g"},
                    "executor": {"instances": 2, "gpu": {"name": "nvidia.com/gpu", "quantity": 1}},
                    "dynamicAllocation": {"enabled": True, "maxExecutors": 4},
                },
            }
        }
    },
}

_DLWORKSPACE = {
    "jobName": "digits",
    "jobtrainingtype": "RegularJob",
    "vcName": "lab",
    "userName": "ann@example.org",
    "image": "hub.example.org/train",
    "cmd": "python /work/train.py --user '$$username$$'",
    "resourcegpu": "1",
    "gpuType": "V100",
    "memorylimit": "2G",
    "jobPriority": "120",
    "workPath": "$$username$$/code",
    "logDir": "/job/logs",
    "interactivePort": "22; 8888",
    "env": '[{"name": "A", "value": "b"}]',
    "nodeSelector": {"rack": "a"},
    "mountpoints": [{"name": "s", "hostPath": "/scratch", "containerPath": "/s", "enabled": "True"}],
    "plugins": {
        "blobfuse": [{"accountName": "a", "accountKey": "k", "containerName": "c", "mountPath": "/m"}],
        "imagePull": [{"registry": "hub.example.org", "username": "u", "password": "p"}],
    },
}
_STEPS = {"hyperparameterstartvalue": "1", "hyperparameterendvalue": 5, "hyperparameterstep": "2"}
VARIABLES = [
    variable("role", "Leader", "PEER_READABLE"),
    variable("path", "/a/b"),
    variable("count", "2", value_type="NUMBER", typed_value=2),
    variable("options", '{"a": [1]}', value_type="OBJECT"),
    variable("code", '{"main.py": "pass"}', value_type="CODE"),
    variable("unset", widget_schema='{"required": true}'),
]
PLACEHOLDERS = app(
    '"${workflow.jobs.first.name} $self.name ${workflow.variables.code} $$ ${project.variables.root}"',
    kind="FLApp",
    image='"${project.participants[0].egress_host}/${workflow.variables.unset}"',
    replicas="${workflow.variables.count}",
).replace('"env": [', '"env": [${system.basic_envs}, ')
EXPRESSION = app(
    "workflow.variables.path.split('/')[-1] + str(workflow.variables.options.get('a')) + self.name",
    image="system.variables.get('repo') or 'a' if workflow.variables.role.lower() == 'leader' else 'b'",
    replicas="int(workflow.variables.count)",
)
FOREIGN = {
    "openpai v1": openpai.v1(
        openpai.v1_role("ps", portList=[{"label": "rpc", "beginAt": 2222, "portNumber": 2}], shmMB=64),
        openpai.v1_role("worker", taskNumber=2, gpuNumber=1, minFailedTaskCount=2, minSucceededTaskCount=1),
        codeDir="$PAI_DEFAULT_FS_URI/code",
        virtualCluster="lab",
        gpuType="K80",
        retryCount=-1,
        jobEnvs={"A": 1, "isDebug": True},
    ),
    "openpai v2": openpai.v2(
        main=openpai.v2_role(
            "get <% $data.uri[0] %> '<% $secrets.key %>' <% $parameters.lr %>",
            gpu=1,
            ports={"rpc": 2},
            data="set",
            prerequisites=["prepare"],
            completion={"minFailedInstances": 1},
            taskRetryCount=1,
        ),
        description="Fits\na line",
        parameters={"lr": 0.1},
        secrets={"key": "hidden"},
        prerequisites=[
            {"name": "image", "type": "dockerimage", "uri": "i", "auth": {"username": "u", "password": "p"}},
            {"name": "set", "type": "data", "uri": ["a"]},
            {"name": "prepare", "type": "script", "plugin": "git", "repo_uri": "r", "require": ["set"]},
        ],
        deployments=[{"name": "d", "taskRoles": {"main": {"preCommands": ["a"], "postCommands": ["b"]}}}],
        defaults={"deployment": "d"},
        extras={
            "gangAllocation": False,
            "storages": [{"name": "data"}],
            "hivedScheduler": {"jobPriorityClass": "oppo", "taskRoles": {"main": {"skuType": "K80"}}},
            openpai.PLUGINS: [
                {"plugin": "ssh", "parameters": {"jobssh": True, "userssh": {"value": "k"}}},
                {"plugin": "cmd", "parameters": {"postCommands": ["c"]}, "failurePolicy": "ignore"},
                {"plugin": "tensorboard", "parameters": {"logdir": {"a": "/logs"}}},
            ],
        },
    ),
    "dlworkspace sweep": _DLWORKSPACE | _STEPS | {"hyperparametername": "DEPTH"},
    "dlworkspace distributed": _DLWORKSPACE | {"jobtrainingtype": "PSDistJob", "numpsworker": "2"},
    "dlworkspace template": [{"Name": "t", "Json": _DLWORKSPACE | {"jobtrainingtype": "InferenceJob"}}],
    "nvflare": {
        "name": "fit",
        "deploy_map": {"hub": ["server"], "spoke": ["site-1", {"sites": ["Site_2"]}]},
        "min_clients": 2,
        "mandatory_clients": ["site-1"],
        "resource_spec": {"site-1": {"num_of_gpus": 1, "mem_per_gpu_in_GiB": 1}},
        "launcher_spec": {"default": {"docker": {"image": "i", "shm_size": "1g"}}},
        "custom_props": {"a": [1]},
    },
    "nvflare for all": {"deploy_map": {"app": ["@ALL"]}, "resource_spec": {"@default": {"memory": "1Gi"}}},
    "fedlearner": fedlearner.workflow(
        job("first", EXPRESSION, job_type=1, variables=[variable("own", "1")]),
        job("second", PLACEHOLDERS, "first", is_federated=True, is_manual=True),
        variables=VARIABLES,
    ),
}
YAML = """\
# A comment
name: "digits"
params: &a {lr: 1e-3, kind: 'it''s', none: ~}
env:
  <<: *a
  LONG: >-
    two
    lines
command: |
  echo ${{ params.lr }}
resources: {cpu: 0x2}
"""
HOCON = """\
name = fit # a comment
count = 2
deploy_map { "app" = [server, a, "b"] }
min_clients: ${count}
resource_spec.a { num_of_gpus = 1 }
custom_props { wait = 5 seconds, text = \"""a\""", list = [1] [2] }
"""
