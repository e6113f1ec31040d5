"""The keys of a job file. Rules that span keys are in `checks`, so that stored jobs always load."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rota.spec.cluster import (
    DeviceName,
    LabelKey,
    LabelValue,
    Registry,
    Toleration,
    Tolerations,
    Volumes,
    parse_one_or_more,
)
from rota.spec.fields import (
    Cpu,
    Duration,
    Gpu,
    Identifier,
    Key,
    Limit,
    Line,
    Param,
    Section,
    SiteName,
    Size,
    Text,
    TimeLimit,
    VariableName,
    in_any_case,
    parse_text,
    reads,
    whole_number,
)
from rota.spec.inputs import Inputs
from rota.spec.objects import KubernetesObject, Template, at, templates_of
from rota.spec.outputs import Outputs
from rota.spec.param_types import ParamType
from rota.spec.reporting import Notices, Patterns
from rota.spec.scalars import as_text, typed
from rota.spec.services import Service
from rota.spec.source import job_named_by
from rota.spec.sweeps import Sweep
from rota.spec.units import describe

MAX_TASKS = 1024
MAX_PORTS = 64
MAX_SITES = 256
PORT_TOKEN = "ROTA_PORT_TOKEN"
FROM_A_TEMPLATE = ["(from a template)"]
_MANY = 1_000_000
_When = Literal["succeeded", "always"]


def _parse_command(value: object) -> str | list[str]:
    if isinstance(value, list | tuple) and value and value[0] != "":
        return [parse_text(argument) for argument in value]
    # `command: true` is the program of that name, but a number is a mistake.
    if type(typed(value)) in (str, bool) and str(value).strip():
        return parse_text(value)
    advice = "; quote it if it holds ': '" if isinstance(value, dict) else ""
    raise ValueError(f"expected a shell command or a list of arguments, not {describe(value)}{advice}")


def _parse_ports(value: object) -> object:
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        if len(set(value)) < len(value):
            raise ValueError("names a port twice; keep one of them")
        return {name: {} for name in value}
    if isinstance(value, dict):
        return {name: {"port": port} if type(typed(port)) is int else port for name, port in value.items()}
    raise ValueError(f"expected names such as [rpc], or {{rpc: {{port: 2222}}}}, not {describe(value)}")


class Resources(Section):
    cpu: Cpu = 1
    """CPUs for each task. Thread counts follow it."""
    memory: Size | None = None
    """Memory for each task, such as 4Gi. A task that uses more is killed."""
    gpu: Gpu = 0
    """Whole GPUs for each task, or a fraction of one."""
    gpu_model: Annotated[list[Line], reads(parse_one_or_more, str | list[str])] = Field(default_factory=list)
    """On Kubernetes: the GPU models that will do, such as [A100, H100]."""
    devices: dict[DeviceName, Annotated[int, whole_number(1, _MANY)]] = Field(default_factory=dict)
    """On Kubernetes: other resources that nodes offer, such as {amd.com/gpu: 1}."""
    shm: Size | None = None
    """On Kubernetes: the size of /dev/shm. What is written there counts as memory."""


class Port(Section):
    port: Annotated[int, whole_number(1, 65535)] | None = None
    """A fixed number. By default Rota picks a free one."""
    count: Annotated[int, whole_number(1, MAX_PORTS)] = 1
    """How many consecutive ports."""
    token: bool = False
    """Its URL's requests come with `Authorization: token $ROTA_PORT_TOKEN`, so it can refuse all others."""
    node_port: Annotated[int, whole_number(1, 65535)] | None = None
    """On Kubernetes: also open it on every node under this number, if the administrator allows that."""


class Debug(Section):
    hold: TimeLimit | None = None
    """How long a failed task keeps its resources and files, for `rota exec`."""


