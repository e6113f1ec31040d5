import secrets
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from rota.errors import Conflict
from rota.lifecycle.federated_model import FederationSpec, FederationStatus, Reach
from rota.lifecycle.reasons import IN_LINE, Code, Reason
from rota.lifecycle.status import JobStatus, ParentStatus, ReplicaStatus, TrialStatus
from rota.spec.models import NativeSpec
from rota.wire import FINAL_STATES, Approval, Failure, JobKind, JobState, TaskState

StopCause = Literal["succeeded", "failed", "lost", "timeout", "stalled", "flooded", "interrupted"]

HOPELESS = frozenset({"bad_image", "rejected"})
"""A retry would only fail again with these causes."""
NEVER_STARTED = HOPELESS | {"image_pull", "init_container", "machine_limit", "missing_folder"}
"""These causes end the attempt despite `restarts` and `fail_after`, since its tasks only start together."""
_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ID_CHARACTERS = _ID_LETTERS + "23456789"
_ID_LENGTH = 11
_Copied = TypeVar("_Copied")


class RunKey(NamedTuple):
    """Identifies one run of one task. `restart` counts the runs before it in the same attempt."""

    job_id: str
    attempt: int
    role: str
    replica: int
    restart: int

    @property
    def task(self) -> str:
        return f"{self.role}-{self.replica}"


class Placement(NamedTuple):
    node: str
    gpus: tuple[int, ...] = ()


class Event(NamedTuple):
    at: float
    kind: str
    message: str
    code: Code | None = None
    """A change of state has this reason, which is not stored."""


@dataclass
class Task:
    attempt: int
    position: int
    role: str
    replica: int
    node: str
    gpus: list[int]
    state: TaskState = "starting"
    reason: str = ""
    restarts: int = 0
    not_before: float | None = None
    pid: int | None = None
    pod: str | None = None
    status: dict[str, Any] | None = None
    """Kubernetes last reported this status for the task's pod."""
    exit_code: int | None = None
    signal: str | None = None
    lost: bool = False
    failure: Failure | None = None
    started_at: float | None = None
    ended_at: float | None = None
    skipped_before: float = 0
    skipped: float = 0
    """The attempt had skipped `skipped_before` seconds before the latest run, which skipped `skipped`."""

    @property
    def name(self) -> str:
        return f"{self.role}-{self.replica}"

    @property
    def is_live(self) -> bool:
        return self.state in ("starting", "running")

    @property
    def never_started(self) -> bool:
        return self.failure is not None and self.failure["cause"] in NEVER_STARTED


