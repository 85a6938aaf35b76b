"""Asking for files and folders. Each dialog opens beside the last choice, or else at home.

Left to itself, Qt would start in the working folder, which means nothing to a user of the window.
"""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

_last_folder: Path | None = None


def ask_for_folder(parent: QWidget, title: str) -> Path | None:
    return _chosen(QFileDialog.getExistingDirectory(parent, title, str(_start())))


def ask_for_file(
    parent: QWidget, title: str, kinds: str = "", near: Path | None = None
) -> Path | None:
    return _chosen(QFileDialog.getOpenFileName(parent, title, str(near or _start()), kinds)[0])


def ask_for_files(parent: QWidget, title: str) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, title, str(_start()))
    return [path for name in names if (path := _chosen(name))]


def ask_for_new_zip(parent: QWidget, title: str, stem: str) -> Path | None:
    dialog = QFileDialog(parent, title, str(_start() / f"{stem}.zip"), "Zip (*.zip)")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix("zip")
    return _chosen(dialog.selectedFiles()[0] if dialog.exec() else "")


def _start() -> Path:
    return _last_folder or Path.home()


def _chosen(name: str) -> Path | None:
    global _last_folder
    if not name:
        return None
    _last_folder = Path(name).parent
    return Path(name)
