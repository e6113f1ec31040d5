"""What the sites of a job tell each other, and what each keeps of it.

A peer gets these models and nothing else, so their fields are the list of what it may see.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from rota.spec.fields import Identifier, Key, Limit, Line, Param, SiteName
from rota.spec.models import MAX_PORTS, MAX_SITES, MAX_TASKS
from rota.wire import ConfinedBy, JobState, Shared, TaskState

MAX_DOORS = 1024
"""The ports of all a job's tasks, at all its sites."""

JobId = Annotated[str, Field(pattern="^[a-z][a-z0-9]{10}$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Code = Annotated[str, Field(pattern="^[a-z_]{1,32}$")]
"""A short reason. `wording` has the sentence for each."""
_Round = Annotated[int, Field(ge=0, le=10**9)]
_Sites = Annotated[list[SiteName], Field(max_length=MAX_SITES)]

Stage = Literal["held", "ready", "reserved", "started", "done", "broken", "failed", "out"]
"""`broken` and `failed` last for a round, and `out` for good."""
Step = Literal["wait", "reserve", "start", "end"]
"""Within a round, they only ever go forward."""


class Message(BaseModel):
    """A key that a newer site adds is passed over."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Cast(Message):
    """A role, as the other sites know it."""

    sites: Annotated[_Sites, Field(min_length=1)]
    replicas: Annotated[int, Field(ge=1, le=MAX_TASKS)]
    ports: dict[Identifier, Annotated[int, Field(ge=1, le=MAX_PORTS)]]
    """How many there are of each."""
    helper: bool
    optional: bool = False


class Terms(Message):
    """What all the sites agree on. Each one's approval covers it."""

    roles: Annotated[dict[Identifier, Cast], Field(min_length=1, max_length=MAX_TASKS)]
    min_sites: int
    required_sites: _Sites
    retries: Limit
    site_timeout: Annotated[float, Field(gt=0, le=3600)]
    may_end_early: bool
    """Some role has `succeed_after`."""

    @cached_property
    def sites(self) -> list[str]:
        return list(dict.fromkeys(site for role in self.roles.values() for site in role.sites))

    @cached_property
    def counted(self) -> set[str]:
        """The sites that count towards `min_sites`."""
        optional = {site for role in self.roles.values() if role.optional for site in role.sites}
        return optional or set(self.sites)

    @property
    def port_count(self) -> int:
        return sum(len(role.sites) * role.replicas * sum(role.ports.values()) for role in self.roles.values())

    @property
    def can_spare_a_site(self) -> bool:
        return any(self.can_run_at(set(self.sites) - {site}) for site in self.sites)

    def width_of(self, door: "Door") -> int:
        """Returns how many ports in a row the door has."""
        return 1 if door.tells_the_sites else self.roles[door.role].ports[door.name]

    def roles_at(self, site: str) -> list[str]:
        return [name for name, role in self.roles.items() if site in role.sites]

    def has_ports_for(self, site: str) -> bool:
        """Whether tasks there could reach any at another."""
        return site in self.sites and any(role.ports and role.sites != [site] for role in self.roles.values())

    def only_helps(self, site: str) -> bool:
        return all(self.roles[name].helper for name in self.roles_at(site))

    def can_run_at(self, sites: Collection[str]) -> bool:
        present = set(sites).intersection(self.sites)
        return (
            len(present & self.counted) >= self.min_sites
            and present.issuperset(self.required_sites)
            and all(role.optional or present.intersection(role.sites) for role in self.roles.values())
        )


class Offer(Message):
    """A site's part, as the coordinator proposes it."""

    project: Identifier
    terms: Terms
    spec: dict[str, Any]
    template: Identifier | None = None
    code: Digest | None = None
    workflow: JobId | None = None
    workflow_params: dict[Key, Param] = {}
    sources: dict[Identifier, JobId] = {}
    """The jobs before it in its workflow that ran at this site."""


class Order(Message):
    round: _Round = 0
    step: Step = "wait"
    sites: _Sites = []
    """Those that start, or at the end those that counted."""
    is_released: bool = False
    """The jobs that it needs have ended, as far as the coordinator knows."""
    is_last_try: bool = False
    verdict: Literal["succeeded", "failed", "cancelled", "skipped"] | None = None
    """Only at the end."""
    code: Code | None = None
    blamed: dict[SiteName, Code] = {}
    """The sites at fault or, at a start or a success, those that it does without."""

    @model_validator(mode="after")
    def _ends_with_a_verdict(self) -> Self:
        if self.step == "end" and self.verdict is None:
            raise ValueError("an order to end needs a verdict")
        return self


class Report(Message):
    round: _Round = 0
    stage: Stage
    state: JobState
    code: Code | None = None
    tasks: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,80}$")], TaskState] = Field(
        {}, max_length=MAX_TASKS
    )
    shares: Annotated[list[Shared], Field(max_length=8)] = []
    note: Line | None = None
    """What its reviewer wrote for the submitter. Only the coordinator gets it."""