Command = Annotated[str | list[str], reads(_parse_command, str | bool | list[str | float | bool])]
Ports = Annotated[dict[Identifier, Port], reads(_parse_ports, list[str] | dict[str, Port | int | None])]
Sites = Annotated[list[SiteName], reads(parse_one_or_more, str | list[str]), Field(max_length=MAX_SITES)]
Replicas = Annotated[int, whole_number(1, MAX_TASKS)]
Priority = Annotated[int, whole_number(-_MANY, _MANY)]
Retries = Annotated[Limit, whole_number(0, _MANY, unlimited=True)]
FailAfter = Annotated[Limit, whole_number(1, MAX_TASKS, unlimited=True)]


class _Runnable(Section):
    """What a job sets for all its roles, and a role for itself."""

    image: Line | None = None
    """The container image on Kubernetes. Local processes run without it."""
    env: dict[VariableName, Text] = Field(default_factory=dict)
    """Environment variables."""
    setup: Text | None = None
    """Shell commands that run in each task, before its command."""
    node_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    """On Kubernetes: labels that a task's node must have."""
    tolerations: Tolerations = Field(default_factory=list)
    """On Kubernetes: taints to put up with, as `key`, `key=value` or `key=value:effect`."""
    code: Text | None = None
    """A folder or zip, relative to this file. A snapshot of it is each task's working folder."""
    sites: Sites = Field(default_factory=list)
    """The sites of the project where it runs, `all`, or `here`. Each runs all the replicas."""


