"""CSV as programs and spreadsheets save it: any separator, titles above it, and blank rows."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.errors import FileError
from darkloom.files import MEGABYTE, read_text

MAX_CSV_MB = 500
MAX_CELL_MB = 20
LINES_TO_FIND_HEADER = 30

_FORMULA = re.compile(r"'*[=+\-@]")

Columns = Sequence[str]


class TableFile:
    """`columns_of` names the columns of the row that starts the table, and rejects other rows."""

    def __init__(
        self, file: Path, columns_of: Callable[[list[str]], Columns | None], encoding: str | None
    ) -> None:
        self._file, self._text = file, read_text(file, MAX_CSV_MB, encoding=encoding)
        self.columns: Columns = ()
        csv.field_size_limit(MAX_CELL_MB * MEGABYTE)  # A cell may hold a picture's polygons.
        for index, line in enumerate(islice(self._lines(), LINES_TO_FIND_HEADER)):
            for separator in ",;\t|":
                with suppress(csv.Error):
                    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                    if columns := columns_of([cell.strip() for cell in cells]):
                        self.columns, self._start, self._separator = columns, index, separator
                        return

    def rows(self, collector: Collector) -> Iterator[tuple[Place, dict[str, str]]]:
        """Without blank rows, and without the header, which joined files repeat."""
        total, is_empty = self._text.count("\n"), True
        for count, (line, cells) in enumerate(self._cells()):
            if count % 256 == 0:
                collector.on_progress("Reading labels", min(line, total), total)
            if not any(cells) or list(map(heading, cells)) == self.columns:
                continue
            place, is_empty = Place(self._file, line), False
            if any(cells[len(self.columns) :]):
                problem = "has more cells than there are columns. Quote any that hold"
                collector.note(place, f'{problem} "{self._separator}". Skipped.')
            else:
                yield place, defaultdict(str, zip(self.columns, cells, strict=False))
        if is_empty:
            collector.note(Place(self._file), "has no rows, so gave no labels.")

    def first_rows(self) -> Iterator[dict[str, str]]:
        """Enough to tell what the columns hold."""
        for _, cells in islice(self._cells(), 1_000):
            yield defaultdict(str, zip(self.columns, cells, strict=False))

    def count(self, column: str) -> Counter[str]:
        """How many rows have each value."""
        index = self.columns.index(column)
        return Counter(cells[index] for _, cells in self._cells() if index < len(cells))

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        lines, line = islice(self._lines(), self._start, None), self._start + 1
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield line, [cell.strip() for cell in cells]
                line = self._start + reader.line_num + 1
        except csv.Error as error:
            problem = f"has a quote out of place ({error})."
            if "limit" in str(error):
                problem = f"has an open quote, or a cell over the limit of {MAX_CELL_MB} MB."
            raise FileError(self._file, problem, line) from error

    def _lines(self) -> Iterator[str]:
        lines = (match[0] for match in re.finditer(r"[^\r\n]*(\r\n?|\n|\Z)", self._text))
        return (line.rstrip("\r\n").rstrip(" ") + "\n" for line in lines)


def heading(cell: str) -> str:
    """Equal for `XMin`, `x_min` and `X min`."""
    return re.sub(r"[\W_]", "", cell.lower())


def headings_with(*needed: str) -> Callable[[list[str]], Columns | None]:
    def columns_of(cells: list[str]) -> Columns | None:
        columns = list(map(heading, cells))
        return columns if set(needed) <= set(columns) else None

    return columns_of


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().removesuffix("\n")


def shield(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unshield(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
