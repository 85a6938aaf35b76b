"""The tables of `darkloom.db`. A change here needs a migration.

Ids are never reused, so an undo can put a row back under the id that later edits know it by.
"""

from enum import StrEnum

from msgspec import msgpack
from msgspec.structs import asdict
from sqlalchemy import (
    JSON,
    Dialect,
    Enum,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from darkloom.datasets.records import Origin, Split, Status
from darkloom.datasets.scanning import FileScan
from darkloom.vision.finding import natural_key
from darkloom.vision.shapes import Outline

_IDS_ARE_NOT_REUSED = {"sqlite_autoincrement": True}


def _words(kind: type[StrEnum]) -> Enum:
    return Enum(kind, native_enum=False, length=16, values_callable=lambda e: list(map(str, e)))


class _PackedOutline(TypeDecorator[Outline]):
    impl, cache_ok = LargeBinary, True
    _decoder: msgpack.Decoder[Outline] = msgpack.Decoder(Outline)

    def process_bind_param(self, value: Outline | None, dialect: Dialect) -> bytes | None:
        return None if value is None else msgpack.encode(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Outline | None:
        return None if value is None else self._decoder.decode(value)


class Row(DeclarativeBase):
    # SQLite alters a table by copying it, and can then drop only constraints that have names.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {kind: _words(kind) for kind in (Origin, Split, Status)}  # noqa: RUF012


class FolderRow(Row):
    """Where pictures lie. Either of its two paths may be the one that survives a move."""

    __tablename__ = "folders"
    __table_args__ = _IDS_ARE_NOT_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    path: Mapped[str]
    path_from_project: Mapped[str | None]
    listing: Mapped[str | None] = mapped_column(
        doc="Of its pictures when it was last read whole. Without one it is never rescanned."
    )
    format: Mapped[str | None] = mapped_column(doc="Of its labels, if that was not detected.")
    encoding: Mapped[str | None] = mapped_column(doc="Of its labels, if the user named one.")


class PictureRow(Row):
    __tablename__ = "pictures"
    __table_args__ = (
        UniqueConstraint("folder_id", "name"),
        Index(None, "folder_id", "sort_key"),
        Index(None, "status", "split", "problem"),  # For the totals, which follow every edit.
        Index(None, "class_id"),
        Index(None, "suggested_class_id"),
        _IDS_ARE_NOT_REUSED,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    folder_id: Mapped[int] = mapped_column(ForeignKey("folders.id"))
    name: Mapped[str] = mapped_column(doc="The path below its folder, with forward slashes.")
    sort_key: Mapped[str]
    width: Mapped[int]
    height: Mapped[int]
    content_hash: Mapped[str] = mapped_column(index=True)
    size_bytes: Mapped[int]
    modified_ns: Mapped[int]
    problem: Mapped[str | None] = mapped_column(doc="Why the file cannot be shown.")
    status: Mapped[Status]
    split: Mapped[Split]
    given_split: Mapped[Split | None] = mapped_column(doc="What its dataset or user asked for.")
    source_group: Mapped[str | None] = mapped_column(doc="The video or capture it came from.")
    frame_number: Mapped[int | None]
    imported_labels_hash: Mapped[str | None] = mapped_column(
        doc="Of the labels last imported, so that a rescan does not bring back deleted boxes."
    )
    is_staged: Mapped[bool] = mapped_column(
        server_default=false(), doc="Shown early by an import that has yet to label and split it."
    )
    sample_type: Mapped[str | None] = mapped_column(doc="Such as uint16. None until it is known.")
    darkest: Mapped[float | None] = mapped_column(doc="Of its values, unless they are 8-bit.")
    brightest: Mapped[float | None]
    class_id: Mapped[int | None] = mapped_column(
        ForeignKey("classes.id"), doc="Its label, in a project whose labels are classes."
    )
    class_origin: Mapped[Origin | None]
    suggested_class_id: Mapped[int | None] = mapped_column(
        ForeignKey("classes.id"), doc="A model's answer, which a labelled picture may have too."
    )
    suggested_score: Mapped[float | None]
    suggested_run: Mapped[str | None]


class RemovedRow(Row):
    """A file that was removed from the project, which a rescan must not bring back."""

    __tablename__ = "removed_pictures"
    __table_args__ = _IDS_ARE_NOT_REUSED

    id: Mapped[int] = mapped_column(primary_key=True, doc="The one that its picture had.")
    folder_id: Mapped[int] = mapped_column(ForeignKey("folders.id"))
    name: Mapped[str]


class FingerprintRow(Row):
    """How some content looks. Copies share a row, and a file that changes needs another."""

    __tablename__ = "fingerprints"

    content_hash: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[bytes | None] = mapped_column(doc="None if it cannot be decoded.")
    original: Mapped[str | None] = mapped_column(
        doc="The content that it is a copy of, or else its own. None until it has been compared."
    )


class SettingRow(Row):
    __tablename__ = "settings"

    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class SidecarRow(Row):
    """A label file that we wrote beside a picture, and what we wrote in it."""

    __tablename__ = "sidecars"

    folder_id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content_hash: Mapped[str]


class ClassRow(Row):
    __tablename__ = "classes"
    __table_args__ = _IDS_ARE_NOT_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    position: Mapped[int]
    colour: Mapped[str | None] = mapped_column(doc="As #rrggbb, if not the palette's.")
    imported_name: Mapped[str | None] = mapped_column(
        doc="What label files call it, so that a rescan still finds it after a rename."
    )
    merged_names: Mapped[list[str]] = mapped_column(
        JSON, server_default="[]", doc="Likewise, for the classes that were merged into it."
    )


class BoxRow(Row):
    __tablename__ = "boxes"
    __table_args__ = (
        # Each answers "how many?" and "which?" from one side without reading the table.
        Index(None, "picture_id", "class_id", "score"),
        Index(None, "class_id", "picture_id", "score"),
        Index(None, "picture_id", sqlite_where=text("suggested_outline IS NOT NULL")),
        _IDS_ARE_NOT_REUSED,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    picture_id: Mapped[int] = mapped_column(ForeignKey("pictures.id"))
    class_id: Mapped[int] = mapped_column(ForeignKey("classes.id"))
    left: Mapped[float]
    top: Mapped[float]
    right: Mapped[float]
    bottom: Mapped[float]
    crowd: Mapped[bool] = mapped_column(default=False)
    difficult: Mapped[bool] = mapped_column(default=False)
    score: Mapped[float | None] = mapped_column(doc="Set while it is only a suggestion.")
    run: Mapped[str | None] = mapped_column(doc="The run that suggested it.")
    origin: Mapped[Origin] = mapped_column(
        server_default=Origin.PERSON.value, doc="Unlike the score, it outlasts being accepted."
    )
    outline: Mapped[Outline | None] = mapped_column(
        _PackedOutline, doc="The four sides above are then its bounds within the picture."
    )
    suggested_outline: Mapped[Outline | None] = mapped_column(
        _PackedOutline, doc="Waits for review, while the box stays the label."
    )


SCAN_COLUMNS = tuple(getattr(PictureRow, name) for name in FileScan.__struct_fields__)
BY_NAME = PictureRow.folder_id, PictureRow.sort_key, PictureRow.id
"""The natural order of pictures."""


def file_columns(folder_id: int, name: str, scan: FileScan) -> dict[str, object]:
    """The columns of a picture that describe its file."""
    return {"folder_id": folder_id, "name": name, "sort_key": natural_key(name), **asdict(scan)}
