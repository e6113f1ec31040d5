"""Migrates the first released schema to the present one."""

import hashlib
import json
import time
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

from rota.spec.models import NativeSpec
from rota.spec.param_filters import indexed_params

revision = "0002"
down_revision = "0001"

_TABLES = {
    "early_letters": "peer_deferred",
    "letters": "peer_outbox",
    "metric_marks": "metric_offsets",
    "node_marks": "node_status",
    "outbox": "notifications",
    "questions": "membership_syncs",
    "record": "site_audit_log",
    "tallies": "job_counts",
    "traits": "job_counts_by_attribute",
    "unsettled_trees": "tree_gc_queue",
}
_COLUMNS = {
    "job_counts_by_attribute": {"trait": "attribute"},
    "jobs": {
        "accord": "federation_status",
        "awaits": "inputs_pending",
        "losses": "infra_failures",
        "obstacle": "blocked_by",
        "outcome": "pending_state",
        "pact": "federation_spec",
        "progress": "status",
        "reports_to": "uncounted_by",
        "request": "desired",
        "verdict": "stop_cause",
    },
    "node_status": {"set_aside_until": "quarantined_until"},
    "peers": {"card": "descriptor", "trouble": "link_error"},
    "project_sites": {"standing": "state"},
    "projects": {"standing": "state"},
}
_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_OUTCOMES = ("succeeded", "stopped early", "failed", "cancelled", "skipped")


def upgrade() -> None:
    _drop_renamed_triggers()
    _add_files_and_clocks()
    _add_reason_codes()
    _add_confirmations()
    # The steps above use the old names, and those below the new.
    _rename()
    _add_cluster()
    _type_statuses()
    op.add_column("jobs", sa.Column("version", sa.Integer(), nullable=False, server_default="0"))
    _add_batch_progress()
    _add_scheduling_keys()
    _index_params()
    _add_last_values()
    _add_request_keys()


def _drop_renamed_triggers() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    drop = "DROP TRIGGER IF EXISTS {}_{}" if is_sqlite else "DROP FUNCTION IF EXISTS {}_{} CASCADE"
    for counter in ("tally", "trait"):
        for event in ("new", "moved", "joined", "left", "gone"):
            op.execute(drop.format(counter, event))


