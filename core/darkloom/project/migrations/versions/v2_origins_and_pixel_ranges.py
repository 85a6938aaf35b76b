"""Who made each box, the values that deep pictures use, and the encoding of a folder's labels."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _add_origins()
    _add_pixel_ranges()
    op.add_column("folders", sa.Column("encoding", sa.String))
    op.execute("DELETE FROM fingerprints")  # They are taken again, in the present form.
    op.add_column("fingerprints", sa.Column("original", sa.String))


def _add_origins() -> None:
    """Version 1 forgot that an accepted box had been suggested, so only open ones are a model's."""
    op.add_column(
        "boxes", sa.Column("origin", sa.String(16), nullable=False, server_default="person")
    )
    imported = "SELECT id FROM pictures WHERE imported_labels_hash IS NOT NULL"
    op.execute(f"UPDATE boxes SET origin = 'file' WHERE picture_id IN ({imported})")
    op.execute("UPDATE boxes SET origin = 'model' WHERE score IS NOT NULL")


def _add_pixel_ranges() -> None:
    op.add_column("pictures", sa.Column("sample_type", sa.String))
    op.add_column("pictures", sa.Column("darkest", sa.Double))
    op.add_column("pictures", sa.Column("brightest", sa.Double))
    # The other formats may be deep, and are measured when the project is next used.
    shallow = " OR ".join(f"name LIKE '%.{it}'" for it in ("jpg", "jpeg", "jfif", "bmp", "webp"))
    op.execute(f"UPDATE pictures SET sample_type = 'uint8' WHERE {shallow}")
