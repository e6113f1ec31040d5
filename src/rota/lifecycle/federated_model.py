"""Defines the messages that a federated job's sites exchange, and the state that each stores.

The site that submits a job is its coordinator, and each site runs its own part of it. The coordinator sends
an `Offer` and then `CoordinatorOrder`s, and gets `SiteReport`s. Each try to start at all sites is a round.

A peer gets only these models, so their fields are the list of what it may see. Their keys are fixed by
version 1 of the peer protocol.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from rota.spec.fields import Identifier, Key, Limit, Line, Param, SiteName
from rota.spec.models import MAX_PORTS, MAX_SITES, MAX_TASKS
from rota.wire import ConfinedBy, JobState, Shared, TaskState

MAX_TUNNEL_PORTS = 1024
"""The limit is on the ports of all a job's tasks, at all its sites."""

JobId = Annotated[str, Field(pattern="^[a-z][a-z0-9]{10}$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Code = Annotated[str, Field(pattern="^[a-z_]{1,32}$")]
"""A code is a short reason. `federated.wording` has the sentence for each."""
_Round = Annotated[int, Field(ge=0, le=10**9)]
_Sites = Annotated[list[SiteName], Field(max_length=MAX_SITES)]

Stage = Literal["held", "ready", "reserved", "started", "done", "broken", "failed", "out"]
"""A stage is how far a site has come. `broken` and `failed` last for a round, and `out` for good."""
Step = Literal["wait", "reserve", "start", "end"]
"""A step is what the coordinator orders. Within a round, steps only go forward."""


class Message(BaseModel):
    """A message ignores unknown keys, so that a newer site can add some."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, allow_inf_nan=False, serialize_by_alias=True, validate_by_name=True
    )


class RoleSummary(Message):
    sites: Annotated[_Sites, Field(min_length=1)]
    replicas: Annotated[int, Field(ge=1, le=MAX_TASKS)]
    ports: dict[Identifier, Annotated[int, Field(ge=1, le=MAX_PORTS)]]
    """Each port's name maps to the number of ports in its range."""
    helper: bool
    optional: bool = False


class Terms(Message):
    """All the sites agree on these terms, and each site's approval covers them."""

    roles: Annotated[dict[Identifier, RoleSummary], Field(min_length=1, max_length=MAX_TASKS)]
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
        optional = {site for role in self.roles.values() if role.optional for site in role.sites}
        return optional or set(self.sites)

    @property
    def port_count(self) -> int:
        return sum(len(role.sites) * role.replicas * sum(role.ports.values()) for role in self.roles.values())

    @property
    def can_spare_a_site(self) -> bool:
        return any(self.can_run_at(set(self.sites) - {site}) for site in self.sites)

    def width_of(self, port: "TunnelPort") -> int:
        return 1 if port.serves_site_list else self.roles[port.role].ports[port.name]

    def roles_at(self, site: str) -> list[str]:
        return [name for name, role in self.roles.items() if site in role.sites]

    def has_ports_for(self, site: str) -> bool:
        """Returns whether tasks at this site could connect to a task at another."""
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
    """The coordinator proposes a site's part of a job with an offer."""

    project: Identifier
    terms: Terms
    spec: dict[str, Any]
    template: Identifier | None = None
    code: Digest | None = None
    workflow: JobId | None = None
    workflow_params: dict[Key, Param] = {}
    sources: dict[Identifier, JobId] = {}
    """These earlier jobs of its workflow ran at the receiving site."""


class CoordinatorOrder(Message):
    """The coordinator tells every site what to do next. A later order replaces an earlier one."""

    round: _Round = 0
    step: Step = "wait"
    sites: _Sites = []
    """These sites start or, at the end, counted towards the result."""
    is_released: bool = False
    """The jobs that it needs have ended, as far as the coordinator knows."""
    is_last_try: bool = False
    verdict: Literal["succeeded", "failed", "cancelled", "skipped"] | None = None
    """The verdict is set only when the step is `end`."""
    code: Code | None = None
    blamed: dict[SiteName, Code] = {}
    """These sites are at fault or, at a start or a success, were left out."""

    @model_validator(mode="after")
    def _ends_with_a_verdict(self) -> Self:
        if self.step == "end" and self.verdict is None:
            raise ValueError("an order to end needs a verdict")
        return self


class SiteReport(Message):
    """A site tells the coordinator how far its part has come."""

    round: _Round = 0
    stage: Stage
    state: JobState
    code: Code | None = None
    tasks: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,80}$")], TaskState] = Field(
        {}, max_length=MAX_TASKS
    )
    shares: Annotated[list[Shared], Field(max_length=8)] = []
    note: Line | None = None
    """The site's reviewer wrote this for the submitter. Only the coordinator gets it."""


