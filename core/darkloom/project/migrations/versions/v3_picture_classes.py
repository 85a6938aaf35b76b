"""A class for a whole picture, and the class that a model suggests for it."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    with op.batch_alter_table("pictures", table_kwargs={"sqlite_autoincrement": True}) as table:
        table.add_column(sa.Column("class_id", sa.Integer))
        table.add_column(sa.Column("class_origin", sa.String(16)))
        table.add_column(sa.Column("suggested_class_id", sa.Integer))
        table.add_column(sa.Column("suggested_score", sa.Double))
        table.add_column(sa.Column("suggested_run", sa.String))
        for column in ("class_id", "suggested_class_id"):
            table.create_foreign_key(f"fk_pictures_{column}", "classes", [column], ["id"])
            table.create_index(f"ix_pictures_{column}", [column])
