"""The schema. Change it together with a migration; a test compares the two."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

from rota.lifecycle.federated.model import Accord, Pact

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


def _job_column(*, primary_key: bool = True) -> Column[int]:
    return Column(
        "job", _Serial, ForeignKey("jobs.seq", ondelete="CASCADE"), primary_key=primary_key, nullable=False
    )


def _sparse_index(name: str, *columns: str, unique: bool = False, having: str | None = None) -> Index:
    """Leaves out the rows where `having`, or else the last column, is null, which are nearly all of them."""
    present = text(f"{having or columns[-1]} IS NOT NULL")
    return Index(name, *columns, unique=unique, sqlite_where=present, postgresql_where=present)


jobs = Table(
    "jobs",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Text, nullable=False),
    Column("name", Text, nullable=False),
    # The name with its case folded. Beyond ASCII, SQL's `lower` differs with the database and its locale.
    Column("folded", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("queue", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("submitted_at", Double, nullable=False),
    Column("code", Text),
    Column("model", Text),
    Column("workdir", Text),
    Column("environment", Text),
    Column("organisation", Text),
    Column("unix_user", Text),
    Column("gpus", BigInteger, nullable=False),
    Column("preemptible", Boolean, nullable=False),
    Column("kind", Text, nullable=False),
    Column("parent", Text),
    Column("params", _OptionalJson),
    Column("project", Text),
    Column("pact", _Model(Pact)),
    Column("state", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("reason", Text, nullable=False),
    Column("reason_code", Text, nullable=False, server_default="unknown"),
    Column("obstacle", Text),
    Column("attempt", Integer, nullable=False),
    Column("retries_used", Integer, nullable=False),
    Column("losses", Integer, nullable=False),
    Column("preemptions", Integer, nullable=False),
    Column("approval", _OptionalJson),
    Column("passed_at", Double),
    Column("reserved_at", Double),
    Column("placed_at", Double),
    Column("not_before", Double),
    Column("timeout", Double),
    Column("verdict", Text),
    Column("request", Text),
    Column("outcome", Text),
    Column("exit_code", Integer),
    Column("failure", _OptionalJson),
    Column("values", JSON, nullable=False),
    Column("has_outputs", Boolean, nullable=False),
    Column("outputs", Text),
    Column("started_at", Double),
    Column("attempt_started_at", Double),
    Column("used_at", Double),
    Column("ended_at", Double),
    Column("removed_at", Double),
    Column("kept_bytes", BigInteger),
    Column("reports_to", Text),
    Column("awaits", Boolean, nullable=False),
    Column("inputs", JSON, nullable=False),
    Column("progress", JSON, nullable=False),
    Column("score", Double),
    Column("accord", _Model(Accord)),
    Column("cut_off", Integer),
    Column("skipped", Double, nullable=False, server_default="0"),
    Column("ran_for", Double),
    _sparse_index("jobs_by_parent", "parent", "seq", having="parent"),
    _sparse_index("jobs_by_name_and_parent", "name", "parent"),
    _sparse_index("jobs_uncounted", "reports_to"),
    Index("jobs_by_id", "id", unique=True),
    # The columns after `seq` let a search pass over jobs without reading their rows.
    Index("jobs_by_state", "state", "owner", "queue", "kind", "seq", "parent", "removed_at"),
    Index("jobs_by_name", "name", "seq", "owner", "queue"),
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

# Triggers write these three, and `derived` has a module for each.
tallies = Table(
    "tallies",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("state", "owner", "queue", "kind")),
    Column("is_top", Boolean, primary_key=True),
    Column("jobs", BigInteger, nullable=False),
    Column("newest", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

traits = Table(
    "traits",
    metadata,
    Column("trait", Text, primary_key=True),
    Column("is_top", Boolean, primary_key=True),
    *(Column(name, Text, primary_key=True) for name in ("value", "state", "owner", "queue", "kind")),
    Column("folded", Text, nullable=False),
    Column("jobs", BigInteger, nullable=False),
    Index("traits_spent", "jobs", sqlite_where=text("jobs = 0"), postgresql_where=text("jobs = 0")),
    sqlite_with_rowid=False,
)

names = Table(
    "names",
    metadata,
    Column("seq", _Serial, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("folded", Text, nullable=False),
    Index("names_by_name", "name", unique=True),
)

submissions = Table(
    "submissions",
    metadata,
    _job_column(),
    Column("filename", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("spec", Text, nullable=False),
    Column("git", _OptionalJson),
    Column("cloned_from", Text),
    Column("overrides", _OptionalJson),
)

# A row goes once the needed job has ended.
needs = Table(
    "needs",
    metadata,
    _job_column(),
    Column("needed", Text, primary_key=True),
    Index("needs_by_needed", "needed"),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    _job_column(primary_key=False),
    Index("idempotency_keys_by_job", "job"),
)

labels = Table(
    "labels",
    metadata,
    _job_column(),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Index("labels_by_key", "key", "job"),
    Index("labels_by_value", "key", "value", "job"),
)

attempts = Table(
    "attempts",
    metadata,
    _job_column(),
    Column("attempt", Integer, primary_key=True),
    Column("rendering", LargeBinary, nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    _job_column(),
    Column("attempt", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("role", Text, nullable=False),
    Column("replica", Integer, nullable=False),
    Column("node", Text, nullable=False),
    Column("gpus", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("restarts", Integer, nullable=False),
    Column("not_before", Double),
    Column("pid", Integer),
    Column("pod", Text),
    Column("status", _OptionalJson),
    Column("exit_code", Integer),
    Column("signal", Text),
    Column("lost", Boolean, nullable=False),
    Column("failure", _OptionalJson),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("skipped_before", Double, nullable=False, server_default="0"),
    Column("skipped", Double, nullable=False, server_default="0"),
)

events = Table(
    "events",
    metadata,
    Column("seq", _Serial, primary_key=True),
    _job_column(primary_key=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("message", Text, nullable=False),
    Index("events_by_job", "job", "seq"),
)

trees = Table(
    "trees",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("stored_at", Double, nullable=False),
    Column("size", BigInteger, nullable=False),
)

tree_blobs = Table(
    "tree_blobs",
    metadata,
    Column("tree", Text, primary_key=True),
    Column("blob", Text, primary_key=True),
    Index("tree_blobs_by_blob", "blob"),
)

unsettled_trees = Table(
    "unsettled_trees",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("check_after", Double, nullable=False),
)

# A job's inputs, and the files that its pods have saved. A clone holds some before it is stored itself.
held_trees = Table(
    "held_trees",
    metadata,
    Column("job", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Index("held_trees_by_digest", "digest"),
)

purged_jobs = Table("purged_jobs", metadata, Column("id", Text, primary_key=True))

environments = Table(
    "environments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# What a live attempt was given, since a secret may be changed or deleted while it runs.
attempt_secrets = Table(
    "attempt_secrets", metadata, _job_column(), Column("sealed", LargeBinary, nullable=False)
)

# The values of a job's `env_file`.
job_secrets = Table("job_secrets", metadata, _job_column(), Column("sealed", LargeBinary, nullable=False))

site = Table("site", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("term", BigInteger, nullable=False),
    Column("expires_at", Double, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("updated_at", Double, nullable=False),
)

organisations = Table(
    "organisations", metadata, Column("name", Text, primary_key=True), Column("description", Text)
)

# A user is disabled, never deleted, so that nobody inherits a name with its jobs and secrets.
users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("organisation", Text, ForeignKey("organisations.name")),
    Column("is_admin", Boolean, nullable=False),
    Column("is_admin_by_group", Boolean, nullable=False),
    Column("is_disabled", Boolean, nullable=False),
    Column("unix_user", Text),
    Column("password", Text),
    Column("uses_sso", Boolean, nullable=False),
    Column("subject", Text),
    # Of a user with a subject. Their access lasts only as long as the identity provider confirms them.
    Column("confirmed_until", Double),
    Column("refresh_token", Text),
    Column("sso_trouble", Text),
    _sparse_index("users_by_subject", "subject", unique=True),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("from_sign_in", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("made_with", Text),
    Index("tokens_by_owner", "owner"),
)

queues = Table(
    "queues", metadata, Column("name", Text, primary_key=True), Column("settings", Text, nullable=False)
)

members = Table(
    "members",
    metadata,
    Column("name", Text, primary_key=True),
    Column("queue", Text, primary_key=True),
    Column("role", Text, primary_key=True),
    Column("from_sign_in", Boolean, primary_key=True),
)

audit = Table(
    "audit",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("allowed", Boolean, nullable=False),
    Column("address", Text, nullable=False),
    Index("audit_by_actor", "actor", "seq"),
)

# A row for each attempt that has ended. It outlives the job.
usage = Table(
    "usage",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("job_id", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("queue", Text, nullable=False),
    Column("organisation", Text),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double, nullable=False),
    Column("gpu", Double, nullable=False),
    Column("cpu", Double, nullable=False),
    Column("memory", Double, nullable=False),
    Column("request", JSON, nullable=False),
    Index("usage_by_end", "ended_at"),
)

node_marks = Table(
    "node_marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("drained", Text),
    Column("set_aside_until", Double),
    Column("losses", JSON, nullable=False),
)


def _of_a_task(name: str, *columns: Column[Any]) -> Table:
    key = Column("attempt", Integer, primary_key=True), Column("task", Text, primary_key=True)
    return Table(name, metadata, _job_column(), *key, *columns)


metric_marks = _of_a_task(
    "metric_marks", Column("offset", BigInteger, nullable=False), Column("state", JSON, nullable=False)
)

# A name is the key of a source. Steps and values are arrays of doubles, which keeps NaN on either database.
metric_points = _of_a_task(
    "metric_points",
    Column("name", Text, primary_key=True),
    Column("offset", BigInteger, primary_key=True),
    Column("steps", LargeBinary, nullable=False),
    Column("values", LargeBinary, nullable=False),
)

samples = _of_a_task(
    "samples",
    Column("second", Double, primary_key=True),
    *(Column(name, Double) for name in ("cpu", "memory", "gpu", "gpu_memory")),
)

templates = Table(
    "templates",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("source", Text, nullable=False),
    Column("about", JSON, nullable=False),
)

template_code = Table(
    "template_code",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Index("template_code_by_digest", "digest"),
)

# Notifications that are yet to be delivered.
outbox = Table(
    "outbox",
    metadata,
    Column("seq", _Serial, primary_key=True),
    _job_column(primary_key=False),
    Column("destination", Text, nullable=False),
    Column("occasion", Text, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Index("outbox_by_job", "job"),
)

# A revoked peer stays, so that nobody can introduce it again.
peers = Table(
    "peers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("card", JSON, nullable=False),
    Column("introduced_by", Text),
    Column("is_revoked", Boolean, nullable=False),
    Column("is_linked", Boolean, nullable=False),
    Column("trouble", Text),
    Column("received", BigInteger, nullable=False),
    Column("their_head", Text),
    Column("our_head", Text),
)

invitations = Table(
    "invitations",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("site", Text),
    Column("expires_at", Double, nullable=False),
    Column("used_by", Text),
)

# What a peer has yet to confirm. A later letter on the same topic replaces an earlier one.
letters = Table(
    "letters",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("seq", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
)

# What a peer sent ahead of the host's roster. It outlasts its project until it has been turned down.
early_letters = Table(
    "early_letters",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("project", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("at", Double, nullable=False),
    Column("size", Integer, nullable=False),
    Column("topic", Text, nullable=False),
    Column("body", Text, nullable=False),
)

# Other sites' jobs that nobody here has approved, with the room that they take.
offers = Table(
    "offers",
    metadata,
    _job_column(),
    Column("peer", Text, nullable=False),
    Column("text_bytes", BigInteger, nullable=False),
    Column("code_bytes", BigInteger, nullable=False),
    Column("has_ended", Boolean, nullable=False),
    Index("offers_by_peer", "peer"),
)

# How often something that a peer or a stranger can bring about has happened within a day.
repeats = Table(
    "repeats",
    metadata,
    Column("peer", Text, primary_key=True),
    Column("action", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("since", Double, nullable=False),
    Column("spent", BigInteger, nullable=False),
    Column("counted", BigInteger, nullable=False),
    Column("subject", Text, nullable=False),
    Column("detail", Text, nullable=False),
)

record = Table(
    "record",
    metadata,
    Column("seq", _Serial, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("action", Text, nullable=False),
    Column("peer", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("salt", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("record_by_hash", "hash"),
)

projects = Table(
    "projects",
    metadata,
    Column("name", Text, primary_key=True),
    Column("host", Text),
    Column("standing", Text, nullable=False),
    Column("description", Text),
    Column("queue", Text, nullable=False),
    Column("unix_user", Text),
    Column("members", JSON, nullable=False),
    Column("shares", JSON, nullable=False),
    Column("variables", JSON, nullable=False),
    Column("grants", JSON),
)


def _of_a_project(name: str, *columns: Column[Any]) -> Table:
    project = Column("project", Text, ForeignKey("projects.name", ondelete="CASCADE"), primary_key=True)
    return Table(name, metadata, project, *columns)


project_sites = _of_a_project(
    "project_sites",
    Column("site", Text, primary_key=True),
    Column("standing", Text, nullable=False),
    Column("variables", JSON, nullable=False),
)

former_sites = Table(
    "former_sites",
    metadata,
    Column("project", Text, primary_key=True),
    Column("site", Text, primary_key=True),
)

# The numbers of the last question to the project's host, and of the last that it has answered.
questions = _of_a_project(
    "questions", Column("asked", BigInteger, nullable=False), Column("answered", BigInteger, nullable=False)
)

standing_approvals = _of_a_project(
    "standing_approvals",
    Column("digest", Text, primary_key=True),
    Column("job", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("at", Double, nullable=False),
)

traffic = Table(
    "traffic",
    metadata,
    _job_column(),
    Column("peer", Text, primary_key=True),
    Column("sent", BigInteger, nullable=False),
    Column("received", BigInteger, nullable=False),
)