class SitesView(Message):
    """The coordinator passes every site's report on to the others in a view."""

    reports: Annotated[dict[SiteName, SiteReport], Field(max_length=MAX_SITES + 1)]


class FederationSpec(Message):
    """Holds what never changes about a federated job at this site."""

    project: str
    here: str
    coordinator: str
    terms: Terms
    sources: dict[str, str] = {}
    lineage: dict[str, Any] = {}
    """The approval covers these facts about the job's sources."""
    free: dict[str, Any] = {}
    """The approval leaves these references open, each within its bounds."""
    fingerprints: dict[str, str] = {}
    """The approval covers the other sites' keys, since a revoked site's name can go to another."""

    whole: dict[str, Any] = {}
    """This spec has every site's roles. Only the coordinator sets it and the fields below."""
    offers: dict[str, Offer] = {}
    withheld: list[str] = []
    """No other site gets the files with these hashes."""
    code_origins: dict[str, str] = {}
    """Each `code` maps to the folder that it was read from, which shows whether one lies within another."""
    depth: int = 0
    """The depth orders a workflow's offers, since a site must hear of a job's sources first."""
    is_offered_late: bool = False
    """The job is offered only once it is released, since a job before it may never be offered."""

    @property
    def is_coordinator(self) -> bool:
        return self.here == self.coordinator


class TunnelPort(Message):
    """A range of local ports stands for a task's ports at another site."""

    site: str
    role: str
    replica: int
    name: str
    port: int

    @property
    def serves_site_list(self) -> bool:
        """Returns whether the port leads to no task, and answers with the sites that still take part."""
        return not self.role


class Reach(Message):
    """Lists what the tasks of another site's job can reach here. It is never sent to a peer."""

    confined_by: ConfinedBy | None = None
    why_not: str | None = None
    read: list[str] = []
    write: list[str] = []
    network: bool = False


class FederationStatus(BaseModel):
    """Holds a federated job's changing state.

    Replace a dict or list in it: an edit in place is not stored.
    """

    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)

    order: CoordinatorOrder = CoordinatorOrder.model_construct()
    reports: dict[str, SiteReport] = {}
    """Each other site maps to its latest report."""
    round: int = 0
    stage: Stage = "ready"
    code: str | None = None
    has_code: bool = True
    shares: list[Shared] = []
    placements: list[tuple[str, tuple[int, ...]]] = []
    expires_at: float | None = None
    """The site stops asking for resources, or holding them, at this time."""
    started_with: list[str] = []
    host: str = ""
    """The job's tasks find the tunnel's ports at this address."""
    tunnel_ports: Annotated[list[TunnelPort], Field(alias="doors")] = []
    reach: Reach | None = None
    """The reach is set only if another site submitted the job, and is that of its latest attempt."""
    asks: int = 0
    """The site has had this many orders to reserve resources since the job last started."""

    due_at: float | None = None
    """The current wait times out at this time. Only the coordinator sets it and the fields below."""
    resumes_at: float | None = None
    """The back-off ends at this time."""
    tries: int = 0
    blame_at: float | None = None
    """Until this time, the coordinator waits for failures that may have caused the first one reported."""
    done_at_sites: list[str] = []
    """These sites count towards the result. It is set once only helpers are left to hear from."""
    proceeds: bool = False
    """The submitter has said not to wait for more reviews."""
