"""Folders, pictures, classes and boxes, and what is kept about their files."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    _create_contents()
    _create_file_records()


def _create_contents() -> None:
    _create_table(
        "folders",
        _text("path"),
        sa.Column("path_from_project", sa.String),
        sa.Column("listing", sa.String),
        sa.Column("format", sa.String),
    )
    _create_table(
        "pictures",
        _reference("pictures", "folder_id", "folders"),
        _text("name"),
        _text("sort_key"),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        _text("content_hash"),
        sa.Column("size_bytes", sa.Integer, nullable=False),
        sa.Column("modified_ns", sa.Integer, nullable=False),
        sa.Column("problem", sa.String),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("split", sa.String(16), nullable=False),
        sa.Column("given_split", sa.String(16)),
        sa.Column("source_group", sa.String),
        sa.Column("frame_number", sa.Integer),
        sa.Column("imported_labels_hash", sa.String),
        sa.Column("is_staged", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.UniqueConstraint("folder_id", "name", name="uq_pictures_folder_id_name"),
    )
    _create_table(
        "classes",
        _text("name"),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("colour", sa.String),
        sa.Column("imported_name", sa.String),
        sa.Column("merged_names", sa.JSON, nullable=False, server_default="[]"),
        sa.UniqueConstraint("name", name="uq_classes_name"),
    )
    _create_table(
        "boxes",
        _reference("boxes", "picture_id", "pictures"),
        _reference("boxes", "class_id", "classes"),
        *(
            sa.Column(side, sa.Double, nullable=False)
            for side in ("left", "top", "right", "bottom")
        ),
        sa.Column("crowd", sa.Boolean, nullable=False),
        sa.Column("difficult", sa.Boolean, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("run", sa.String),
    )
    op.create_index("ix_pictures_content_hash", "pictures", ["content_hash"])
    op.create_index("ix_pictures_folder_id_sort_key", "pictures", ["folder_id", "sort_key"])
    op.create_index("ix_pictures_status_split_problem", "pictures", ["status", "split", "problem"])
    for columns in (["picture_id", "class_id", "score"], ["class_id", "picture_id", "score"]):
        op.create_index(f"ix_boxes_{'_'.join(columns)}", "boxes", columns)


def _create_file_records() -> None:
    folder = _reference("removed_pictures", "folder_id", "folders")
    _create_table("removed_pictures", folder, _text("name"))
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


def _create_table(name: str, *parts: sa.schema.SchemaItem) -> None:
    key = sa.PrimaryKeyConstraint("id", name=f"pk_{name}")
    op.create_table(name, sa.Column("id", sa.Integer), key, *parts, sqlite_autoincrement=True)


def _reference(table: str, column: str, target: str) -> sa.Column[int]:
    key = sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}")
    return sa.Column(column, sa.Integer, key, nullable=False)
