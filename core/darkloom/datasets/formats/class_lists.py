"""Finding the list of class names that applies to a label file."""

from pathlib import Path

from darkloom.darknet_files.names import read_names
from darkloom.datasets.formats.source import Source, glimpse, has_darknet_lines
from darkloom.errors import FileError

_LIST_NAMES = ("classes", "names", "labels", "class_names", "predefined_classes", "_classes")


def find_class_lists(source: Source) -> list[Path]:
    texts = [file for file in source.with_suffix(".txt") if file.stem.lower() in _LIST_NAMES]
    lists = [file for file in texts if glimpse(file) and not has_darknet_lines(file)]
    return source.with_suffix(".names", ".labels") + lists


class ClassLists:
    """The nearest list applies, since each subfolder may number its classes in its own way."""

    def __init__(self, source: Source, declared: list[Path]) -> None:
        """`declared` are the lists that `.data` files name, which win among equally near ones."""
        lists = {file: read_names(file) for file in declared + find_class_lists(source)}
        self.lists = {file: names for file, names in lists.items() if names}
        self._declared = declared
        self._chosen: dict[Path, Path | None] = {}

    def nearest(self, folder: Path) -> Path | None:
        if folder not in self._chosen:
            near = ([f for f in self.lists if f.parent == p] for p in (folder, *folder.parents))
            self._chosen[folder] = self._choose(next(filter(None, near), list(self.lists)))
        return self._chosen[folder]

    def _choose(self, files: list[Path]) -> Path | None:
        files = [file for file in files if file in self._declared] or files
        longest = max(files, key=lambda file: len(self.lists[file]), default=None)
        for file in files:
            if longest and self.lists[file] != self.lists[longest][: len(self.lists[file])]:
                raise FileError(
                    file, f"and {longest} list different classes. Move the wrong one away."
                )
        return longest