class View(Message):
    """How the job stands at each site."""

    reports: Annotated[dict[SiteName, Report], Field(max_length=MAX_SITES + 1)]


class Pact(Message):
    """What never changes of a job's part."""

    project: str
    here: str
    coordinator: str
    terms: Terms
    sources: dict[str, str] = {}
    lineage: dict[str, Any] = {}
    """What its approval covers of its sources."""
    free: dict[str, Any] = {}
    """The references that its approval leaves open, each with its bounds."""
    fingerprints: dict[str, str] = {}
    """Of the other sites' keys, which its approval covers, since a revoked site's name can go to another."""

    whole: dict[str, Any] = {}
    """From here on, only at the coordinator: the spec with every site's roles."""
    offers: dict[str, Offer] = {}
    withheld: list[str] = []
    """The hashes of files that no other site gets."""
    code_origins: dict[str, str] = {}
    """The folder that each `code` was read from, which shows whether one lies within another."""
    depth: int = 0
    """In its workflow. A site must hear of a job's sources first."""
    is_offered_late: bool = False
    """Not before it is released, since a job before it may never be offered."""

    @property
    def leads(self) -> bool:
        return self.here == self.coordinator


class Door(Message):
    """Ports on this site's side that stand for a task's at another."""

    site: str
    role: str
    replica: int
    name: str
    port: int

    @property
    def tells_the_sites(self) -> bool:
        """Whether it leads to no task, and answers with the sites that still take part."""
        return not self.role


class Reach(Message):
    """What the tasks of another site's job can reach here. It is this site's own, and is never sent."""

    confined_by: ConfinedBy | None = None
    why_not: str | None = None
    read: list[str] = []
    write: list[str] = []
    network: bool = False


class Accord(BaseModel):
    """How far it has come. A mapping or list in it must be replaced, not edited, to be noticed."""

    model_config = ConfigDict(defer_build=True)

    order: Order = Order.model_construct()
    reports: dict[str, Report] = {}
    """The other sites'."""
    round: int = 0
    stage: Stage = "ready"
    code: str | None = None
    has_code: bool = True
    shares: list[Shared] = []
    placements: list[tuple[str, tuple[int, ...]]] = []
    expires_at: float | None = None
    """When it stops asking for room, or holding it."""
    started_with: list[str] = []
    host: str = ""
    """Where its tasks find the doors."""
    doors: list[Door] = []
    reach: Reach | None = None
    """Of its latest attempt, if another site submitted it."""
    asks: int = 0
    """How often it has been told to reserve room since it last started."""

    due_at: float | None = None
    """From here on, only at the coordinator: when the present wait is over."""
    resumes_at: float | None = None
    """When a back-off is over."""
    tries: int = 0
    blame_at: float | None = None
    """When it stops waiting for the failures that may have caused the first one it heard of."""
    done_at_sites: list[str] = []
    """The sites that count, once only helpers are left to hear from."""
    proceeds: bool = False
    """Its submitter has said not to wait for more reviews."""
