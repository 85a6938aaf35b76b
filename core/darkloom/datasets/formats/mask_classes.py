"""Which class a mask's value stands for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from darkloom.datasets.formats.class_lists import find_class_lists, read_any_names
from darkloom.datasets.formats.collector import NAMELESS_CLASS, Collector
from darkloom.datasets.formats.mask_files import is_in_voc
from darkloom.datasets.formats.mask_pixels import Mask, MaskKind, read_mask, values_in
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.parsing import MAX_DATA_FILE_MB, numbered_lines
from darkloom.errors import FileError

LABEL_MAP = "labelmap.txt"
VOID = 255

_BACKGROUND = re.compile(r"_*(background|bg|unlabell?ed)_*", re.IGNORECASE)
_LABEL_LINE = re.compile(r"([^:]+):\s*(?:(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3}))?\s*(:.*)?")
_PASCAL_YEAR = re.compile(r"VOC20(0[7-9]|1[0-2])")
_PASCAL_CLASSES = (
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)


def _voc_colour(index: int) -> int:
    """The index's bits are dealt out to red, green and blue, from their highest bits down."""
    return sum((index >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


VOC_COLOURS = tuple(map(_voc_colour, range(256)))


class MaskClasses:
    """Index 0 is the background, so `names[0]` is that of index 1."""

    def __init__(self, collector: Collector, masks: Sequence[Path]) -> None:
        self._collector, self._masks, source = collector, masks, collector.source
        self._indices: dict[int, int] = {}
        """By colour."""
        maps = [it for it in source.with_suffix(".txt") if it.name.lower() == LABEL_MAP]
        self.names = self._read_label_map(maps[0]) if maps else []
        self._unanchored: Path | None = None
        if lists := find_class_lists(source):
            self._read_class_list(lists[0])
        if not self.names and masks and _PASCAL_YEAR.fullmatch(masks[0].parent.parent.name):
            self.names = _PASCAL_CLASSES.split()
        self._highest = 0

    def _read_label_map(self, file: Path) -> list[str]:
        """CVAT's, with lines such as `cat:128,0,0::`."""
        names: list[str] = []
        has_background = False
        for number, line in numbered_lines(file, MAX_DATA_FILE_MB, self._collector.source.encoding):
            if line.startswith("#"):
                continue
            if not (match := _LABEL_LINE.fullmatch(line) or _LABEL_LINE.fullmatch(f"{line}:")):
                raise FileError(file, f'"{line[:60]}" is not like "cat:128,0,0::".', number)
            is_background = not has_background and bool(_BACKGROUND.fullmatch(match[1].strip()))
            has_background |= is_background
            names += [] if is_background else [match[1].strip()]
            if match[2]:
                red, green, blue = map(int, match.group(2, 3, 4))
                index = 0 if is_background else len(names)
                if self._indices.setdefault(red << 16 | green << 8 | blue, index) != index:
                    raise FileError(file, "gives two classes the same colour.", number)
        return names

    def _read_class_list(self, file: Path) -> None:
        """Beside a label map, it only spells the names that a map cannot hold."""
        listed = read_any_names(file, self._collector.source.encoding)
        if self.names:
            is_same = list(map(in_label_map, listed)) == self.names
            self.names = listed if is_same else self.names
            return
        listed = [name for name in listed if name != "__ignore__"]
        has_background = bool(listed and _BACKGROUND.fullmatch(listed[0]))
        self.names, self._unanchored = listed[has_background:], None if has_background else file

    def names_in(self, mask: Mask, file: Path) -> dict[int, str]:
        """By value. The background and the void have none."""
        values = values_in(mask.values)
        colours = {value: mask.colour_of(value) for value in values}
        is_listed = {*colours.values()} - {VOC_COLOURS[VOID]} <= self._indices.keys()
        names = {}
        for value, colour in colours.items():
            if colour in self._indices and (is_listed or mask.kind == MaskKind.COLOUR):
                names[value] = self._name(self._indices[colour])
            elif mask.kind == MaskKind.PALETTE:
                names[value] = self._name(0 if value == VOID else value)
            elif mask.kind == MaskKind.GREY:
                names[value] = self._name_of_level(value, file)
            else:
                names[value] = self._name_of_colour(value, file)
        return {value: name for value, name in names.items() if name}

    def _name(self, index: int) -> str:
        if index <= 0:
            return ""
        self._highest = max(self._highest, index)
        return self.names[index - 1] if index <= len(self.names) else f"class {index}"

    def _name_of_level(self, level: int, file: Path) -> str:
        if level != VOID:
            return self._name(level)
        if self._levels <= {0, VOID}:
            return self._name(1) if len(self.names) == 1 else NAMELESS_CLASS
        change = "has the grey level 255 among other levels. Taken for void, not for a class."
        self._collector.tally(Place(file), change, labels=0)
        return ""

    def _name_of_colour(self, colour: int, file: Path) -> str:
        if not colour:
            return ""
        used = self._survey[MaskKind.COLOUR] - self._indices.keys()
        is_voc = used <= set(VOC_COLOURS)
        if _are_grey(used) and not (is_voc and is_in_voc(file)):
            return self._name_of_level(colour & 255, file)
        if is_voc and (not self._indices or colour == VOC_COLOURS[VOID]):
            return self._name(VOC_COLOURS.index(colour) % VOID)
        return f"#{colour:06x}"

    @cached_property
    def _survey(self) -> dict[MaskKind, set[int]]:
        """The values of all the masks, for one that cannot tell by itself what it means."""
        found = defaultdict(set)
        for file in self._collector.each("Reading labels", self._masks):
            with suppress(FileError):
                if not (mask := read_mask(file, is_in_voc(file))).is_blurred:
                    found[mask.kind].update(values_in(mask.values))
        return found

    @cached_property
    def _levels(self) -> set[int]:
        colours = self._survey[MaskKind.COLOUR]
        return self._survey[MaskKind.GREY] | {it & 255 for it in colours if _are_grey(colours)}

    def note_doubts(self) -> None:
        collector = self._collector
        if self._unanchored and 0 < self._highest < len(self.names):
            problem = (
                'does not start with "background", so its first name is taken for the value 1.'
            )
            collector.note(Place(self._unanchored), problem)
        if self._highest > len(self.names):
            problem = "has masks with values that no class list names, so those are numbered."
            collector.note(Place(collector.source.folder), problem)


def in_label_map(name: str) -> str:
    """A colon would end the name, and a hash at the start would make the line a comment."""
    return re.sub(r":|^#", "_", name)


def _are_grey(colours: set[int]) -> bool:
    return all(colour == (colour & 255) * 0x010101 for colour in colours)
