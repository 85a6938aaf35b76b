"""The files of a dataset, and which picture a label file means."""

import os
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.archives import unpacked_around
from darkloom.datasets.formats.drawn_copies import find_drawn_copies
from darkloom.datasets.formats.embedded import EmbeddedPictures
from darkloom.datasets.formats.layout import (
    LABEL_FOLDERS,
    PICTURE_FOLDERS,
    ROLE_FOLDERS,
    innermost_split,
    split_named,
)
from darkloom.datasets.formats.mask_files import find_masks, is_drawing
from darkloom.datasets.formats.next_door import (
    children,
    files_next_door,
    is_for_masks,
    lists_above,
    masks_next_door,
    pictures_next_door,
)
from darkloom.datasets.formats.references import (
    UPLOAD_PREFIX,
    Parts,
    path_in_link,
    path_parts,
    plain_stem,
    shared_length,
)
from darkloom.datasets.formats.signs import SUFFIXES, format_of
from darkloom.datasets.passed_over import why_unused
from darkloom.datasets.records import Split
from darkloom.errors import FileError
from darkloom.grouping import grouped
from darkloom.progress import OnProgress, reported
from darkloom.vision.finding import PHONE_SUFFIXES, LeftOut, find_files, is_picture
from darkloom.vision.generated import YOLO_RUN

APART = 2


_BESIDE = (".txt", ".xml", ".json")
"""A picture with such a file of its own is no mask."""


