"""Working on a million rows without a Python object for each.

SQLite does the work with the interpreter's lock released, so the window keeps painting.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    SQLColumnExpression,
    delete,
    exists,
    func,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from darkloom.errors import DarkloomError
from darkloom.project.schema import BoxRow, PictureRow, RemovedRow, SettingRow

IdArray: TypeAlias = NDArray[np.int64]
Ids: TypeAlias = Collection[int] | IdArray
Table: TypeAlias = type[BoxRow] | type[PictureRow] | type[RemovedRow]

ROWS_AT_ONCE = 5_000


def among(column: SQLColumnExpression[int], ids: Ids) -> ColumnElement[bool]:
    """The ids go as one JSON value, as SQLite limits the number of values in a statement."""
    array = ids if isinstance(ids, np.ndarray) else np.fromiter(ids, np.int64, len(ids))
    parts = (array[start : start + ROWS_AT_ONCE] for start in range(0, len(array), ROWS_AT_ONCE))
    listed = b",".join(msgspec.json.encode(part.tolist())[1:-1] for part in parts).decode()
    return _in_json(column, f"[{listed}]")


def among_texts(column: SQLColumnExpression[str], texts: Collection[str]) -> ColumnElement[bool]:
    return _in_json(column, json.dumps(list(texts)))


def _in_json(column: SQLColumnExpression[Any], array: str) -> ColumnElement[bool]:
    return column.in_(select(func.json_each(array).table_valued("value").c.value))


def has_box(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on pictures."""
    return exists().where(BoxRow.picture_id == PictureRow.id, *conditions)


def read_ids(session: Session, query: Select[Any]) -> IdArray:
    """The query's one column, in the query's order."""
    return _parse_ids(session.scalar(select(func.group_concat(query.subquery().c[0]))))


def picture_ids_where(session: Session, *conditions: ColumnElement[bool]) -> IdArray:
    return read_ids(session, select(PictureRow.id).where(*conditions))


def box_ids_where(session: Session, *conditions: ColumnElement[bool]) -> IdArray:
    return read_ids(session, select(BoxRow.id).where(*conditions))


def read_ids_by(
    session: Session, table: Table, ids: Ids, *columns: SQLColumnExpression[Any]
) -> dict[tuple[Any, ...], IdArray]:
    """Those of the ids that exist, grouped by their values in some columns."""
    query = select(func.group_concat(table.id), *columns).where(among(table.id, ids))
    rows = session.execute(query.group_by(*columns))
    return {tuple(values): _parse_ids(listed) for listed, *values in rows}


def _parse_ids(listed: str | None) -> IdArray:
    return np.fromstring(listed, np.int64, sep=",") if listed else np.empty(0, np.int64)


def read_batches(
    session: Session, query: Select[*tuple[Any, ...]]
) -> Iterator[list[tuple[Any, ...]]]:
    """Rows as SQLite holds them: enums as text, and truth as 0 or 1."""
    session.flush()
    with session.connection().execute(query) as result:
        while batch := result.cursor.fetchmany(ROWS_AT_ONCE):
            yield list(batch)


def read_rows(session: Session, query: Select[*tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    return chain.from_iterable(read_batches(session, query))


def insert_batch(session: Session, table: FromClause, rows: list[tuple[Any, ...]]) -> None:
    """Whole rows, as `read_batches` gives them."""
    marks = ", ".join("?" * len(table.columns))
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    statement = f"INSERT INTO {table.description} ({names}) VALUES ({marks})"
    session.connection().exec_driver_sql(statement, rows)


def assign(session: Session, table: Table, ids: Ids, **values: object) -> None:
    session.flush()
    session.connection().execute(update(table).where(among(table.id, ids)).values(values))
    session.expire_all()


@dataclass(frozen=True)
class TakenRows:
    """Deleted rows, packed, so that the undo of a million boxes takes tens of megabytes."""

    table: Table
    batches: list[bytes]

    def put_back(self, session: Session) -> None:
        session.flush()
        for batch in self.batches:
            rows = msgspec.msgpack.decode(batch, type=list[tuple[Any, ...]])
            try:
                insert_batch(session, self.table.__table__, rows)
            except IntegrityError as error:
                problem = "That cannot be undone: the project has changed since."
                raise DarkloomError(problem) from error


def take_rows(session: Session, table: Table, condition: ColumnElement[bool]) -> TakenRows:
    batches = read_batches(session, select(table.__table__).where(condition))
    taken = TakenRows(table, [msgspec.msgpack.encode(batch) for batch in batches])
    session.connection().execute(delete(table).where(condition))
    session.expunge_all()
    return taken


def read_setting(session: Session, key: str) -> str | None:
    return session.scalar(select(SettingRow.value).where(SettingRow.key == key))


def write_setting(session: Session, key: str, value: str | None) -> None:
    """None removes it."""
    if value is None:
        session.execute(delete(SettingRow).where(SettingRow.key == key))
    else:
        session.merge(SettingRow(key=key, value=value))
