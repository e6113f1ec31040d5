"""Defines the API's JSON types. The server declares them, and the SDK returns them as they are.

Times are ISO 8601 in UTC, and durations are seconds.
"""

from rota.wire.capacity import (
    GpuAllocation,
    JobRef,
    Member,
    NodeInfo,
    PastJob,
    PastRole,
    QueueChange,
    QueueInfo,
    QueueRole,
    Status,
    UsageLine,
    UsageRow,
    UsageSeries,
)
from rota.wire.contents import CodeInfo, Download, FileInfo, LogChunk, LogPage, PortInfo, PortLink, Series
from rota.wire.disk import DiskUsage, JobDiskUsage, Purged
from rota.wire.jobs import (
    FINAL_STATES,
    MAX_BULK_IDS,
    UMASK_VARIABLE,
    Approval,
    Area,
    BulkAction,
    BulkRefusal,
    BulkResult,
    CheckResult,
    ChildEvent,
    ChildJob,
    Event,
    Explanation,
    Failure,
    Git,
    JobInfo,
    JobKind,
    JobRecord,
    JobSite,
    JobState,
    JobSummary,
    Preview,
    Rendered,
    ServiceInfo,
    Shared,
    SubmitResult,
    TaskInfo,
    TaskState,
    Timeline,
)
from rota.wire.listing import JobPage, ListedJob
from rota.wire.server import MAX_JSON_BYTES, Check, ErrorBody, ServerImage, VolumeInfo
from rota.wire.sites import (
    Access,
    Change,
    ChangeKind,
    ConfinedBy,
    GivenFiles,
    Grants,
    NewInvitation,
    OpenValue,
    PeerInfo,
    ProjectInfo,
    ProjectSite,
    Reach,
    RecordCheck,
    RecordEntry,
    RecordPage,
    ReviewDetails,
    ReviewPart,
    SiteInfo,
    Standing,
    StandingApproval,
    VariableInfo,
)
from rota.wire.templates import TemplateDetails, TemplateInfo
from rota.wire.users import (
    AuditEntry,
    AuditPage,
    ConsoleLink,
    NewToken,
    OrganisationInfo,
    SecretInfo,
    SignInMethods,
    SignInStart,
    TokenInfo,
    UserInfo,
)
