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
    """The address is null if the site only dials out."""
    fingerprint: str
    """The fingerprint of the site's key."""
    expires_at: str
    """The site's certificate expires at this time."""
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
    """The number of messages that the peer has not confirmed yet."""
    record_head: str | None
    """The latest hash of the peer's audit log. This site keeps it so that tampering can be detected."""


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
    """The name is null for this site while it has none."""
    is_here: bool
    standing: Standing
    is_linked: bool
    variables: dict[str, VariableInfo]
    """The site's variables. Another site shows only those that it shares."""


class StandingApproval(TypedDict):
    project: str
    digest: str
    job: str
    name: str
    reviewer: str
    at: str


class Grants(TypedDict):
    """The access that other sites' jobs get at this site, beyond the paths in the project's variables."""

    read: list[str]
    write: list[str]
    network: bool
    unconfined: bool


class Reach(TypedDict):
    """The access that another site's job has here, besides programs, its own folders and the tunnel."""

    confined_by: ConfinedBy | None
    """The method of confinement. With null the job is not confined, and the other fields do not apply."""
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
    """Other sites' jobs may read these paths, which the project's variables name."""
    secrets: list[str]
    sites: list[ProjectSite]
    approvals: list[StandingApproval]


class OpenValue(TypedDict):
    value: Any
    bounds: dict[str, Any]


class GivenFiles(TypedDict):
    part: ReviewPart
    path: str
    """The files lie at this path in the job's `inputs` area."""
    job: str | None
    """The id of the job that wrote the files."""
    count: int | None
    """The count and the size are null if the files are too many to list."""
    size: int | None


class Change(TypedDict):
    part: ReviewPart
    path: str
    """A path in the code or in the `inputs` area, or a variable's name."""
    kind: ChangeKind
    """The kind is `unknown` if the old and the new version cannot be compared."""
    lines: list[str]
    """The lines form a unified diff."""


class ReviewDetails(TypedDict):
    job: JobSummary
    approval: Approval
    covered: str
    """The YAML that the approval covers: the spec, this site's values and the terms between the sites."""
    free: dict[str, OpenValue]
    """The references whose values another site may change, within bounds, under a standing approval."""
    files: list[FileInfo]
    given: list[GivenFiles]
    """The files that the job starts with, besides its code."""
    since: str | None
    """The id of the approved job that `changes` compares with. If it is null, every file is new."""
    changes: list[Change]
    reach: Reach | None
    """The access that another site's job would have here, by the project's current settings."""
    warnings: list[str]
