"""A job and the tasks of its latest attempt."""

import secrets
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rota.errors import Conflict
from rota.lifecycle.federated.model import Accord, Pact, Reach
from rota.lifecycle.reasons import IN_LINE, Code, Reason
from rota.spec.models import NativeSpec
from rota.wire import FINAL_STATES, Approval, Failure, JobKind, JobState, TaskState

Verdict = Literal["succeeded", "failed", "lost", "timeout", "stalled", "flooded", "interrupted"]

RUNNING_KINDS = ("job", "trial", "replica")
HOPELESS = frozenset({"bad_image", "rejected"})
"""Causes that a retry would only meet again."""
NEVER_STARTED = HOPELESS | {"image_pull", "init_container", "machine_limit", "missing_folder"}
"""These end the attempt whatever `restarts` and `fail_after` say, since its tasks only start together."""
_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ID_CHARACTERS = _ID_LETTERS + "23456789"
_ID_LENGTH = 11


class RunKey(NamedTuple):
    """One run of one task. `restart` counts the runs before it in the same attempt."""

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
    """The reason for a change of state. It is not stored."""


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
    """The last that Kubernetes said of its pod."""
    exit_code: int | None = None
    signal: str | None = None
    lost: bool = False
    failure: Failure | None = None
    started_at: float | None = None
    ended_at: float | None = None
    skipped_before: float = 0
    skipped: float = 0
    """Seconds that its attempt had skipped before its latest run, and that this run has."""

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
    """Order of submission; the store assigns it."""
    code: str | None = None
    model: str | None = None
    """Of a service: the tree that it serves, which is kept for it."""
    workdir: str | None = None
    environment: str | None = None
    """Names the submitter's stored environment."""
    organisation: str | None = None
    unix_user: str | None = None
    """Whom its local tasks run as, if not the server's own user."""
    gpus: int = 0
    """Of all its tasks, in thousandths."""
    preemptible: bool = False
    kind: JobKind = "job"
    parent: str | None = None
    """The sweep or workflow that it belongs to."""
    params: dict[str, Any] | None = None
    """Of one that has a parent, which lists them."""
    project: str | None = None
    pact: Pact | None = None
    """Of a federated job. Its spec then holds only this site's roles, if any."""

    state: JobState = "queued"
    reason_code: Code = IN_LINE.code
    reason: str = IN_LINE.text
    """Both are set together, through `why`."""
    obstacle: str | None = None
    """What keeps the present step from finishing, such as a full disk."""
    attempt: int = 0
    retries_used: int = 0
    losses: int = 0
    preemptions: int = 0
    approval: Approval | None = None
    passed_at: float | None = None
    reserved_at: float | None = None
    placed_at: float | None = None
    """When the scheduler let a later job pass it, reserved room for it, and gave it its room."""
    not_before: float | None = None
    timeout: float | None = None
    verdict: Verdict | None = None
    """Why the attempt is being stopped."""
    request: Literal["cancel", "pause"] | None = None
    outcome: JobState | None = None
    """The final state, while the outputs are still being saved."""
    exit_code: int | None = None
    failure: Failure | None = None
    values: dict[str, Any] = field(default_factory=dict)
    has_outputs: bool = False
    outputs: str | None = None
    started_at: float | None = None
    attempt_started_at: float | None = None
    skipped: float = 0
    """Seconds of the wall clock that do not count as the attempt's. See `run_time`."""
    ran_for: float | None = None
    """Seconds, in the attempts that have ended."""
    used_at: float | None = None
    """When data last passed through the server to it, if it has an `idle_timeout`."""
    ended_at: float | None = None
    removed_at: float | None = None
    kept_bytes: int | None = None
    """Of its logs and checkpoints, once it has ended and a limit has asked."""
    reports_to: str | None = None
    """Its parent, until that has counted its end."""
    awaits: bool = False
    """It has yet to take its inputs from the jobs that it needs."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """What its tasks are given. Each key is absent if it would be empty.

    - `values` of its references, the job that each of its `folders` stands for, and their `trees`.
    - `placed`: by path in the working folder, a `path` on this machine, a `tree`, or one `file` of a tree.
    - `stdin`: a tree whose one file, `stdin`, is every task's standard input.
    - `variables`: the names in its env file, each with whether its value is masked in logs.
    - `own_secrets`: the names of the secrets whose values were in its job file.
    - `code_origins`: by each `code` as it is written, the submitter's folder that it was read from.
    """
    progress: dict[str, Any] = field(default_factory=dict)
    """A group's counts and best trial, or a trial's number, params and rungs."""
    score: float | None = None
    accord: Accord | None = None
    cut_off: int | None = None
    """The last attempt that lost touch with a task, which may therefore still be writing."""

    tasks: list[Task] = field(default_factory=list)
    new_events: list[Event] = field(default_factory=list)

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
    def has_live_attempt(self) -> bool:
        is_active = self.state in ("starting", "running", "stopping") and self.outcome is None
        return is_active and self.runs and (self.accord is None or self.accord.stage == "started")

    @property
    def reservation(self) -> list[Placement]:
        """The room that it holds while the other sites find theirs."""
        if self.accord and (self.accord.stage, self.state) == ("reserved", "starting"):
            return [Placement(*each) for each in self.accord.placements]
        return []

    @property
    def nodes_held(self) -> list[str]:
        return [each.node for each in self.reservation] or [task.node for task in self.tasks if task.is_live]

    @property
    def is_cleared(self) -> bool:
        return self.approval is None or self.approval["verdict"] == "approved"

    @property
    def reach(self) -> Reach | None:
        return self.accord.reach if self.accord else None

    @property
    def tunnel_ports(self) -> list[int]:
        """The ports at which its tasks reach those of other sites."""
        if not (self.pact and self.accord):
            return []
        terms, doors = self.pact.terms, self.accord.doors
        return [door.port + step for door in doors for step in range(terms.width_of(door))]

    @property
    def whole_spec(self) -> NativeSpec:
        """With the other sites' roles, where it knows them."""
        return NativeSpec.model_validate(self.pact.whole) if self.pact and self.pact.whole else self.spec

    @property
    def keeper(self) -> str:
        """Whose secrets it gets."""
        return owner_for(self.pact.project) if self.pact else self.owner

    @property
    def runs(self) -> bool:
        """Sweeps, workflows and services only make jobs."""
        return self.kind in RUNNING_KINDS

    @property
    def is_for_a_workflow_to_count(self) -> bool:
        return self.is_final and self.reports_to is not None and self.kind not in ("trial", "replica")

    @property
    def is_ending(self) -> bool:
        return self.is_final or self.outcome is not None or self.request == "cancel"

    @property
    def ready_state(self) -> JobState:
        """What it goes on in, after a review or a pause."""
        return "waiting" if self.awaits or self.pact else "queued" if self.runs else "running"

    @property
    def ready_reason(self) -> Reason:
        if not (needs := self.spec.needs if self.awaits else []):
            return IN_LINE
        return Reason("dependencies", f"waiting for {', '.join(needs[:5])}{', ...' * (len(needs) > 5)}")

    @property
    def has_own_folder(self) -> bool:
        """Whether Rota makes its tasks' working folders, in place of the submitter's or the image's."""
        return bool(
            self.code
            or self.spec.code_paths
            or self.spec.outputs
            or self.spec.inputs
            or self.inputs.get("placed")
        )

    @property
    def secret_variables(self) -> list[str]:
        """The names of the variables whose values its tasks get from `Launch.secrets`."""
        return [*self.spec.secret_variables, *self.inputs.get("variables", ())]

    @property
    def has_own_values(self) -> bool:
        """Whether the vault keeps secret values for this job alone."""
        return "variables" in self.inputs or "own_secrets" in self.inputs

    @property
    def unmasked_variables(self) -> set[str]:
        """The names in its env file whose values, such as `true` or `8080`, are left in its logs."""
        return {name for name, is_masked in self.inputs.get("variables", {}).items() if not is_masked}

    def require_its_code(self) -> None:
        """Until it has come, its digest is only another site's word."""
        if self.accord and not self.accord.has_code:
            raise Conflict(f"the code of job {self.id} has not come from the site that submitted it")

    def key_of(self, task: Task) -> RunKey:
        return RunKey(self.id, task.attempt, task.role, task.replica, task.restarts)

    def note(self, now: float, kind: str, message: str) -> None:
        self.new_events.append(Event(now, kind, message))

    def move(self, now: float, state: JobState, reason: Reason) -> None:
        self.state, self.why, self.obstacle = state, reason, None
        self.new_events.append(Event(now, state, reason.text, reason.code))


def owner_for(project: str) -> str:
    """Owns the jobs that other sites send, and the project's secrets. No user has a colon in their name."""
    return f"project:{project}"


def new_id() -> str:
    number, rest = secrets.randbits(80), []
    for _ in range(_ID_LENGTH - 1):
        number, digit = divmod(number, len(_ID_CHARACTERS))
        rest.append(_ID_CHARACTERS[digit])
    return _ID_LETTERS[number % len(_ID_LETTERS)] + "".join(rest)


def task_slots(spec: NativeSpec) -> list[tuple[str, int]]:
    """The role and index of every task, in file order."""
    return [(name, replica) for name, role in spec.roles.items() for replica in range(role.replicas)]


def output_order(job: Job) -> list[tuple[int, str]]:
    """Attempts and task names, in the order that their outputs win: the latest, then the lowest rank."""
    slots = sorted(task_slots(job.spec), key=lambda slot: job.spec.roles[slot[0]].helper)
    return [
        (attempt, f"{role}-{replica}") for attempt in range(job.attempt, 0, -1) for role, replica in slots
    ]
