"""Finding the list of class names that applies to a label file."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from darkloom.darknet_files.names import read_class_list, read_names, unwrapped
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.signs import glimpse, has_darknet_lines
from darkloom.datasets.formats.source import Source
from darkloom.errors import FileError
from darkloom.grouping import grouped

_LIST_NAMES = ("classes", "names", "labels", "class_names", "predefined_classes", "_classes")
_NOT_CLASSES = ("__ignore__", "_background_", "__background__")


def find_class_lists(source: Source) -> list[Path]:
    return class_lists_among(source.with_suffix(".names", ".labels", ".txt"))


def class_lists_among(files: Iterable[Path]) -> list[Path]:
    def is_class_list(file: Path) -> bool:
        is_text = file.suffix.lower() == ".txt"
        return not is_text or (bool(glimpse(file)) and not has_darknet_lines(file))

    return [file for file in files if may_list_classes(file.name) and is_class_list(file)]


def may_list_classes(file_name: str) -> bool:
    stem, _, suffix = file_name.lower().rpartition(".")
    is_listing = suffix in ("names", "labels") or (suffix == "txt" and stem in _LIST_NAMES)
    return bool(stem) and is_listing


@contextmanager
def classes_in_listed_order(collector: Collector) -> Iterator[None]:
    """For formats that number no classes: those of a class list come first, the rest by name."""
    for file in find_class_lists(collector.source):
        for name in read_any_names(file, collector.source.encoding):
            if name not in _NOT_CLASSES:
                collector.labels.add_class(name, Place(file))
    listed = len(collector.labels.class_names)
    yield
    collector.labels.sort_classes(start=listed)
    _note_doubtful_names(collector, listed)


def _note_doubtful_names(collector: Collector, listed: int) -> None:
    """Those past the first `listed` are typed anew for each box."""
    place, typed = Place(collector.source.folder), list(collector.labels.class_names)[listed:]
    if listed and typed and all(name.removesuffix(".0").isdecimal() for name in typed):
        problem = "has a class list, but numbers for names. Merge each into its class."
        collector.note(place, problem)
    firsts: dict[str, str] = {}
    for index, name in enumerate(collector.labels.class_names):
        plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".0").strip(".")
        first = firsts.setdefault(plain.replace("_", " ").replace("-", " "), name)
        if first != name and index >= listed:
            problem = f'has both "{first}" and "{name}". If they are one class, merge them.'
            collector.note(collector.labels.first_places[name], problem)


def read_any_names(file: Path, encoding: str | None) -> list[str]:
    return unwrapped(read_names(file, encoding))


def _has_class_ids(source: Source) -> bool:
    """An odd first line in a list does harm only by shifting them."""
    return bool(source.files_of("keras")) or any(map(has_darknet_lines, source.with_suffix(".txt")))


class ClassLists:
    """The nearest list applies, since each subfolder may number its classes in its own way."""

    def __init__(self, source: Source, declared: dict[Path, list[str]]) -> None:
        """`declared` are the lists of `.data` and YAML files, which win among equally near ones."""
        others = (file for file in find_class_lists(source) if file not in declared)
        read = read_class_list if _has_class_ids(source) else read_any_names
        found = {file: read(file, source.encoding) for file in others}
        self.lists = {file: names for file, names in (declared | found).items() if names}
        self._declared = declared
        self._by_folder = grouped((file.parent, file) for file in self.lists)
        self._chosen: dict[Path | None, Path | None] = {}

    def nearest(self, folder: Path) -> Path | None:
        home = next((f for f in (folder, *folder.parents) if f in self._by_folder), None)
        if home not in self._chosen:
            self._chosen[home] = self._choose(self._by_folder[home] if home else list(self.lists))
        return self._chosen[home]

    def names_in(self, folder: Path) -> list[str]:
        file = self.nearest(folder)
        return self.lists[file] if file else []

    def _choose(self, files: list[Path]) -> Path | None:
        files = [file for file in files if file in self._declared] or files
        longest = max(files, key=lambda file: len(self.lists[file]), default=None)
        for file in files:
            if longest and self.lists[file] != self.lists[longest][: len(self.lists[file])]:
                problem = f"and {longest} list different classes. Move the wrong one away."
                raise FileError(file, problem)
        return longest