class Source:
    """A folder, or one `chosen` file that lists some of the pictures around it."""

    def __init__(
        self,
        path: Path,
        on_progress: OnProgress,
        encoding: str | None = None,
        embedded: EmbeddedPictures | None = None,
        known_classes: Collection[str] = (),
    ) -> None:
        if not path.exists():
            raise FileError(path, "does not exist.")
        if path.is_file() and (problem := why_unused(path)):
            raise FileError(path, problem)
        self.path, self.embedded = path, embedded
        self.known_classes = known_classes
        """Those of the project, which tell a class's folder from one that wraps the dataset."""
        self.encoding = encoding
        """Of label files that do not declare their own, if the user named one."""
        self.chosen = None if path.is_dir() else path.parent.resolve() / path.name
        self.folder = self.chosen.parent if self.chosen else path.resolve()
        if self.chosen and folded(self.folder.name) in {*LABEL_FOLDERS, "data", "cfg"}:
            self.folder = self.folder.parent
        self.left_out = LeftOut()
        self.files = find_files(self.folder, on_progress, self.left_out)
        if runs := find_drawn_copies(self.folder, self.files):
            self.left_out.generated |= dict.fromkeys(runs, YOLO_RUN)
            self.files = [file for file in self.files if runs.isdisjoint(file.parents)]
        self.pictures = [file for file in self.files if is_picture(file) and not is_drawing(file)]
        self.files += files_next_door(self.folder)
        self.masks = self._set_masks_apart(on_progress)
        self.is_labels_only = False
        self._unpacked = unpacked_around(self.folder)
        self._places: dict[Path, Parts] = {}
        self._homes: dict[Parts, dict[Parts, list[Path]]] = {}
        self._splits: dict[Path, Split | None] = {}
        self.on_progress = on_progress
        self._by_suffix = grouped((file.suffix.lower(), file) for file in self.files)

    def _set_masks_apart(self, on_progress: OnProgress) -> list[Path]:
        is_part = is_for_masks(self.folder)
        outside = masks_next_door(self.folder)
        theirs = pictures_next_door(self.folder, on_progress) if is_part and self.pictures else []
        found = find_masks(self.pictures + outside, theirs)
        labelled = {
            it.with_suffix("") for it in self.files if found and it.suffix.lower() in _BESIDE
        }
        masks = dict.fromkeys(it for it in found if it.with_suffix("") not in labelled)
        self.pictures = [picture for picture in self.pictures if picture not in masks]
        if is_part or outside:
            self.files = list(dict.fromkeys(self.files + lists_above(list(masks))))
        return list(masks)

    def as_labels_for(self, pictures: list[Path]) -> "Source":
        """The same label files, to be matched with pictures that lie elsewhere."""
        other = Source(self.path, self.on_progress, self.encoding, self.embedded)
        other.pictures, other.is_labels_only = pictures, True
        return other

    def may_use(self, path: Path) -> bool:
        """What came in a zip knows nothing of this machine's files, so it may name only its own."""
        return self._unpacked is None or path.is_relative_to(self._unpacked)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [file for suffix in suffixes for file in self._by_suffix.get(suffix, ())]

    def to_read(self, *suffixes: str) -> list[Path]:
        """As above, but if a file was chosen, no other."""
        return [file for file in self.with_suffix(*suffixes) if self.chosen in (None, file)]

    def files_of(self, format: str | None) -> list[Path]:
        """The label files that look like this format's. If a file was chosen, no other."""
        return self._by_format.get(format, [])

    def pictures_beside(self, label: Path) -> list[Path]:
        """Those of the same name, in the label's folder or in its twin under `images`."""
        stem = folded(label.stem)
        found = self._by_place.get((*self.place(label.parent), stem), [])
        if len(found) > 1:
            found = [picture for picture in found if folded(picture.stem) == stem] or found
            found = [picture for picture in found if picture.parent == label.parent] or found
            found = [picture for picture in found if picture.stem == label.stem] or found
        return found

    def pictures_for(self, label: Path) -> list[Path]:
        """As above, or if the labels are kept wholly apart, the one picture of that name."""
        if beside := self.pictures_beside(label):
            return beside
        if originals := self._uploaded_as(label.stem):
            return originals if len(originals) == 1 else []
        if self.place(label.parent) in self._picture_places:
            return []
        # As frames/day/1.jpg and yolo/day/1.txt.
        mirrored = self.pictures_called(f"{self.place(label.parent)[-1]}/{label.stem}")
        found = self._not_across_splits(mirrored or self.pictures_called(label.stem), label)
        found = self._narrow(found, self.split_of(label))
        return found if len(found) == 1 else []

    def pictures_described_by(self, label: Path, stated: str) -> list[Path]:
        """The file's own name comes first, as the `stated` one goes stale on renaming."""
        found = self.pictures_for(label)
        if len(found) == 1:
            return found
        named = self.pictures_at(stated, label, self.split_of(label))
        if found:
            return [picture for picture in found if picture in named] or found
        return [p for p in named if p.stem == label.stem or not label.with_stem(p.stem).exists()]

    def distance(self, label: Path) -> int:
        """From its picture: in one folder, in twin folders, apart, or not even of its name."""
        if beside := self.pictures_beside(label):
            return int(beside[0].parent != label.parent)
        return APART if self.pictures_for(label) else APART + 1

    def pictures_at(self, reference: str, named_in: Path, split: Split | None) -> list[Path]:
        """What a path in a label file may mean, though it was written on another machine."""
        exact = self._exactly(reference, named_in)
        if exact and exact.is_relative_to(self.folder):
            return [exact]
        found = self._ending_like(reference, named_in, split)
        # The lists in a copy of a dataset still name the original's pictures.
        is_copy = exact and len(found) == 1 and _are_alike(exact, found[0])
        return [exact] if exact and not is_copy else found

    def _exactly(self, reference: str, named_in: Path) -> Path | None:
        if re.match(r"[\\/]{2}", reference):
            return None  # Looking it up would contact whichever machine it names.
        for base in (named_in.parent, self.folder):
            exact = Path(os.path.normpath(base / reference.replace("\\", "/")))
            is_wanted = is_picture(exact) and self.may_use(exact)
            if is_wanted and os.path.isfile(exact):  # noqa: PTH113 - never raises
                return exact
        return None

    def _ending_like(self, reference: str, named_in: Path, split: Split | None) -> list[Path]:
        ending = path_parts(reference)
        if beside := self._by_place.get((*self.place(named_in.parent), *ending)):
            return beside
        endings = (ending[start:] for start in range(max(0, len(ending) - 4), len(ending)))
        longest = next(filter(self._by_ending.__contains__, endings), ())
        if len(found := self._by_ending.get(longest, [])) > 1:
            found = self._by_home(longest).get(self.place(named_in.parent), found)
        if named := innermost_split(ending[-3:-1]):  # val/1.jpg is never train/1.jpg.
            found = [picture for picture in found if self.split_of(picture) in (named, None)]
        elif split == self.split_of(named_in):
            found = self._not_across_splits(found, named_in)
        if len(ending) > 1 and ending[-2] in self._folder_names:  # Nor is day/1.jpg night/1.jpg.
            found = [p for p in found if ending[-2] in self.place(p.parent)]
        return self._narrow(found, split)

    def _by_home(self, ending: Parts) -> dict[Parts, list[Path]]:
        """Namesakes by each place around them, as datasets side by side each have a 1.jpg."""
        if ending not in self._homes:
            index = self._homes[ending] = defaultdict(list)
            for picture in self._by_ending[ending]:
                place = self.place(picture.parent)
                for length in range(len(place)):
                    index[place[: length + 1]].append(picture)
        return self._homes[ending]

    def pictures_like(self, reference: str, named_in: Path, split: Split | None) -> list[Path]:
        """As above, or else by a link, by an upload's name, or by the name without its suffix."""
        if found := self.pictures_at(reference, named_in, split):
            return found
        path = path_in_link(reference)
        name = re.split(r"[\\/]", path)[-1]
        found = self.pictures_at(path, named_in, split) or self._uploaded_as(name)
        if not found and not is_picture(Path(name)):
            found = self.pictures_called(name)
        return self._narrow(found, split)

    def _uploaded_as(self, name: str) -> list[Path]:
        """The original of an upload. Another upload of the same name is another picture."""
        is_upload = UPLOAD_PREFIX.match(folded(name))
        return self._by_plain_stem.get(plain_stem(name), []) if is_upload else []

    def pictures_called(self, stem: str) -> list[Path]:
        return self._by_stem.get(folded(stem), [])

    def pictures_under(self, path: Path) -> list[Path]:
        def start(picture: Path) -> Parts:
            return picture.parts[: len(path.parts)]

        first = bisect_left(self._in_order, path.parts, key=start)
        return self._in_order[first : bisect_right(self._in_order, path.parts, key=start)]

    def split_of(self, file: Path) -> Split | None:
        """The split that the folders around a file name, if any."""
        if (folder := file.parent) not in self._splits:
            shared = shared_length(folder.parts, self.folder.parts)
            self._splits[folder] = innermost_split(folder.parts[shared:]) or self.own_split
        return self._splits[folder]

    @cached_property
    def own_split(self) -> Split | None:
        """A folder called `test` is a split only if another split lies next to it."""
        folder = self.folder.parent if folded(self.folder.name) in PICTURE_FOLDERS else self.folder
        own = split_named(folder.name)
        others = {split_named(p.name) for p in children(folder.parent)} if own else set()
        return own if others - {own, None} else None

    def _not_across_splits(self, found: list[Path], label: Path) -> list[Path]:
        """A label file in `val` is not about a picture in `train`, unless that lies below it."""
        home, split = self.place(label.parent), self.split_of(label)
        if self.is_labels_only or not split:  # CVAT calls whatever it exports train.
            return found
        return [
            p
            for p in found
            if self.split_of(p) in (split, None) or self.place(p.parent)[: len(home)] == home
        ]

    def _narrow(self, found: list[Path], split: Split | None) -> list[Path]:
        if len(found) > 1 and split:
            found = [picture for picture in found if self.split_of(picture) == split] or found
        # Few editors open a phone's own format, so its converted copy is the one that was labelled.
        return [it for it in found if it.suffix.lower() not in PHONE_SUFFIXES] or found

    def place(self, folder: Path) -> Parts:
        """Equal for `x/images/val`, `x/labels/val` and `x/val`."""
        if folder not in self._places:
            parts = map(folded, folder.parts)
            self._places[folder] = tuple(part for part in parts if part not in ROLE_FOLDERS)
        return self._places[folder]

    @cached_property
    def _by_format(self) -> dict[str | None, list[Path]]:
        files = reported(self.to_read(*SUFFIXES), "Looking for labels", self.on_progress, every=256)
        found = grouped((format_of(file), file) for file in files)
        return found | {"masks": [] if self.chosen else self.masks}

    @cached_property
    def _by_plain_stem(self) -> dict[str, list[Path]]:
        originals = (it for it in self.pictures if not UPLOAD_PREFIX.match(folded(it.name)))
        return grouped((plain_stem(picture.name), picture) for picture in originals)

    @cached_property
    def _in_order(self) -> list[Path]:
        return sorted(self.pictures, key=lambda picture: picture.parts)

    @cached_property
    def _picture_places(self) -> set[Parts]:
        return {key[:-1] for key in self._by_place}

    @cached_property
    def _folder_names(self) -> set[str]:
        """Of those that hold pictures, unless they only say which split."""
        return {place[-1] for place in self._picture_places if not split_named(place[-1])}

    @cached_property
    def _by_place(self) -> dict[Parts, list[Path]]:
        index = defaultdict(list)
        for picture in self.pictures:
            for name in (picture.stem, picture.name):
                index[*self.place(picture.parent), folded(name)].append(picture)
        return dict(index)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for picture in self.pictures:
            for stem in (picture.stem, f"{self.place(picture.parent)[-1]}/{picture.stem}"):
                index[folded(stem)].append(picture)
        return dict(index)

    @cached_property
    def _by_ending(self) -> dict[Parts, list[Path]]:
        index = defaultdict(list)
        for picture in self.pictures:
            ending = tuple(map(folded, picture.parts[-4:]))
            for start in range(len(ending)):
                index[ending[start:]].append(picture)
        return dict(index)


def _are_alike(first: Path, second: Path) -> bool:
    try:
        return first.stat().st_size == second.stat().st_size
    except OSError:
        return False
