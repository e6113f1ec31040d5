"""Adds the trees that a job holds, a job's own secrets, and its last attempt that was cut off.

It also empties the packed metrics.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Points are packed in a new way. They are all in the logs, and are read from there again.
    op.execute("DELETE FROM metric_points")
    op.execute("DELETE FROM metric_marks")
    op.alter_column("metric_marks", "counts", new_column_name="state")
    op.add_column("jobs", sa.Column("cut_off", sa.Integer(), nullable=True))
    op.create_table(
        "held_trees",
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job", "name"),
    )
    op.create_index("held_trees_by_digest", "held_trees", ["digest"], unique=False)
    op.create_table(
        "job_secrets",
        sa.Column("job", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job"], ["jobs.seq"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job"),
    )
