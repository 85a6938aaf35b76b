"""The one kind of label that a project holds."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from darkloom.datasets.records import LabelKind, Status
from darkloom.errors import DarkloomError
from darkloom.project.rows import read_setting, write_setting
from darkloom.project.schema import BoxRow, PictureRow

_SETTING = "label_kind"
"""A project without it holds shapes."""
_HAS_ANY = {
    LabelKind.SHAPES: select(exists().select_from(BoxRow)),
    LabelKind.CLASSES: select(exists().where(PictureRow.class_id.is_not(None))),
}


class WrongLabelKind(DarkloomError):
    def __init__(self, held: LabelKind, offered: LabelKind) -> None:
        super().__init__(
            f"This project is labelled with {held.words}, and a project holds one kind of "
            f"label. To label with {offered.words}, start another project."
        )


def read_label_kind(session: Session) -> LabelKind:
    return LabelKind(read_setting(session, _SETTING) or LabelKind.SHAPES)


def holds_classes(session: Session) -> bool:
    return read_label_kind(session) == LabelKind.CLASSES


def write_label_kind(session: Session, kind: LabelKind) -> None:
    write_setting(session, _SETTING, None if kind == LabelKind.SHAPES else kind.value)


def has_labels(session: Session) -> bool:
    """Negatives count, and suggestions do not."""
    is_done = exists().where(PictureRow.status == Status.DONE)
    return bool(session.scalar(select(is_done | exists().where(BoxRow.score.is_(None)))))


def require_label_kind(session: Session, kind: LabelKind) -> None:
    if (held := read_label_kind(session)) != kind:
        raise WrongLabelKind(held, kind)


def refuse_mixed_labels(session: Session) -> None:
    """An undo could bring back labels of the kind that an import has since replaced."""
    held = read_label_kind(session)
    for kind, has_any in _HAS_ANY.items():
        if kind != held and session.scalar(has_any):
            raise WrongLabelKind(held, kind)
