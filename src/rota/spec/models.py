"""Defines the keys of a job file. Rules that span keys are in `checks`, so that stored jobs always load."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rota.spec.cluster import (
    ONE_OR_MORE,
    DeviceName,
    LabelKey,
    LabelValue,
    Registry,
    Toleration,
    Tolerations,
    Volumes,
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
from rota.spec.services import Service
from rota.spec.sweeps import Sweep
from rota.spec.units import describe
from rota.spec.yaml.scalars import as_text, typed
from rota.spec.yaml.source import job_named_by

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
    """The number of CPUs for each task. Rota sets the thread counts of libraries to match."""
    memory: Size | None = None
    """The memory for each task, such as 4Gi. A task that uses more is killed."""
    gpu: Gpu = 0
    """The number of GPUs for each task, or a fraction of one."""
    gpu_model: Annotated[list[Line], ONE_OR_MORE] = Field(default_factory=list)
    """On Kubernetes: the acceptable GPU models, such as [A100, H100]."""
    devices: dict[DeviceName, Annotated[int, whole_number(1, _MANY)]] = Field(default_factory=dict)
    """On Kubernetes: other resources that nodes offer, such as {amd.com/gpu: 1}."""
    shm: Size | None = None
    """On Kubernetes: the size of /dev/shm. What is written there counts as memory."""


class Port(Section):
    port: Annotated[int, whole_number(1, 65535)] | None = None
    """A fixed port number. By default Rota picks a free one."""
    count: Annotated[int, whole_number(1, MAX_PORTS)] = 1
    """The number of consecutive ports."""
    token: bool = False
    """Requests through Rota carry `Authorization: token $ROTA_PORT_TOKEN`, so the task can refuse others."""
    node_port: Annotated[int, whole_number(1, 65535)] | None = None
    """On Kubernetes: a port number on every node that leads to this port, if the administrator allows it."""


class Debug(Section):
    hold: TimeLimit | None = None
    """A failed task keeps its resources and files for this long, so that you can use `rota exec`."""


Command = Annotated[str | list[str], reads(_parse_command, str | bool | list[str | float | bool])]
Ports = Annotated[dict[Identifier, Port], reads(_parse_ports, list[str] | dict[str, Port | int | None])]
Sites = Annotated[list[SiteName], ONE_OR_MORE, Field(max_length=MAX_SITES)]
Replicas = Annotated[int, whole_number(1, MAX_TASKS)]
Priority = Annotated[int, whole_number(-_MANY, _MANY)]
Retries = Annotated[Limit, whole_number(0, _MANY, unlimited=True)]
FailAfter = Annotated[Limit, whole_number(1, MAX_TASKS, unlimited=True)]


class _Runnable(Section):
    """The keys that a job sets for all its roles, or a role for itself."""

    image: Line | None = None
    """The container image on Kubernetes. Local processes run without it."""
    env: dict[VariableName, Text] = Field(default_factory=dict)
    """Environment variables for the tasks."""
    setup: Text | None = None
    """Shell commands that run in each task, before its command."""
    node_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    """On Kubernetes: labels that a task's node must have."""
    tolerations: Tolerations = Field(default_factory=list)
    """On Kubernetes: the taints to tolerate, as `key`, `key=value` or `key=value:effect`."""
    code: Text | None = None
    """A folder or zip, relative to this file. A snapshot of it is each task's working folder."""
    sites: Sites = Field(default_factory=list)
    """The project's sites to run at, or `all`, or `here`. Each site runs all the replicas."""


class _RoleKeys(Section):
    """The keys of a role, which a job with one role may also set at its top level."""

    replicas: Replicas = 1
    """The number of tasks."""
    resources: Resources = Resources()
    """The resources that each task needs."""
    ports: Ports = Field(default_factory=dict)
    """Named ports for each task. A task finds the number of each in the variable ROTA_PORT_<NAME>."""
    restarts: Retries = 0
    """The number of times that a failed task is restarted within one attempt."""
    fail_after: FailAfter = 1
    """The attempt fails once this many of the role's tasks have failed."""
    succeed_after: Replicas | None = None
    """The job succeeds once this many of the role's tasks have. By default it waits for every role."""
    template: Identifier | None = None
    """In a federated job: the name of another site's template, which that site runs in place of `command`."""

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
    """A helper role is stopped once the other roles are done."""
    optional: bool = False
    """A federated job can run without this role. Only sites with such a role count towards `min_sites`."""
    except_sites: Sites = Field(default_factory=list, exclude_if=lambda given: not given)
    """The sites to leave out of `sites`, such as those that have a role of their own."""


