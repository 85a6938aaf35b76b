"""A CSV file with a row for each object that crosses a line, or enters or leaves a zone."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from darkloom.datasets.formats.tables import format_rows, shield
from darkloom.files import file_errors
from darkloom.inference.prediction import measures
from darkloom.live.counting import Crossing
from darkloom.vision.shapes import Outline
from darkloom.vision.video import Frame

HEADINGS = (
    "time source frame seconds region direction class id total_in total_out area angle outline"
)


class CountLog:
    """Rows reach the file as they happen, so a crash loses none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The mark tells Excel that the names are in UTF-8.
        self._write("x", "\ufeff" + format_rows([HEADINGS.split()]))

    def add(self, crossings: Sequence[Crossing], source_name: str, frame: Frame) -> None:
        if crossings:
            now = datetime.now().astimezone().isoformat(timespec="milliseconds")
            when = now, shield(source_name), frame.number, f"{frame.seconds:.3f}"
            rows = (
                (*when, region.name, way, shield(label), id, *totals, *_cells(outline))
                for region, way, label, id, totals, outline in crossings
            )
            self._write("a", format_rows(rows))

    def _write(self, mode: str, lines: str) -> None:
        with (
            file_errors(self.path, "written"),
            self.path.open(mode, encoding="utf-8", errors="replace", newline="") as file,
        ):
            file.write(f"{lines}\n")


def _cells(outline: Outline | None) -> tuple[str, str, str]:
    if outline is None:
        return "", "", ""
    found = measures(outline)
    angle = f"{found['angle']:.1f}" if "angle" in found else ""
    return f"{found['area']:.1f}", angle, json.dumps(np.round(found["outline"], 1).tolist())
