"""The edits of many boxes, for one."""

from sqlalchemy import select

from darkloom.errors import DarkloomError
from darkloom.project.edits.bulk_edits import AddBoxes, DeleteBoxes
from darkloom.project.records import NewBox
from darkloom.project.schema import Row


def add_box(picture_id, class_id, box):
    return AddBoxes([NewBox(picture_id, class_id, box)])


def delete_box(box_id):
    return DeleteBoxes([box_id])


def every_row(project):
    with project.database.reading() as session:
        tables = Row.metadata.sorted_tables
        return [
            session.execute(select(table).order_by(*table.primary_key)).all() for table in tables
        ]


def check_undo_and_redo(project, script):
    states, undos = [every_row(project)], []
    for edit in script:
        try:
            undos.append(project.apply(edit).undo)
            states.append(every_row(project))
        except DarkloomError:
            assert every_row(project) == states[-1]
    redos = []
    for undo, state in zip(undos[::-1], states[-2::-1], strict=True):
        redos.append(project.apply(undo).undo)
        assert every_row(project) == state
    for redo, state in zip(redos[::-1], states[1:], strict=True):
        project.apply(redo)
        assert every_row(project) == state