class _JobKeys(_Runnable):
    name: Line | None = None
    """A name to find the job by."""
    description: Line | None = None
    """A line that says what the job is for. A template shows it."""
    project: Identifier | None = None
    """The project whose variables the job may refer to, and whose sites it may run at."""
    min_sites: Annotated[int, whole_number(1, MAX_SITES)] | None = None
    """The fewest sites that a federated job may start with. By default it needs them all."""
    required_sites: Sites = Field(default_factory=list)
    """The sites that must take part, even when `min_sites` is met without them."""
    wait_for_reviews: bool = False
    """Even with enough sites, the job waits for every connected site's review, or for `rota proceed`."""
    site_timeout: TimeLimit = 30
    """The longest that a federated job waits for its sites to reserve resources, on each try to start."""
    start_tries: Annotated[int, whole_number(1, 1000)] = 10
    """A federated job fails after this many tries to reserve resources at its sites."""
    queue: Identifier = "default"
    """The queue that the job waits in."""
    priority: Priority = 0
    """Within a queue, jobs with a higher priority run first."""
    preemptible: bool | None = None
    """A preemptible job may borrow idle resources, and may be requeued. By default the queue decides."""
    labels: dict[Key, Line] = Field(default_factory=dict)
    """Names and values by which you can filter jobs, as with `rota ls --label`."""
    params: dict[Key, Param] = Field(default_factory=dict)
    """The job's parameters. Other keys refer to one as ${{ params.NAME }}."""
    param_types: dict[Key, ParamType] = Field(default_factory=dict)
    """The type of each param, with its bounds or choices and a description."""
    sweep: Sweep | None = None
    """A sweep runs the job many times with different params."""
    service: Service | None = None
    """A service keeps the job's replicas running behind one URL."""
    metrics: Patterns = Field(default_factory=list)
    """Patterns that find metrics in the output: a name such as loss, or text like `epoch {step}: {loss}`."""
    notify: Notices = Field(default_factory=list)
    """The destinations to notify when the job ends, fails or waits for a review."""
    needs: Annotated[list[Identifier], ONE_OR_MORE] = Field(default_factory=list)
    """In a workflow: the jobs that must succeed before this one starts."""
    when: Annotated[_When, in_any_case(_When)] = "succeeded"
    """In a workflow: with `always`, the job starts once its `needs` have ended, even if they failed."""
    disabled: bool = False
    """In a workflow: the job is skipped, and so are the jobs that need it."""
    manual: bool = False
    """In a workflow: the job is paused until someone resumes it."""
    secrets: list[VariableName] = Field(default_factory=list)
    """The names of stored secrets. Tasks get them as environment variables, and logs mask their values."""
    # Keys added since the first release are dumped only if set, so that idempotency keys still match.
    outputs: Outputs | None = Field(None, exclude_if=lambda given: given is None)
    """The files to keep as outputs, as .gitignore patterns. By default, every file that the tasks write."""
    inputs: Inputs = Field(default_factory=dict, exclude_if=lambda given: not given)
    """Data for the working folder, as PATH: SOURCE. SOURCE is a path relative to this file, or job:NAME."""
    env_file: Text | None = Field(None, exclude_if=lambda given: given is None)
    """A .env file, relative to this file. Its values become secrets of this job alone."""
    results: Text | None = None
    """The URI where the job keeps its results."""
    retries: Retries = 0
    """The number of times that the whole job is retried after a failure."""
    repeat: bool = False
    """The job starts again after each success, so it ends only by failing or being cancelled."""
    backoff: Duration = 1
    """The wait before the first retry or restart. It doubles each time, up to five minutes."""
    timeout: TimeLimit | None = None
    """The longest that each attempt may run."""
    stall_timeout: TimeLimit | None = None
    """The job is restarted once no task has printed anything for this long."""
    idle_timeout: TimeLimit | None = None
    """The job ends after it has been idle for this long, with nobody using its shells or ports."""
    debug: Debug = Debug()
    """Settings for investigating failures."""
    grace: Duration = 10
    """The time between SIGTERM and SIGKILL when a task is stopped."""
    together: LabelKey | None = None
    """On Kubernetes: a node label, such as the rack, whose value must be the same on all the tasks' nodes."""
    volumes: Volumes = Field(default_factory=list)
    """On Kubernetes: volumes to mount. Name an administrator's volume or, if allowed, define your own."""
    registry: Registry | None = None
    """On Kubernetes: the credentials for a private image registry."""
    ssh: bool = False
    """The owner can use `rota ssh`. On Kubernetes, tasks can also ssh to each other, as mpirun needs."""
    infiniband: bool = False
    """On Kubernetes: the tasks get the site's InfiniBand devices."""
    host_network: bool = False
    """On Kubernetes: the tasks use their nodes' own network, if the administrator allows it."""
    privileged: bool = False
    """On Kubernetes: the tasks are privileged containers, if the administrator allows it."""
    object: KubernetesObject | None = None
    """On Kubernetes: an object, such as a PyTorchJob, to run in place of a command or roles."""