@dataclass
class Job:
    id: str
    name: str
    owner: str
    queue: str
    priority: int
    labels: dict[str, str]
    spec: NativeSpec
    submitted_at: float
    seq: int = 0
    """The store numbers jobs in the order of their submission."""
    code: str | None = None
    model: str | None = None
    """A service serves this tree, which is kept for it."""
    workdir: str | None = None
    environment: str | None = None
    organisation: str | None = None
    unix_user: str | None = None
    """The job's local tasks run as this user, or by default as the server's."""
    gpus: int = 0
    """The GPUs of all the job's tasks are counted, in thousandths."""
    preemptible: bool = False
    parent: str | None = None
    params: dict[str, Any] | None = None
    """Only a child job has its params here, so that its parent can list them."""
    project: str | None = None
    federation_spec: FederationSpec | None = None
    """Only a federated job has one, and its `spec` then holds only this site's roles, if any."""

    state: JobState = "queued"
    reason_code: Code = IN_LINE.code
    reason: str = IN_LINE.text
    """The reason and its code are set together, through `why`."""
    blocked_by: str | None = None
    """The text says what keeps the present step from finishing, such as a full disk."""
    attempt: int = 0
    cluster: str | None = None
    """This cluster has the job's latest tasks and unsaved files. It is None until there are any."""
    retries_used: int = 0
    infra_failures: int = 0
    preemptions: int = 0
    approval: Approval | None = None
    passed_at: float | None = None
    reserved_at: float | None = None
    placed_at: float | None = None
    """At these times the scheduler let a later job pass it, reserved resources for it, and placed it."""
    not_before: float | None = None
    timeout: float | None = None
    scheduling_key: str = ""
    """Jobs that the scheduler treats alike have the same key. The store assigns it."""
    stop_cause: StopCause | None = None
    desired: Literal["cancel", "pause"] | None = None
    pending_state: JobState | None = None
    """The job ends in this state once its outputs are saved."""
    exit_code: int | None = None
    failure: Failure | None = None
    values: dict[str, Any] = field(default_factory=dict)
    has_outputs: bool = False
    outputs: str | None = None
    started_at: float | None = None
    attempt_started_at: float | None = None
    skipped: float = 0
    """These seconds of the wall clock do not count as the attempt's. See `run_time`."""
    ran_for: float | None = None
    """The attempts that have ended ran for this many seconds in all."""
    used_at: float | None = None
    """A job with an `idle_timeout` records when data last reached it through the server."""
    ended_at: float | None = None
    removed_at: float | None = None
    kept_bytes: int | None = None
    """The size of the job's logs and checkpoints is measured on demand, once it has ended."""
    uncounted_by: str | None = None
    """The parent is named here until it has counted the job's end."""
    inputs_pending: bool = False
    """The job has yet to take its inputs from the jobs that it needs."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """The inputs are what the job's tasks get. Each key is absent if it would be empty.

    - `values` of its references, the job that each of its `folders` stands for, and their `trees`.
    - `placed`: by path in the working folder, a `path` on this machine, a `tree`, or one `file` of a tree.
    - `stdin`: a tree whose one file, `stdin`, is every task's standard input.
    - `variables`: the names in its env file, each with whether its value is masked in logs.
    - `own_secrets`: the names of the secrets whose values were in its job file.
    - `code_origins`: by each `code` as it is written, the submitter's folder that it was read from.
    """
    status: JobStatus = field(default_factory=JobStatus)
    """The status's class decides the job's kind."""
    score: float | None = None
    federation_status: FederationStatus | None = None
    cut_off: int | None = None
    """This attempt was the last to lose touch with a task, which may therefore still be writing."""
    version: int = 0
    """The version grows with each stored change to the job or its tasks."""

    tasks: list[Task] = field(default_factory=list)
    new_events: list[Event] = field(default_factory=list)

    @property
    def kind(self) -> JobKind:
        return self.status.kind

    @property
    def why(self) -> Reason:
        return Reason(self.reason_code, self.reason)

    @why.setter
    def why(self, reason: Reason) -> None:
        self.reason_code, self.reason = reason

    @property
    def is_final(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def is_active(self) -> bool:
        return self.state in ("starting", "running", "stopping")

    @property
    def has_live_attempt(self) -> bool:
        is_started = self.federation_status is None or self.federation_status.stage == "started"
        return self.is_active and self.pending_state is None and is_started and self.has_tasks

    @property
    def reservation(self) -> list[Placement]:
        """Returns the placements that the job holds while the other sites find theirs."""
        if self.federation_status and (self.federation_status.stage, self.state) == ("reserved", "starting"):
            return [Placement(*each) for each in self.federation_status.placements]
        return []

    @property
    def nodes_held(self) -> list[str]:
        return [each.node for each in self.reservation] or [task.node for task in self.tasks if task.is_live]

    @property
    def is_approved(self) -> bool:
        return self.approval is None or self.approval["verdict"] == "approved"

    @property
    def reach(self) -> Reach | None:
        return self.federation_status.reach if self.federation_status else None

    @property
    def tunnel_ports(self) -> list[int]:
        if not (self.federation_spec and self.federation_status):
            return []
        terms, ports = self.federation_spec.terms, self.federation_status.tunnel_ports
        return [each.port + step for each in ports for step in range(terms.width_of(each))]

    @property
    def whole_spec(self) -> NativeSpec:
        """Returns the spec with the other sites' roles, if this site knows them."""
        whole = self.federation_spec.whole if self.federation_spec else None
        return NativeSpec.model_validate(whole) if whole else self.spec

    @property
    def secrets_owner(self) -> str:
        return owner_for(self.federation_spec.project) if self.federation_spec else self.owner

    @property
    def has_tasks(self) -> bool:
        """Sweeps, workflows and services only make jobs."""
        return not isinstance(self.status, ParentStatus)

    @property
    def is_made_by_parent(self) -> bool:
        """A trial or a replica is made by its parent's controller, where a workflow's jobs are submitted."""
        return isinstance(self.status, TrialStatus | ReplicaStatus)

    @property
    def is_uncounted_step(self) -> bool:
        return self.is_final and self.uncounted_by is not None and not self.is_made_by_parent

    @property
    def is_ending(self) -> bool:
        return self.is_final or self.pending_state is not None or self.desired == "cancel"

    @property
    def ready_state(self) -> JobState:
        """Returns the state in which the job continues after a review or a pause."""
        if self.inputs_pending or self.federation_spec:
            return "waiting"
        return "queued" if self.has_tasks else "running"

    @property
    def ready_reason(self) -> Reason:
        if not (needs := self.spec.needs if self.inputs_pending else []):
            return IN_LINE
        more = ", ..." if len(needs) > 5 else ""
        return Reason("dependencies", f"waiting for {', '.join(needs[:5])}{more}")

    @property
    def has_own_folder(self) -> bool:
        """Returns whether Rota makes the tasks' working folders, in place of the submitter's or image's."""
        spec = self.spec
        return bool(self.code or spec.code_paths or spec.outputs or spec.inputs or self.inputs.get("placed"))

    @property
    def secret_variables(self) -> list[str]:
        """Returns the variables whose values the job's tasks get from `Launch.secrets`."""
        return [*self.spec.secret_variables, *self.inputs.get("variables", ())]

    @property
    def has_own_values(self) -> bool:
        return "variables" in self.inputs or "own_secrets" in self.inputs

    @property
    def unmasked_variables(self) -> set[str]:
        """Returns the env file's variables whose values, such as `true` or `8080`, stay in the logs."""
        return {name for name, is_masked in self.inputs.get("variables", {}).items() if not is_masked}

    def require_its_code(self) -> None:
        """Refuses a job whose code has not arrived. Until then, its digest is only a peer's claim."""
        if self.federation_status and not self.federation_status.has_code:
            raise Conflict(f"the code of job {self.id} has not come from the site that submitted it")

    def copy(self, **changes: Any) -> "Job":
        """Returns a job that can be changed without changing this one. It has no new events."""
        job = _copy(self)
        job.__dict__.update(changes)
        job.tasks, job.new_events, job.status = [*map(_copy, job.tasks)], [], _copy(job.status)
        job.federation_status = job.federation_status and job.federation_status.model_copy()
        return job

    def key_of(self, task: Task) -> RunKey:
        return RunKey(self.id, task.attempt, task.role, task.replica, task.restarts)

    def note(self, now: float, kind: str, message: str) -> None:
        self.new_events.append(Event(now, kind, message))

    def move(self, now: float, state: JobState, reason: Reason) -> None:
        self.state, self.why, self.blocked_by = state, reason, None
        self.new_events.append(Event(now, state, reason.text, reason.code))


