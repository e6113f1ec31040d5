"""Sites, projects and reviews."""

from typing import Any, Literal

from typing_extensions import TypedDict

from rota.wire.contents import FileInfo
from rota.wire.jobs import Approval, JobSummary, Shared

Access = Literal["private", "peer_readable", "peer_writable"]
Standing = Literal["invited", "joined", "left", "removed"]
ConfinedBy = Literal["namespaces", "landlock", "pods"]
ChangeKind = Literal["spec", "added", "changed", "removed", "unknown"]
ReviewPart = Literal[
    "spec", "code", "input", "stdin", "resumed", "checkpoints", "model", "earlier_job", "variable"
]


class SiteInfo(TypedDict):
    name: str
    domain: str
    listen: str | None
    address: str | None
    """Null if it only dials out."""
    fingerprint: str
    """Of its key."""
    expires_at: str
    """Of its certificate."""
    trouble: str | None


class PeerInfo(TypedDict):
    name: str
    domain: str
    address: str | None
    fingerprint: str
    expires_at: str
    introduced_by: str | None
    state: Literal["linked", "away", "revoked"]
    trouble: str | None
    unconfirmed: int
    """Letters to it."""
    record_head: str | None
    """The latest hash of its record that this site has witnessed."""


class NewInvitation(TypedDict):
    invitation: str
    expires_at: str


class RecordEntry(TypedDict):
    seq: int
    at: str
    action: str
    peer: str
    subject: str
    detail: str
    hash: str


class RecordPage(TypedDict):
    entries: list[RecordEntry]
    next: str | None


class RecordCheck(TypedDict):
    entries: int
    head: str | None
    witnesses: list[str]
    problems: list[str]


class VariableInfo(TypedDict):
    value: Any
    access: Access
    bounds: dict[str, Any]


class ProjectSite(TypedDict):
    name: str | None
    """Null for this site while it has none."""
    is_here: bool
    standing: Standing
    is_linked: bool
    variables: dict[str, VariableInfo]
    """Of another site, those that it shares."""


class StandingApproval(TypedDict):
    digest: str
    job: str
    name: str
    reviewer: str
    at: str


class Grants(TypedDict):
    """What other sites' jobs may reach here, beyond the paths that the project's variables name."""

    read: list[str]
    write: list[str]
    network: bool
    unconfined: bool


class Reach(TypedDict):
    """What another site's job reaches here, besides programs, its own folders and tasks, and the tunnel."""

    confined_by: ConfinedBy | None
    """Null if it is not confined, and the rest then says nothing."""
    read: list[str]
    write: list[str]
    network: bool


class ProjectInfo(TypedDict):
    name: str
    description: str | None
    host: str | None
    standing: Standing
    queue: str
    unix_user: str | None
    members: list[str]
    shares: list[Shared]
    grants: Grants
    bound_paths: list[str]
    """The paths in its variables, which other sites' jobs may read."""
    secrets: list[str]
    sites: list[ProjectSite]
    approvals: list[StandingApproval]


class OpenValue(TypedDict):
    value: Any
    bounds: dict[str, Any]


class GivenFiles(TypedDict):
    part: ReviewPart
    path: str
    """Where they lie in the job's `inputs` area."""
    job: str | None
    """The id of the job that wrote them."""
    count: int | None
    """Null, as is `size`, if they are too many to list."""
    size: int | None


class Change(TypedDict):
    part: ReviewPart
    path: str
    """A path in the code or in the `inputs` area, or a variable's name."""
    kind: ChangeKind
    """It is `unknown` where the two cannot be compared."""
    lines: list[str]
    """A unified diff."""


class Dossier(TypedDict):
    job: JobSummary
    approval: Approval
    covered: str
    """As YAML: the spec, with this site's values and the terms between the sites."""
    free: dict[str, OpenValue]
    """The references that may change under a standing approval."""
    files: list[FileInfo]
    given: list[GivenFiles]
    """The files that it starts with beside its code."""
    since: str | None
    """The approved job that it is compared with. With none, every file is new."""
    changes: list[Change]
    reach: Reach | None
    """Of another site's job, as the project stands now."""
    warnings: list[str]
