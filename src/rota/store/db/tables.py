"""Defines the schema. Change it together with a migration; a test compares the two."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import Column, Dialect, ForeignKey, Index, MetaData, Table, false, text
from sqlalchemy.types import JSON, BigInteger, Boolean, Double, Integer, LargeBinary, Text, TypeDecorator

from rota.lifecycle import status
from rota.lifecycle.federated_model import FederationSpec, FederationStatus

metadata = MetaData()

# SQLite numbers rows by itself only in a column declared exactly INTEGER.
_Serial = BigInteger().with_variant(Integer, "sqlite")
_OptionalJson = JSON(none_as_null=True)


class _Model(TypeDecorator[BaseModel]):
    impl = Text
    cache_ok = True

    def __init__(self, model: type[BaseModel]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: BaseModel | None, dialect: Dialect) -> str | None:
        return value.model_dump_json() if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> BaseModel | None:
        return self.model.model_validate_json(value) if value else None


class _Status(TypeDecorator[status.JobStatus]):
    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: status.JobStatus | None, dialect: Dialect) -> Any:
        return value and status.dump(value)

    def process_result_value(self, value: Any, dialect: Dialect) -> status.JobStatus | None:
        return None if value is None else status.parse(value)


def _table(name: str, *parts: Column[Any] | Index, **options: Any) -> Table:
    return Table(name, metadata, *parts, **options)


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _job_column(*, primary_key: bool = True) -> Column[int]:
    job = ForeignKey("jobs.seq", ondelete="CASCADE")
    return Column("job", _Serial, job, primary_key=primary_key, nullable=False)


def _sparse_index(name: str, *columns: str, unique: bool = False, having: str | None = None) -> Index:
    """Leaves out the rows where `having`, or else the last column, is null, which are nearly all of them."""
    present = text(f"{having or columns[-1]} IS NOT NULL")
    return Index(name, *columns, unique=unique, sqlite_where=present, postgresql_where=present)


def _partial_index(name: str, *columns: str, where: str) -> Index:
    """A query uses the index only if it has the same condition."""
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


# The `|| ''` keeps a query from using `jobs_by_state` instead, and sorting the whole queue.
IS_QUEUED = "state || '' = 'queued' AND not_before IS NULL"
IS_TO_RECOVER = (
    "ended_at IS NULL AND (not_before IS NOT NULL OR passed_at IS NOT NULL OR federation_spec IS NOT NULL)"
)

jobs = _table(
    "jobs",
    _key("seq", _Serial),
    _required("id", Text),
    _required("name", Text),
    # Python folds the name's case. Beyond ASCII, SQL's `lower` differs with the database and its locale.
    _required("folded", Text),
    _required("owner", Text),
    _required("queue", Text),
    _required("labels", JSON),
    _required("submitted_at", Double),
    Column("code", Text),
    Column("model", Text),
    Column("workdir", Text),
    Column("environment", Text),
    Column("organisation", Text),
    Column("unix_user", Text),
    _required("gpus", BigInteger),
    _required("preemptible", Boolean),
    _required("kind", Text),
    Column("parent", Text),
    Column("params", _OptionalJson),
    Column("project", Text),
    Column("federation_spec", _Model(FederationSpec)),
    _required("state", Text),
    _required("priority", Integer),
    _required("reason", Text),
    _required("reason_code", Text, server_default="unknown"),
    Column("blocked_by", Text),
    _required("attempt", Integer),
    _required("retries_used", Integer),
    _required("infra_failures", Integer),
    _required("preemptions", Integer),
    Column("approval", _OptionalJson),
    Column("passed_at", Double),
    Column("reserved_at", Double),
    Column("placed_at", Double),
    Column("not_before", Double),
    Column("timeout", Double),
    _required("scheduling_key", Text, server_default=""),
    Column("stop_cause", Text),
    Column("desired", Text),
    Column("pending_state", Text),
    Column("exit_code", Integer),
    Column("failure", _OptionalJson),
    _required("values", JSON),
    _required("has_outputs", Boolean),
    Column("outputs", Text),
    Column("started_at", Double),
    Column("attempt_started_at", Double),
    Column("used_at", Double),
    Column("ended_at", Double),
    Column("removed_at", Double),
    Column("kept_bytes", BigInteger),
    Column("uncounted_by", Text),
    _required("inputs_pending", Boolean),
    _required("inputs", JSON),
    _required("status", _Status),
    Column("score", Double),
    Column("federation_status", _Model(FederationStatus)),
    Column("cut_off", Integer),
    _required("skipped", Double, server_default="0"),
    Column("ran_for", Double),
    # Every update counts, so whoever has read a job can tell whether it has changed since.
    _required("version", Integer, server_default="0", onupdate=text("version + 1")),
    Column("cluster", Text),
    _partial_index("jobs_queued", "scheduling_key", "seq", "priority", "queue", where=IS_QUEUED),
    _partial_index("jobs_to_recover", "seq", where=IS_TO_RECOVER),
    _sparse_index("jobs_by_parent", "parent", "seq", having="parent"),
    _sparse_index("jobs_by_name_and_parent", "name", "parent"),
    _sparse_index("jobs_uncounted", "uncounted_by", "seq", having="uncounted_by"),
    Index("jobs_by_id", "id", unique=True),
    # The columns after `seq` let a search pass over jobs without reading their rows.
    Index("jobs_by_state", "state", "owner", "queue", "kind", "seq", "parent", "removed_at"),
    Index("jobs_by_name", "name", "seq", "owner", "queue"),
    Index("jobs_by_submission", "submitted_at", "seq"),
    _sparse_index("jobs_by_project", "project", "seq", having="project"),
    _sparse_index("jobs_reviewed", "owner", "seq", having="approval"),
    _sparse_index("jobs_by_code", "code"),
    _sparse_index("jobs_by_model", "model"),
    _sparse_index("jobs_by_outputs", "outputs"),
    _sparse_index("jobs_by_environment", "environment"),
    _sparse_index("jobs_by_removal", "removed_at"),
    _sparse_index("jobs_removed", "seq", having="removed_at"),
    sqlite_autoincrement=True,
)

# Triggers write these three tables, and `counters` has a module for each.
job_counts = _table(
    "job_counts",
    *(_key(name, Text) for name in ("state", "owner", "queue", "kind")),
    _key("is_top", Boolean),
    _required("jobs", BigInteger),
    _required("newest", BigInteger),
    sqlite_with_rowid=False,
)

job_counts_by_attribute = _table(
    "job_counts_by_attribute",
    _key("attribute", Text),
    _key("is_top", Boolean),
    *(_key(name, Text) for name in ("value", "state", "owner", "queue", "kind")),
    _required("folded", Text),
    _required("jobs", BigInteger),
    _partial_index("job_counts_at_zero", "jobs", where="jobs = 0"),
    sqlite_with_rowid=False,
)

names = _table(
    "names",
    Column("seq", _Serial, primary_key=True, autoincrement=False),
    _required("name", Text),
    _required("folded", Text),
    Index("names_by_name", "name", unique=True),
)

submissions = _table(
    "submissions",
    _job_column(),
    _required("filename", Text),
    _required("source", Text),
    _required("spec", Text),
    Column("git", _OptionalJson),
    Column("cloned_from", Text),
    Column("overrides", _OptionalJson),
)

# A row goes once the needed job has ended.
needs = _table(
    "needs",
    _job_column(),
    _key("needed", Text),
    # The needed job did not succeed, and the workflow has acted on that for this job.
    _required("is_unsatisfied", Boolean, server_default=false()),
    Index("needs_by_needed", "needed"),
)

# A row is a request to a group that has so far reached only the children up to `last_seq`.
cascades = _table(
    "cascades",
    _key("job", Text),
    _required("root", Text),
    _required("action", Text),
    _required("actor", Text),
    Column("priority", Integer),
    _required("last_seq", BigInteger),
)

# These rows of `jobs` are not jobs yet, because their submission is still being written.
staged_jobs = _table(
    "staged_jobs", _job_column(), _required("first_job", BigInteger), _required("written_at", Double)
)

idempotency_keys = _table(
    "idempotency_keys",
    _key("owner", Text),
    _key("key", Text),
    _required("fingerprint", Text),
    _job_column(primary_key=False),
    Index("idempotency_keys_by_job", "job"),
)

labels = _table(
    "labels",
    _job_column(),
    _key("key", Text),
    _required("value", Text),
    Index("labels_by_key", "key", "job"),
    Index("labels_by_value", "key", "value", "job"),
)

# A job's params and its command's options are stored here only for lists to filter by.
job_params = _table(
    "job_params",
    _job_column(),
    _key("name", Text),
    _key("digest", BigInteger),
    Column("number", Double),
    Index("job_params_by_value", "name", "digest", "job", "number"),
    sqlite_with_rowid=False,
)

attempts = _table("attempts", _job_column(), _key("attempt", Integer), _required("rendering", LargeBinary))

tasks = _table(
    "tasks",
    _job_column(),
    _key("attempt", Integer),
    _key("position", Integer),
    _required("role", Text),
    _required("replica", Integer),
    _required("node", Text),
    _required("gpus", JSON),
    _required("state", Text),
    _required("reason", Text),
    _required("restarts", Integer),
    Column("not_before", Double),
    Column("pid", Integer),
    Column("pod", Text),
    Column("status", _OptionalJson),
    Column("exit_code", Integer),
    Column("signal", Text),
    _required("lost", Boolean),
    Column("failure", _OptionalJson),
    Column("started_at", Double),
    Column("ended_at", Double),
    _required("skipped_before", Double, server_default="0"),
    _required("skipped", Double, server_default="0"),
)

events = _table(
    "events",
    _key("seq", _Serial),
    _job_column(primary_key=False),
    _required("at", Double),
    _required("kind", Text),
    _required("message", Text),
    Index("events_by_job", "job", "seq"),
)

trees = _table(
    "trees",
    _key("digest", Text),
    _key("owner", Text),
    _required("stored_at", Double),
    _required("size", BigInteger),
)

tree_blobs = _table("tree_blobs", _key("tree", Text), _key("blob", Text), Index("tree_blobs_by_blob", "blob"))

tree_gc_queue = _table("tree_gc_queue", _key("digest", Text), _required("check_after", Double))

# A job holds its inputs, and the files that its pods have saved. A clone holds some before it is stored.
held_trees = _table(
    "held_trees",
    _key("job", Text),
    _key("name", Text),
    _required("digest", Text),
    Index("held_trees_by_digest", "digest"),
)

purged_jobs = _table("purged_jobs", _key("id", Text))

environments = _table("environments", _key("id", Text), _required("sealed", LargeBinary))

# A live attempt keeps the secrets that it was given, since one may be changed or deleted while it runs.
attempt_secrets = _table("attempt_secrets", _job_column(), _required("sealed", LargeBinary))

# A row holds the values of a job's `env_file`.
job_secrets = _table("job_secrets", _job_column(), _required("sealed", LargeBinary))

site = _table("site", _key("name", Text), _required("value", Text))

leases = _table(
    "leases",
    _key("name", Text),
    _required("holder", Text),
    _required("term", BigInteger),
    _required("expires_at", Double),
)

secrets = _table(
    "secrets",
    _key("owner", Text),
    _key("name", Text),
    _required("sealed", LargeBinary),
    _required("updated_at", Double),
)

organisations = _table("organisations", _key("name", Text), Column("description", Text))

# A user is disabled, never deleted, so that nobody inherits a name with its jobs and secrets.
users = _table(
    "users",
    _key("name", Text),
    Column("organisation", Text, ForeignKey("organisations.name")),
    _required("is_admin", Boolean),
    _required("is_admin_by_group", Boolean),
    _required("is_disabled", Boolean),
    Column("unix_user", Text),
    Column("password", Text),
    _required("uses_sso", Boolean),
    Column("subject", Text),
    # A user with a subject has access only for as long as the identity provider confirms them.
    Column("confirmed_until", Double),
    Column("refresh_token", Text),
    Column("sso_error", Text),
    _sparse_index("users_by_subject", "subject", unique=True),
)

tokens = _table(
    "tokens",
    _key("hash", Text),
    _required("id", Text),
    _required("owner", Text),
    _required("name", Text),
    _required("from_sign_in", Boolean),
    _required("created_at", Double),
    _required("expires_at", Double),
    Column("made_with", Text),
    Index("tokens_by_owner", "owner"),
)

# `made` names what the request made, if a retry has to replace that.
request_keys = _table(
    "request_keys",
    _key("seq", _Serial),
    *(_required(name, Text) for name in ("owner", "key", "fingerprint")),
    Column("made", _OptionalJson),
    Index("request_keys_by_owner", "owner", "seq"),
)

queues = _table("queues", _key("name", Text), _required("settings", Text))

members = _table(
    "members", _key("name", Text), _key("queue", Text), _key("role", Text), _key("from_sign_in", Boolean)
)

audit = _table(
    "audit",
    _key("seq", _Serial),
    _required("at", Double),
    _required("actor", Text),
    _required("action", Text),
    _required("target", Text),
    _required("detail", Text),
    _required("allowed", Boolean),
    _required("address", Text),
    Index("audit_by_actor", "actor", "seq"),
)

# Each attempt that has ended has a row, which outlives the job.
usage = _table(
    "usage",
    _key("seq", _Serial),
    _required("job_id", Text),
    _required("owner", Text),
    _required("queue", Text),
    Column("organisation", Text),
    _required("started_at", Double),
    _required("ended_at", Double),
    _required("gpu", Double),
    _required("cpu", Double),
    _required("memory", Double),
    _required("request", JSON),
    Index("usage_by_end", "ended_at"),
)

node_status = _table(
    "node_status",
    _key("name", Text),
    Column("drained", Text),
    Column("quarantined_until", Double),
    _required("losses", JSON),
)


def _of_a_task(name: str, *columns: Column[Any]) -> Table:
    key = _key("attempt", Integer), _key("task", Text)
    return _table(name, _job_column(), *key, *columns)


metric_offsets = _of_a_task("metric_offsets", _required("offset", BigInteger), _required("state", JSON))

# A name is the key of a source. Steps and values are arrays of doubles, which keeps NaN on either database.
metric_points = _of_a_task(
    "metric_points",
    _key("name", Text),
    _key("offset", BigInteger),
    _required("steps", LargeBinary),
    _required("values", LargeBinary),
)

# NaN is stored as null, as SQLite would store it anyway.
last_values = _table(
    "last_values",
    _job_column(),
    _key("name", Text),
    Column("value", Double),
    Index("last_values_by_value", "name", "value", "job"),
    sqlite_with_rowid=False,
)

# A job is listed by its id each time that it stops, until its last values have been read.
unread_metrics = _table(
    "unread_metrics", _key("seq", _Serial), _required("job", Text), sqlite_autoincrement=True
)

samples = _of_a_task(
    "samples",
    _key("second", Double),
    *(Column(name, Double) for name in ("cpu", "memory", "gpu", "gpu_memory")),
)

templates = _table(
    "templates",
    _key("name", Text),
    _key("version", Integer),
    _required("owner", Text),
    _required("created_at", Double),
    _required("source", Text),
    _required("about", JSON),
)

template_code = _table(
    "template_code",
    _key("name", Text),
    _key("version", Integer),
    _key("path", Text),
    _required("digest", Text),
    Index("template_code_by_digest", "digest"),
)

# A notification stays here until it is delivered.
notifications = _table(
    "notifications",
    _key("seq", _Serial),
    _job_column(primary_key=False),
    _required("destination", Text),
    _required("occasion", Text),
    _required("tries", Integer),
    _required("due_at", Double),
    Index("notifications_by_job", "job"),
)

# A revoked peer stays, so that nobody can introduce it again.
peers = _table(
    "peers",
    _key("name", Text),
    _required("descriptor", JSON),
    Column("introduced_by", Text),
    _required("is_revoked", Boolean),
    _required("is_linked", Boolean),
    Column("link_error", Text),
    _required("received", BigInteger),
    Column("their_head", Text),
    Column("our_head", Text),
)

invitations = _table(
    "invitations",
    _key("hash", Text),
    Column("site", Text),
    _required("expires_at", Double),
    Column("used_by", Text),
)

# A message stays here until its peer confirms it. A later one on the same topic replaces an earlier one.
peer_outbox = _table(
    "peer_outbox",
    _key("peer", Text),
    _key("topic", Text),
    _required("seq", BigInteger),
    _required("body", Text),
)

# These messages came ahead of the host's member list. They outlast their project until they are refused.
peer_deferred = _table(
    "peer_deferred",
    _key("peer", Text),
    _key("project", Text),
    _key("number", BigInteger),
    _required("at", Double),
    _required("size", Integer),
    _required("topic", Text),
    _required("body", Text),
)

# A row is another site's job that nobody here has approved, with the space that it takes.
offers = _table(
    "offers",
    _job_column(),
    _required("peer", Text),
    _required("text_bytes", BigInteger),
    _required("code_bytes", BigInteger),
    _required("has_ended", Boolean),
    Index("offers_by_peer", "peer"),
)

# A row counts how often something that a peer or a stranger can cause has happened within a day.
repeats = _table(
    "repeats",
    _key("peer", Text),
    _key("action", Text),
    _key("kind", Text),
    _required("since", Double),
    _required("spent", BigInteger),
    _required("counted", BigInteger),
    _required("subject", Text),
    _required("detail", Text),
)

site_audit_log = _table(
    "site_audit_log",
    Column("seq", _Serial, primary_key=True, autoincrement=False),
    _required("at", Double),
    _required("action", Text),
    _required("peer", Text),
    _required("subject", Text),
    _required("detail", Text),
    _required("salt", Text),
    _required("hash", Text),
    Index("site_audit_log_by_hash", "hash"),
)

projects = _table(
    "projects",
    _key("name", Text),
    Column("host", Text),
    _required("state", Text),
    Column("description", Text),
    _required("queue", Text),
    Column("unix_user", Text),
    _required("members", JSON),
    _required("shares", JSON),
    _required("variables", JSON),
    Column("grants", JSON),
)


def _of_a_project(name: str, *columns: Column[Any]) -> Table:
    project = Column("project", Text, ForeignKey("projects.name", ondelete="CASCADE"), primary_key=True)
    return _table(name, project, *columns)


project_sites = _of_a_project(
    "project_sites", _key("site", Text), _required("state", Text), _required("variables", JSON)
)

former_sites = _table("former_sites", _key("project", Text), _key("site", Text))

# A row has the numbers of the last request to the project's host, and of the last that it has answered.
membership_syncs = _of_a_project(
    "membership_syncs", _required("asked", BigInteger), _required("answered", BigInteger)
)

standing_approvals = _of_a_project(
    "standing_approvals",
    _key("digest", Text),
    _required("job", Text),
    _required("name", Text),
    _required("reviewer", Text),
    _required("at", Double),
)

traffic = _table(
    "traffic",
    _job_column(),
    _key("peer", Text),
    _required("sent", BigInteger),
    _required("received", BigInteger),
)
