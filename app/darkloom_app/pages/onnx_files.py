"""Choosing one of the user's ONNX files, and telling several apart."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from darkloom_app.widgets.file_dialogs import ask_for_file


def ask_for_onnx(parent: QWidget) -> Path | None:
    return ask_for_file(parent, "Choose an ONNX model", "ONNX models (*.onnx)")


def titled(paths: Sequence[Path]) -> list[tuple[str, Path]]:
    """By their names, and as much of their folders as it takes: many are called best.onnx."""
    return [(_title(path, [it for it in paths if it != path]), path) for path in paths]


def _title(path: Path, others: Sequence[Path]) -> str:
    for depth in range(1, len(path.parts)):
        if all(it.parts[-depth:] != path.parts[-depth:] for it in others):
            return f"{path.name} · {path.parts[-depth]}" if depth > 1 else path.name
    return str(path)