def _copy(item: _Copied) -> _Copied:
    # Every job that a transaction loads is copied, and `copy.copy` takes five times as long.
    copy = object.__new__(type(item))
    copy.__dict__ = item.__dict__.copy()
    return copy


def owner_for(project: str) -> str:
    """Names the owner of a project's secrets and of the jobs that peers send. No user's name has a colon."""
    return f"project:{project}"


def new_id() -> str:
    number, rest = secrets.randbits(80), []
    for _ in range(_ID_LENGTH - 1):
        number, digit = divmod(number, len(_ID_CHARACTERS))
        rest.append(_ID_CHARACTERS[digit])
    return _ID_LETTERS[number % len(_ID_LETTERS)] + "".join(rest)


def task_slots(spec: NativeSpec) -> list[tuple[str, int]]:
    """Returns the role and index of every task, in file order."""
    return [(name, replica) for name, role in spec.roles.items() for replica in range(role.replicas)]


def slots_by_rank(spec: NativeSpec) -> list[tuple[str, int]]:
    return sorted(task_slots(spec), key=lambda slot: spec.roles[slot[0]].helper)


def output_order(job: Job) -> list[tuple[int, str]]:
    """Returns attempts and task names in the order that their outputs win: latest first, then by rank."""
    names = [f"{role}-{replica}" for role, replica in slots_by_rank(job.spec)]
    return [(attempt, name) for attempt in range(job.attempt, 0, -1) for name in names]
