"""Adds the trees that a job holds, a job's own secrets, and its last attempt that was cut off.

It also empties the packed metrics, and gives each reason a code.
"""

import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Points are packed in a new way. They are all in the logs, and are read from there again.
    op.execute("DELETE FROM metric_points")
    op.execute("DELETE FROM metric_marks")
    op.alter_column("metric_marks", "counts", new_column_name="state")
    op.add_column("projects", sa.Column("grants", sa.JSON(), nullable=True))
    op.add_column("jobs", sa.Column("cut_off", sa.Integer(), nullable=True))
    _add_reason_codes()
    _add_confirmations()
    for table, column in (("jobs", "skipped"), ("tasks", "skipped_before"), ("tasks", "skipped")):
        op.add_column(table, sa.Column(column, sa.Double(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("ran_for", sa.Double(), nullable=True))
    op.create_table(
        "held_trees",
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job", "name"),
    )
    op.create_index("held_trees_by_digest", "held_trees", ["digest"], unique=False)
    op.create_table(
        "offers",
        sa.Column("job", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("peer", sa.Text(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("text_bytes", "code_bytes")),
        sa.Column("has_ended", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.seq"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job"),
    )
    op.create_index("offers_by_peer", "offers", ["peer"], unique=False)
    op.create_table(
        "repeats",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("peer", "action", "kind")),
        sa.Column("since", sa.Double(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("spent", "counted")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("subject", "detail")),
        sa.PrimaryKeyConstraint("peer", "action", "kind"),
    )
    op.create_table(
        "job_secrets",
        sa.Column("job", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.seq"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job"),
    )


def _add_confirmations() -> None:
    op.add_column("users", sa.Column("confirmed_until", sa.Double(), nullable=True))
    op.add_column("users", sa.Column("refresh_token", sa.Text(), nullable=True))
    op.add_column("users", sa.Column("sso_trouble", sa.Text(), nullable=True))
    # The identity provider's users get a week to sign in again, so that no script stops at the upgrade.
    op.execute(f"UPDATE users SET confirmed_until = {time.time() + 7 * 86400} WHERE subject IS NOT NULL")


def _add_reason_codes() -> None:
    op.add_column("jobs", sa.Column("reason_code", sa.Text(), nullable=False, server_default="unknown"))
    # The first that holds decides. The sentences are those of schema 0001, which had nothing else to go by.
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
