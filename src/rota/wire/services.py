from typing import Literal

from typing_extensions import TypedDict

from rota.wire.jobs import JobState, JobSummary

ServiceAction = Literal["cancel", "pause", "resume", "remove", "abandon-update"]


class ServiceVersion(JobSummary):
    replicas: int
    ready: int
    detail: str | None
    """This line is for people. It has the params that differ among the versions, or the command."""
    has_served: bool
    """A replica of this version has been ready."""
    rolled_back: bool
    """The version was an update that failed or was abandoned."""


class Replica(JobSummary):
    is_ready: bool


class ServiceDetails(TypedDict):
    name: str
    path: str
    """The path of the service's URL on the server."""
    state: JobState
    current: str
    """The id of the version that the service has, or had last."""
    update: str | None
    """The id of the version that is taking over, or that waits for a review to do so."""
    wanted: int
    ready: int
    """This many replicas of any version get requests. During an update there may be more than are wanted."""
    versions: list[ServiceVersion]
    """The newest 200 versions, newest first, and any older one that is still open."""
    replicas: list[Replica]
    """The open replicas of every version, and then up to 20 that have ended."""
