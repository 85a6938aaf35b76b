"""The folder that an export writes: safe names, upright pictures, and all or nothing."""

import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from darkloom.datasets.file_names import folded, portable_name
from darkloom.datasets.records import Dataset, Picture, Status
from darkloom.errors import FileError
from darkloom.files import (
    draft_path,
    encode_lines,
    file_errors,
    make_folder,
    read_bytes,
    replace_patiently,
)
from darkloom.progress import OnProgress, reported
from darkloom.vision.pictures import MAX_PICTURE_MB, encode_picture, parse_header, read_picture
from darkloom.wording import counted

_SUFFIXES = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",), "BMP": (".bmp",)}
# One starts a comment in a list. Older Darknets find no labels for a name with two suffixes.
_CONFUSING = re.compile(r"#(?= )|\.(?=jpe?g|png|bmp)", re.IGNORECASE)


class Output:
    def __init__(self, folder: Path, title: str, on_progress: OnProgress) -> None:
        """`title` is the format's."""
        self.notes: list[str] = []
        self.pictures = self.labels = self.unlabelled = 0
        self.unfinished: list[tuple[Picture, PurePosixPath]] = []
        """The pictures that have boxes, but are not done."""
        self._folder, self._on_progress = folder, on_progress
        self._subject = f"The {title} format"
        self._tallies = Counter[str]()
        self._taken: set[str] = set()
        self._repeats = Counter[str]()

    def note(self, text: str) -> None:
        self.notes.append(text)

    def tally(self, change: str) -> None:
        """For a shape that the format cannot hold as it is. `change` goes on from its name."""
        self._tallies[change] += 1

    def sum_up(self) -> None:
        """These come first, as the window shows only the first note at once."""
        counts = self._tallies.most_common()
        self.notes[:0] = (f"{self._subject} {it} ({counted(n, 'label')})." for it, n in counts)

    def note_lost_flags(self, dataset: Dataset, keeps_difficult: bool = False) -> None:
        labels = (a for p in dataset.pictures for a in p.annotations)
        if flagged := sum(a.crowd or (a.difficult and not keeps_difficult) for a in labels):
            losers = counted(flagged, "box loses its own", "boxes lose theirs")
            flags = "crowd" if keeps_difficult else "crowd or difficult"
            self.note(f"{self._subject} has no {flags} flag, so {losers}.")

    def write_lines(self, name: str | PurePosixPath, lines: Iterable[str]) -> None:
        self.write(name, encode_lines(lines))

    def size_bytes(self, name: PurePosixPath) -> int:
        return (self._folder / name).stat().st_size

    def copy_pictures(
        self, dataset: Dataset, folder_for: Callable[[Picture], str]
    ) -> Iterator[tuple[Picture, PurePosixPath]]:
        """Yield each picture that could be copied, with its path inside the export."""
        for picture in reported(dataset.pictures, "Exporting", self._on_progress):
            try:
                data, suffix = _as_any_tool_reads_it(picture)
            except FileError as error:
                self.note(f"{error} Left out.")
                continue
            name = PurePosixPath(folder_for(picture), self._free_stem(picture.path.stem) + suffix)
            self.write(name, data)
            self.pictures += 1
            self.labels += len(picture.labels)
            self.unlabelled += not (picture.annotations or has_labels(picture))
            if picture.annotations and not has_labels(picture):
                self.unfinished.append((picture, name))
            yield picture, name

    def _free_stem(self, wanted: str) -> str:
        """Unique in the whole export, since label files and lists go by the stem alone."""
        stem = base = _CONFUSING.sub("_", portable_name(wanted))
        while folded(stem) in self._taken:
            self._repeats[folded(base)] += 1
            stem = f"{base}_{self._repeats[folded(base)] + 1}"
        self._taken.add(folded(stem))
        return stem

    def write(self, name: str | PurePosixPath, data: bytes) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def has_labels(picture: Picture) -> bool:
    """Other tools would learn that a picture that is not done holds nothing more."""
    return picture.status == Status.DONE


def labelled_in(folder: str) -> Callable[[Picture], str]:
    """Unlabelled pictures lie apart, where no tool takes them for negatives."""
    return lambda picture: f"{folder if has_labels(picture) else 'unlabelled'}/{picture.split}"


def format_number(number: float, decimals: int) -> str:
    return f"{number:z.{decimals}f}".rstrip("0").removesuffix(".")


def add_children(parent: Element, /, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)


def format_xml(root: Element) -> str:
    indent(root)
    return tostring(root, encoding="unicode")


def _as_any_tool_reads_it(picture: Picture) -> tuple[bytes, str]:
    """The file itself if it is plain. If not, the pixels that were labelled, encoded anew."""
    data = read_bytes(picture.path, MAX_PICTURE_MB)
    header = parse_header(picture.path, data)
    if header[:2] != (picture.width, picture.height):
        raise FileError(picture.path, "has changed size since it was imported.")
    if header.is_plain and header.format in _SUFFIXES:
        # In lower case, since Darknet finds no labels for a picture such as `a.Jpg`.
        suffix, suffixes = picture.path.suffix.lower(), _SUFFIXES[header.format]
        return data, suffix if suffix in suffixes else suffixes[0]
    suffix = ".jpg" if header.format == "JPEG" else ".png"
    return encode_picture(read_picture(picture.path, picture.pixel_ranges), suffix), suffix


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields a draft, whose files appear in `folder` only when all are written."""
    is_new = not folder.exists()
    is_empty = folder.is_dir() and all(p.name == ".DS_Store" for p in folder.iterdir())
    if not (is_new or is_empty):
        raise FileError(folder, "is not empty, and nothing is overwritten. Name a new folder.")
    draft = make_folder(draft_path(make_folder(folder) / "files"))
    try:
        with file_errors(folder, "written"):
            yield draft
            for path in list(draft.iterdir()):
                replace_patiently(path, folder / path.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # It is empty only after a failure.
                folder.rmdir()