class _RoleKeys(Section):
    """What a role sets, and a job with one role may set at its top level."""

    replicas: Replicas = 1
    """How many tasks."""
    resources: Resources = Resources()
    """What each task needs."""
    ports: Ports = Field(default_factory=dict)
    """Named ports for each task, given as ROTA_PORT_<NAME>."""
    restarts: Retries = 0
    """Restarts of one failed task, within the attempt."""
    fail_after: FailAfter = 1
    """This many failed tasks fail the attempt."""
    succeed_after: Replicas | None = None
    """This many successes end the job well. By default it waits for every role."""
    template: Identifier | None = None
    """In place of a command: the other site supplies the role, from its own template of this name."""

    @model_validator(mode="before")
    @classmethod
    def _stand_in_for_the_command(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("template") and "command" not in given:
            return given | {"command": FROM_A_TEMPLATE}
        return given


class Role(_RoleKeys, _Runnable):
    command: Command
    """A shell command, or a list of arguments that runs without a shell."""
    helper: bool = False
    """Stopped once the other roles are done."""
    optional: bool = False
    """A federated job can do without it. Only sites with such a role then count towards `min_sites`."""
    except_sites: Sites = Field(default_factory=list, exclude_if=lambda given: not given)
    """The sites to take out of its `sites`, such as those that have a role of their own."""


class _JobKeys(_Runnable):
    name: Line | None = None
    """A name to find the job by."""
    description: Line | None = None
    """What it is for. A template shows it."""
    project: Identifier | None = None
    """The project whose variables it may refer to, and whose sites it may run at."""
    min_sites: Annotated[int, whole_number(1, MAX_SITES)] | None = None
    """It may start with this many of its sites. By default it needs them all."""
    required_sites: Sites = Field(default_factory=list)
    """The sites that it cannot do without, if it can do without others."""
    wait_for_reviews: bool = False
    """Even with enough sites, it waits until every linked one has reviewed it, or for `rota proceed`."""
    site_timeout: TimeLimit = 30
    """How long each try to start waits for the sites to reserve room."""
    start_tries: Annotated[int, whole_number(1, 1000)] = 10
    """How often it tries to get room at its sites before it fails."""
    queue: Identifier = "default"
    """The queue that the job waits in."""
    priority: Priority = 0
    """Larger runs first, within the queue."""
    preemptible: bool | None = None
    """Whether it may borrow, and so be stopped and queued again. By default the queue decides."""
    labels: dict[Key, Line] = Field(default_factory=dict)
    """Tags to filter by."""
    params: dict[Key, Param] = Field(default_factory=dict)
    """Values for ${{ params.NAME }}."""
    param_types: dict[Key, ParamType] = Field(default_factory=dict)
    """The type of each param, with its bounds or choices and a description."""
    sweep: Sweep | None = None
    """Runs the job many times, with other params."""
    service: Service | None = None
    """Keeps its replicas running behind one URL."""
    metrics: Patterns = Field(default_factory=list)
    """Where metrics stand in ordinary output: a name such as loss, or text like `epoch {step}: {loss}`."""
    notify: Notices = Field(default_factory=list)
    """Whom to tell when it ends, fails or waits for a review."""
    needs: Annotated[list[Identifier], reads(parse_one_or_more, str | list[str])] = Field(
        default_factory=list
    )
    """In a workflow: the jobs that must have succeeded before it starts."""
    when: Annotated[_When, in_any_case(_When)] = "succeeded"
    """In a workflow: with always, it starts once those that it needs have ended, however they did."""
    disabled: bool = False
    """In a workflow: it is skipped, and so are those that need it."""
    manual: bool = False
    """In a workflow: it is paused until someone resumes it."""
    secrets: list[VariableName] = Field(default_factory=list)
    """Stored secrets, given to the tasks as variables and masked in their logs."""
    # A key that came after the first release is dumped only if set, so that idempotency keys still match.
    outputs: Outputs | None = Field(None, exclude_if=lambda given: given is None)
    """Which files of the working folder are kept, as in .gitignore. By default, all that tasks write."""
    inputs: Inputs = Field(default_factory=dict, exclude_if=lambda given: not given)
    """By path in the working folder: a folder or file, relative to this file, or job:NAME for its outputs."""
    env_file: Text | None = Field(None, exclude_if=lambda given: given is None)
    """A .env file, relative to this file. Its values become secrets of this job alone."""
    results: Text | None = None
    """The URI where the job keeps its results."""
    retries: Retries = 0
    """Restarts of the whole job after a failure."""
    repeat: bool = False
    """Starts again after a success too, so that it ends only by a failure or a cancel."""
    backoff: Duration = 1
    """The wait before the first retry or restart. It doubles each time, up to five minutes."""
    timeout: TimeLimit | None = None
    """The longest that each attempt may run."""
    stall_timeout: TimeLimit | None = None
    """Restarts the job once no task has printed for this long."""
    idle_timeout: TimeLimit | None = None
    """Ends the job once nobody has used its shells and ports for this long, and it computes nothing."""
    debug: Debug = Debug()
    """For looking into failures."""
    grace: Duration = 10
    """From SIGTERM to SIGKILL."""
    together: LabelKey | None = None
    """On Kubernetes: all tasks go to nodes with one value of this label, such as a rack's."""
    volumes: Volumes = Field(default_factory=list)
    """On Kubernetes: the administrator's volumes by name, and the job's own where that is allowed."""
    registry: Registry | None = None
    """On Kubernetes: how to sign in to a private image registry."""
    ssh: bool = False
    """Its owner can use `rota ssh`. On Kubernetes, its tasks also reach each other, as mpirun needs."""
    infiniband: bool = False
    """On Kubernetes: the tasks get the site's InfiniBand devices."""
    host_network: bool = False
    """On Kubernetes: the tasks use their nodes' own network, if the administrator allows it."""
    privileged: bool = False
    """On Kubernetes: the tasks are privileged containers, if the administrator allows it."""
    object: KubernetesObject | None = None
    """On Kubernetes: the job is this object, such as a PyTorchJob, in place of a command or roles."""


class NativeSpec(_JobKeys):
    """A job with its shorthand expanded and its defaults filled in."""

    roles: dict[Identifier, Role]

    @property
    def is_federated(self) -> bool:
        return any(role.sites or self.sites for role in self.roles.values())

    @property
    def code_paths(self) -> list[str]:
        """Each `code`, as it is written."""
        paths = (self.code, *(role.code for role in self.roles.values()))
        return list(dict.fromkeys(path for path in paths if path is not None))

    @property
    def role_code(self) -> dict[str, str]:
        """Empty, unless some role has code of its own. The job's tree then has a folder for each role."""
        if all(role.code is None for role in self.roles.values()):
            return {}
        return {name: path for name, role in self.roles.items() if (path := role.code or self.code)}

    def input_paths(self, name: str) -> list[str]:
        """Returns where an input goes. A role that has a folder of its own finds it in that folder."""
        paths = (f"{role}/{name}" if role in self.role_code else name for role in self.roles)
        return list(dict.fromkeys(paths)) or [name]

    @property
    def inputs_from_needs(self) -> dict[str, str]:
        """By path, the job of its workflow whose outputs go there once that job has ended."""
        named = ((name, job_named_by(source)) for name, source in self.inputs.items())
        return {path: job for name, job in named if job in self.needs for path in self.input_paths(name)}

    @property
    def has_port_token(self) -> bool:
        return any(port.token for role in self.roles.values() for port in role.ports.values())

    @property
    def secret_variables(self) -> list[str]:
        return [*self.secrets, *[PORT_TOKEN] * self.has_port_token]

    @property
    def secret_names(self) -> list[str]:
        """Every stored secret that the job uses."""
        of_volumes = (name for volume in self.volumes if volume.csi for name in volume.csi.secret.values())
        return list(
            dict.fromkeys([*self.secrets, *of_volumes, *([self.registry.secret] if self.registry else [])])
        )


ROLE_SHORTHAND = ("command", *_RoleKeys.model_fields)


class JobSpec(_RoleKeys, _JobKeys):
    """A job, as a job file describes it."""

    command: Command | None = None
    """A shell command, or a list of arguments that runs without a shell. It makes one role, `main`."""
    roles: dict[Identifier, Role] | None = None
    """Groups of tasks that start and stop together."""
    jobs: "dict[Identifier, JobSpec] | None" = None
    """Makes this a workflow. Its other keys are then every job's, unless the job sets them too."""


_BARE_ROLE = Role(command="true")
"""Copying is many times faster than making the defaults again."""


def expand(spec: JobSpec, name: str) -> NativeSpec:
    values: dict[str, Any] = {key: getattr(spec, key) for key in _JobKeys.model_fields}
    if spec.object:
        roles = object_roles(spec.object)
    else:
        roles = spec.roles or {
            "main": _BARE_ROLE.model_copy(update={key: getattr(spec, key) for key in ROLE_SHORTHAND})
        }
    values |= {"name": spec.name or name, "roles": roles}
    return NativeSpec.model_construct(**values)


def object_roles(given: KubernetesObject) -> dict[str, Role]:
    """A role for each pod template, so that the object is queued and shown as any job is."""
    return {each.role: _role_for(each, given) for each in templates_of(given.manifest) if each.replicas}


def _role_for(template: Template, given: KubernetesObject) -> Role:
    requests, pod = template.requests, at(given.manifest, template.path)
    resources = Resources.model_construct(
        cpu=max(requests.get("cpu", 0), 1) / 1000,
        memory=requests["memory"] if requests.get("memory", 0) >= 10**6 else None,
        devices={name: count for name, count in requests.items() if "/" in name},
    )
    labels = {**(given.manifest["spec"].get("nodeSelector") or {}), **(pod.get("nodeSelector") or {})}
    return Role.model_construct(
        command=[given.kind],
        replicas=template.replicas,
        resources=resources,
        node_labels={key: as_text(value) for key, value in labels.items()},
        tolerations=[
            Toleration.model_construct(
                key=each["key"],
                value=as_text(each.get("value") or "") or None,
                effect=each.get("effect") or None,
            )
            for each in pod.get("tolerations") or []
            if each.get("key")
        ],
    )
