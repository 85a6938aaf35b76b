"""A polygon or rotated box for a label, and one that waits for review."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("boxes", sa.Column("outline", sa.LargeBinary))
    op.add_column("boxes", sa.Column("suggested_outline", sa.LargeBinary))
    waits = sa.text("suggested_outline IS NOT NULL")
    op.create_index("ix_boxes_picture_id", "boxes", ["picture_id"], sqlite_where=waits)
