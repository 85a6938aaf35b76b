"""Finding the project's class for each name that a source uses."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.project.schema import ClassRow


def find_or_add_classes(session: Session, names: tuple[str, ...]) -> tuple[list[int], list[str]]:
    """The id for each name, and the names that were new.

    A class matches by its name, a name that it had or absorbed, or its name in another case.
    """
    rows = session.scalars(select(ClassRow)).all()
    exact = {name: row for row in rows for name in (*row.merged_names, row.imported_name)}
    exact |= {row.name: row for row in rows}
    spoken_for = {exact[name].id for name in names if name in exact}
    loose = {row.name.casefold(): row for row in rows if row.id not in spoken_for}
    first_free = max((row.position for row in rows), default=-1) + 1
    matches: list[ClassRow] = []
    added: list[str] = []
    for name in names:
        row = exact.get(name) or loose.pop(name.casefold(), None)
        if row is None:
            row = ClassRow(name=name, imported_name=name, position=first_free + len(added))
            session.add(row)
            added.append(name)
        matches.append(row)
    session.flush()
    return [row.id for row in matches], added
