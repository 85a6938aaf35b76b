"""Sources to rescan, removed pictures, fingerprints, settings, sidecars and merged classes."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("folders", sa.Column("sources", sa.JSON, nullable=False, server_default="{}"))
    op.add_column(
        "classes", sa.Column("merged_names", sa.JSON, nullable=False, server_default="[]")
    )
    op.add_column(
        "pictures", sa.Column("is_staged", sa.Boolean, nullable=False, server_default=sa.false())
    )
    folder = sa.ForeignKey("folders.id", name="fk_removed_pictures_folder_id")
    op.create_table(
        "removed_pictures",
        sa.Column("id", sa.Integer),
        sa.Column("folder_id", sa.Integer, folder, nullable=False),
        _text("name"),
        sa.PrimaryKeyConstraint("id", name="pk_removed_pictures"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "fingerprints",
        _text("content_hash"),
        sa.Column("fingerprint", sa.LargeBinary),
        sa.PrimaryKeyConstraint("content_hash", name="pk_fingerprints"),
    )
    op.create_table(
        "settings", _text("key"), _text("value"), sa.PrimaryKeyConstraint("key", name="pk_settings")
    )
    op.create_table(
        "sidecars",
        sa.Column("folder_id", sa.Integer, nullable=False),
        _text("name"),
        _text("content_hash"),
        sa.PrimaryKeyConstraint("folder_id", "name", name="pk_sidecars"),
    )


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.String, nullable=False)
