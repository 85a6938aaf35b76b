"""The score from which a run's detections count, wherever it is used."""

from typing import Annotated

import msgspec

from darkloom.files import decode_json, read_text, write_bytes
from darkloom.inference.manifest import DEFAULT_THRESHOLD
from darkloom.runs.folder import Run
from darkloom.runs.monitor import RunMonitor

_FILE = "threshold.json"


class _Choice(msgspec.Struct):
    threshold: Annotated[float, msgspec.Meta(ge=0.01, le=1)] | None


def run_threshold(run: Run) -> float:
    """The user's choice, or else the best."""
    path = run.folder / _FILE
    text = read_text(path, limit_mb=1) if path.exists() else '{"threshold": null}'
    chosen = decode_json(path, text, _Choice, "Delete it.").threshold
    return chosen or best_threshold(run) or DEFAULT_THRESHOLD


def best_threshold(run: Run) -> float | None:
    """Where the best weights had their best F1 on the validation pictures."""
    best = RunMonitor(run).history.best
    return best.scores.threshold if best else None


def choose_threshold(run: Run, threshold: float | None) -> None:
    """None goes back to the best, which follows the run if it trains further."""
    write_bytes(run.folder / _FILE, msgspec.json.encode(_Choice(threshold)))
