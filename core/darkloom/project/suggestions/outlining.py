"""Turning a project's boxes into outlines, which wait for review beside them."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy import select

from darkloom.assist.assistant import Assistant, view_of_object
from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project import queries
from darkloom.project.edits import Touched
from darkloom.project.edits.bulk_edits import PlaceBoxes
from darkloom.project.project import Project
from darkloom.project.records import BoxInfo
from darkloom.project.rows import among, has_box, read_ids
from darkloom.project.schema import BY_NAME, BoxRow, PictureRow
from darkloom.vision.pictures import PictureKey
from darkloom.vision.shapes import ShapeKind, outline_of

_IS_PLAIN = (
    BoxRow.score.is_(None)
    & BoxRow.outline.is_(None)
    & BoxRow.suggested_outline.is_(None)
    & ~BoxRow.crowd
)


def outline_boxes(
    project: Project,
    assistant: Assistant,
    kind: ShapeKind,
    on_stored: Callable[[Touched], object] = lambda touched: None,
    on_progress: OnProgress = unwatched,
) -> tuple[int, int]:
    """How many boxes got an outline, and how many did not. What is stored before a cancel stays."""
    query = select(PictureRow.id).where(has_box(_IS_PLAIN), PictureRow.problem.is_(None))
    with project.database.reading() as session:
        ids = read_ids(session, query.order_by(*BY_NAME)).tolist()
    assistant.sam(on_progress)
    tried = stored = 0
    for done, id in enumerate(ids):
        with project.database.reading() as session:
            boxes = queries.boxes(session, (BoxRow.picture_id == id) & _IS_PLAIN)
        outlined = []
        with suppress(FileError):
            for picture in project.pictures([id]):
                for box in _outlined(assistant, picture.key, boxes, kind):
                    on_progress("Outlining", done, len(ids))
                    outlined.append(box)
        tried, stored = tried + len(boxes), stored + _store(project, outlined)
        on_stored(Touched({id}))
    return stored, tried - stored


def _outlined(
    assistant: Assistant, key: PictureKey, boxes: list[BoxInfo], kind: ShapeKind
) -> Iterator[BoxInfo]:
    pixels = key.read()
    for box in sorted(boxes, key=lambda it: view_of_object(it.box, key.size)):
        if shape := assistant.outline(key, box.box, kind, pixels):
            yield replace(box, suggested_outline=outline_of(shape))


def _store(project: Project, outlined: list[BoxInfo]) -> int:
    """But for boxes that have changed meanwhile."""
    with project.database.writing() as session:
        now = queries.boxes(session, among(BoxRow.id, [it.id for it in outlined]) & _IS_PLAIN)
        places = {(it.id, it.box) for it in now}
        if still := [it for it in outlined if (it.id, it.box) in places]:
            PlaceBoxes(still).apply(session, Touched())
    return len(still)