class NativeSpec(_JobKeys):
    """A job with its shorthand expanded and its defaults filled in."""

    roles: dict[Identifier, Role]

    @property
    def is_federated(self) -> bool:
        return any(role.sites or self.sites for role in self.roles.values())

    @property
    def code_paths(self) -> list[str]:
        """Returns each distinct `code`, as written."""
        paths = (self.code, *(role.code for role in self.roles.values()))
        return list(dict.fromkeys(path for path in paths if path is not None))

    @property
    def role_code(self) -> dict[str, str]:
        """Maps roles to their code if any role has its own. The job's snapshot then has a folder per role."""
        if all(role.code is None for role in self.roles.values()):
            return {}
        return {name: path for name, role in self.roles.items() if (path := role.code or self.code)}

    def input_paths(self, name: str) -> list[str]:
        """Returns where an input goes. A role that has a folder of its own finds it in that folder."""
        paths = (f"{role}/{name}" if role in self.role_code else name for role in self.roles)
        return list(dict.fromkeys(paths)) or [name]

    @property
    def inputs_from_needs(self) -> dict[str, str]:
        """Maps each input path to the job of the same workflow whose outputs go there once it has ended."""
        named = ((name, job_named_by(source)) for name, source in self.inputs.items())
        return {path: job for name, job in named if job in self.needs for path in self.input_paths(name)}

    @property
    def has_port_token(self) -> bool:
        return any(port.token for role in self.roles.values() for port in role.ports.values())

    @property
    def secret_variables(self) -> list[str]:
        return [*self.secrets, PORT_TOKEN] if self.has_port_token else list(self.secrets)

    @property
    def secret_names(self) -> list[str]:
        of_volumes = (name for volume in self.volumes if volume.csi for name in volume.csi.secret.values())
        of_registry = [self.registry.secret] if self.registry else []
        return list(dict.fromkeys([*self.secrets, *of_volumes, *of_registry]))


ROLE_SHORTHAND = ("command", *_RoleKeys.model_fields)


class JobSpec(_RoleKeys, _JobKeys):
    """A job, as a job file describes it."""

    command: Command | None = None
    """A shell command, or a list of arguments that runs without a shell. It makes one role, `main`."""
    roles: dict[Identifier, Role] | None = None
    """Groups of tasks that start and stop together."""
    jobs: "dict[Identifier, JobSpec] | None" = None
    """The jobs of a workflow, by name. The file's other keys apply to each job that does not set them."""


_BARE_ROLE = Role(command="true")
"""Copying this role is many times faster than building its defaults again."""


def expand(spec: JobSpec, name: str) -> NativeSpec:
    values: dict[str, Any] = {key: getattr(spec, key) for key in _JobKeys.model_fields}
    roles = object_roles(spec.object) if spec.object else spec.roles
    if not (roles or spec.object):
        roles = {"main": _BARE_ROLE.model_copy(update={key: getattr(spec, key) for key in ROLE_SHORTHAND})}
    values |= {"name": spec.name or name, "roles": roles}
    return NativeSpec.model_construct(**values)


def object_roles(given: KubernetesObject) -> dict[str, Role]:
    """Returns a role for each pod template, so that the object is queued and shown like any job."""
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
        tolerations=[_toleration_of(each) for each in pod.get("tolerations") or [] if each.get("key")],
    )


def _toleration_of(given: dict[str, Any]) -> Toleration:
    value = as_text(given.get("value") or "") or None
    return Toleration.model_construct(key=given["key"], value=value, effect=given.get("effect") or None)