def _add_files_and_clocks() -> None:
    # Points are packed in a new way. They are all in the logs, and are read from there again.
    op.execute("DELETE FROM metric_points")
    op.execute("DELETE FROM metric_marks")
    op.alter_column("metric_marks", "counts", new_column_name="state")
    op.add_column("projects", sa.Column("grants", sa.JSON(), nullable=True))
    op.add_column("jobs", sa.Column("cut_off", sa.Integer(), nullable=True))
    for table, column in (("jobs", "skipped"), ("tasks", "skipped_before"), ("tasks", "skipped")):
        op.add_column(table, sa.Column(column, sa.Double(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("ran_for", sa.Double(), nullable=True))
    op.create_table(
        "held_trees",
        sa.Column("job", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("digest", sa.Text(), nullable=False),
    )
    op.create_index("held_trees_by_digest", "held_trees", ["digest"], unique=False)
    op.create_table(
        "offers",
        sa.Column("job", _SERIAL, sa.ForeignKey("jobs.seq", ondelete="CASCADE"), primary_key=True),
        sa.Column("peer", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("text_bytes", "code_bytes")),
        sa.Column("has_ended", sa.Boolean(), nullable=False),
    )
    op.create_index("offers_by_peer", "offers", ["peer"], unique=False)
    op.create_table(
        "repeats",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("peer", "action", "kind")),
        sa.Column("since", sa.Double(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("spent", "counted")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("subject", "detail")),
    )
    op.create_table(
        "job_secrets",
        sa.Column("job", _SERIAL, sa.ForeignKey("jobs.seq", ondelete="CASCADE"), primary_key=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )


def _add_confirmations() -> None:
    op.add_column("users", sa.Column("confirmed_until", sa.Double(), nullable=True))
    op.add_column("users", sa.Column("refresh_token", sa.Text(), nullable=True))
    op.add_column("users", sa.Column("sso_error", sa.Text(), nullable=True))
    # The identity provider's users get a week to sign in again, so that no script stops at the upgrade.
    op.execute(f"UPDATE users SET confirmed_until = {time.time() + 7 * 86400} WHERE subject IS NOT NULL")


def _add_reason_codes() -> None:
    op.add_column("jobs", sa.Column("reason_code", sa.Text(), nullable=False, server_default="unknown"))
    # The first condition that holds decides. They match the reasons of schema 0001, which had no codes.
    conditions = {
        "manual_start": "state = 'paused' AND reason LIKE 'held for a manual start%'",
        "paused": "state = 'paused' OR request = 'pause'",
        "review": "state = 'review'",
        "disabled": "state = 'skipped' AND reason = 'disabled'",
        "dependency_disabled": "reason LIKE '% is disabled' AND reason NOT LIKE '% % % %'",
        "dependency_failed": "state = 'skipped'",
        "reused": "state = 'succeeded' AND reason LIKE 'reused from job %'",
        "stopped_early": "reason LIKE 'stopped early: %'",
        "idle": "reason LIKE 'unused for %'",
        "cancelled": "'cancelled' IN (state, outcome) OR request = 'cancel'",
        "complete": "'succeeded' IN (state, outcome, verdict)",
        "dependencies": "state = 'waiting' AND awaits",
        "waiting_for_sites": "state = 'waiting'",
        "retrying": "state = 'queued' AND not_before IS NOT NULL",
        "in_line": "state = 'queued'",
        "starting": "state = 'starting'",
        "running": "state = 'running'",
        "jobs_failed": "kind IN ('sweep', 'workflow') AND reason NOT LIKE 'rejected by %'",
        "rejected": "reason LIKE 'rejected by %'",
        "could_not_start": "reason LIKE 'could not start: %'",
        "timeout": "reason LIKE 'timed out after %'",
        "stalled": "reason LIKE 'stalled: %'",
        "preempted": "reason LIKE 'preempted: %'",
        "never_ready": "reason LIKE 'it never became ready: %'",
        "task_failed": "failure IS NOT NULL OR verdict = 'failed'",
    }
    cases = " ".join(f"WHEN {condition} THEN '{code}'" for code, condition in conditions.items())
    op.execute(f"UPDATE jobs SET reason_code = CASE {cases} ELSE 'unknown' END")


def _type_statuses() -> None:
    """Names the kind in each status, and gathers a parent's counts of outcomes under one key."""
    jobs = sa.table("jobs", sa.column("seq"), sa.column("kind"), sa.column("status", sa.JSON))
    connection, last = op.get_bind(), 0
    batch = sa.select(jobs).where(jobs.c.kind != "job").order_by(jobs.c.seq).limit(2000)
    while rows := connection.execute(batch.where(jobs.c.seq > last)).all():
        changes = []
        for last, kind, old in rows:
            status = {key: value for key, value in old.items() if key not in ("ended", *_OUTCOMES)}
            if outcomes := {key: old[key] for key in _OUTCOMES if key in old}:
                status["outcomes"] = outcomes
            changes.append({"job": last, "status": status | {"kind": kind}})
        connection.execute(jobs.update().where(jobs.c.seq == sa.bindparam("job")), changes)


def _rename() -> None:
    for old, new in _TABLES.items():
        op.rename_table(old, new)
    for table, columns in _COLUMNS.items():
        for old, new in columns.items():
            op.alter_column(table, old, new_column_name=new)
    for index in ("outbox_by_job", "record_by_hash", "traits_spent"):
        op.drop_index(index)
    op.create_index("notifications_by_job", "notifications", ["job"])
    op.create_index("site_audit_log_by_hash", "site_audit_log", ["hash"])
    _create_partial_index("job_counts_at_zero", "job_counts_by_attribute", ["jobs"], "jobs = 0")


def _add_cluster() -> None:
    """The `backend` setting may have changed since a job ran, so its last tasks are asked first."""
    op.add_column("jobs", sa.Column("cluster", sa.Text()))
    last_tasks = "SELECT 1 FROM tasks WHERE tasks.job = jobs.seq AND tasks.attempt = jobs.attempt"
    op.execute(
        f"""UPDATE jobs SET cluster = CASE
            WHEN EXISTS ({last_tasks} AND (node <> 'local' OR status IS NOT NULL)) THEN 'kubernetes'
            WHEN EXISTS ({last_tasks}) THEN 'local'
            ELSE (SELECT value FROM site WHERE name = 'backend')
        END WHERE attempt > 0 AND kind IN ('job', 'trial', 'replica')"""
    )


def _add_batch_progress() -> None:
    """Adds what lets a large submission, request or skip go on in a later transaction."""
    op.add_column(
        "needs", sa.Column("is_unsatisfied", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.drop_index("jobs_uncounted")
    _create_partial_index("jobs_uncounted", "jobs", ["uncounted_by", "seq"], "uncounted_by IS NOT NULL")
    op.create_table(
        "cascades",
        sa.Column("job", sa.Text(), primary_key=True),
        sa.Column("root", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer()),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "staged_jobs",
        sa.Column("job", _SERIAL, sa.ForeignKey("jobs.seq", ondelete="CASCADE"), primary_key=True),
        sa.Column("first_job", sa.BigInteger(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
    )


def _add_scheduling_keys() -> None:
    """Gives the open jobs their keys. These differ from a new job's, which only makes two keys of one."""
    op.add_column("jobs", sa.Column("scheduling_key", sa.Text(), nullable=False, server_default=""))
    of_job = ("grace", "together", "infiniband", "host_network", "node_labels", "tolerations")
    of_role = ("replicas", "resources", "ports", "node_labels", "tolerations")
    open_jobs = sa.text(
        """SELECT seq, spec, queue, owner, priority, preemptible, timeout FROM jobs
        JOIN submissions ON job = seq WHERE seq > :after AND ended_at IS NULL ORDER BY seq LIMIT 500"""
    )
    connection, after = op.get_bind(), 0
    while rows := connection.execute(open_jobs, {"after": after}).all():
        keys = []
        for seq, stored, *terms in rows:
            spec = json.loads(stored)
            roles = [[role.get(name) for name in of_role] for role in spec["roles"].values()]
            alike = repr([terms, [spec.get(name) for name in of_job], roles]).encode()
            keys.append({"seq": seq, "key": hashlib.blake2b(alike, digest_size=16).hexdigest()})
        connection.execute(sa.text("UPDATE jobs SET scheduling_key = :key WHERE seq = :seq"), keys)
        after = rows[-1].seq
    columns = ["scheduling_key", "seq", "priority", "queue"]
    _create_partial_index("jobs_queued", "jobs", columns, "state || '' = 'queued' AND not_before IS NULL")
    timed = "not_before IS NOT NULL OR passed_at IS NOT NULL OR federation_spec IS NOT NULL"
    _create_partial_index("jobs_to_recover", "jobs", ["seq"], f"ended_at IS NULL AND ({timed})")


def _index_params() -> None:
    op.create_index("jobs_by_submission", "jobs", ["submitted_at", "seq"])
    table = op.create_table(
        "job_params",
        sa.Column("job", _SERIAL, sa.ForeignKey("jobs.seq", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("digest", sa.BigInteger(), primary_key=True),
        sa.Column("number", sa.Double()),
        sqlite_with_rowid=False,
    )
    specs = sa.text("SELECT job, spec FROM submissions WHERE job > :after ORDER BY job LIMIT 500")
    connection, after = op.get_bind(), 0
    while rows := connection.execute(specs, {"after": after}).all():
        params = []
        for after, stored in rows:
            # One damaged spec must not keep the home from opening.
            with suppress(ValueError):
                indexed = indexed_params(NativeSpec.model_validate(json.loads(stored)))
                params += [each._asdict() | {"job": after} for each in indexed]
        if params:
            connection.execute(table.insert(), params)
    op.create_index("job_params_by_value", "job_params", ["name", "digest", "job", "number"])


def _add_last_values() -> None:
    """The server reads the values of earlier jobs from their logs, in the background."""
    op.create_table(
        "last_values",
        sa.Column("job", _SERIAL, sa.ForeignKey("jobs.seq", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Double()),
        sqlite_with_rowid=False,
    )
    op.create_index("last_values_by_value", "last_values", ["name", "value", "job"])
    op.create_table(
        "unread_metrics",
        sa.Column("seq", _SERIAL, primary_key=True),
        sa.Column("job", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    has_run = "started_at IS NOT NULL OR state = 'succeeded'"
    op.execute(f"INSERT INTO unread_metrics (job) SELECT id FROM jobs WHERE {has_run} ORDER BY seq")


def _add_request_keys() -> None:
    op.create_table(
        "request_keys",
        sa.Column("seq", _SERIAL, primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("owner", "key", "fingerprint")),
        sa.Column("made", sa.JSON()),
    )
    op.create_index("request_keys_by_owner", "request_keys", ["owner", "seq"])


def _create_partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
