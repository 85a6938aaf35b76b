"""Telling masks from pictures. Its name or folder must say so, and its pixels must agree."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.layout import PICTURE_FOLDERS, mask_folder_prefix
from darkloom.datasets.formats.mask_pixels import MaskKind, NotAMask, read_mask
from darkloom.datasets.formats.references import Parts
from darkloom.errors import FileError
from darkloom.grouping import grouped

FILES_TO_PROBE = 3

_VOC_MASKS = re.compile(r"segmentation(class|object)(aug|png|raw)?")
# With the drawings that LabelMe adds to such a dataset.
_VOC_FOLDERS = re.compile(r"segmentation(class|object)\w*|annotationsvisualization")
_ENDING = re.compile(r"[-_.](mask|gt|seg|segmentation)$", re.IGNORECASE)
_PICTURE_WORD = re.compile(rf"(^|[-_ ])({'|'.join(PICTURE_FOLDERS)}|img_dir)$")


def is_drawing(file: Path) -> bool:
    """A mask laid over its picture, to look at."""
    name = folded(file.parent.name)
    return bool(_VOC_FOLDERS.fullmatch(name) and not _VOC_MASKS.fullmatch(name))


def is_in_voc(mask: Path) -> bool:
    return bool(_VOC_FOLDERS.fullmatch(folded(mask.parent.name)))


def numbers_objects(mask: Path) -> bool:
    return folded(mask.parent.name).startswith("segmentationobject")


def may_be_mask(file: Path, below: Path | None = None) -> bool:
    """By its path alone, or by as much of that as lies `below` a folder."""
    folder = file.parent.relative_to(below) if below else file.parent
    return _home_of_masks(folder) is not None or bool(_ENDING.search(file.stem))


def plain_stem(mask: Path) -> str:
    return _ENDING.sub("", mask.stem)


def find_masks(files: Sequence[Path], next_door: Iterable[Path] = ()) -> list[Path]:
    """Among picture files. Their own pictures are among them too, or `next_door`."""
    suspects = [file for file in files if may_be_mask(file) and not is_drawing(file)]
    if not suspects:
        return []
    twins, masks = PictureTwins([*files, *next_door]), set[Path]()
    for folder, group in grouped((file.parent, file) for file in suspects).items():
        paired, home = list(filter(twins.of, group)), _home_of_masks(folder)
        if is_in_voc(group[0]):
            masks.update(group)
        elif paired and _look_like_masks(paired, list(MaskKind)):
            # A folder such as `face_mask` may hold the pictures as well.
            own = {picture for mask in paired for picture in twins.of(mask)}
            is_shared = home is None or not own.isdisjoint(group)
            masks.update(paired if is_shared else group)
        elif not paired and folded(folder.name) in ("mask", "masks"):
            is_placed = len(group) == len(files) or home in twins.homes
            if is_placed and _look_like_masks(group, [MaskKind.GREY, MaskKind.PALETTE]):
                masks.update(group)
    return [file for file in suspects if file in masks]


class PictureTwins:
    def __init__(self, pictures: Iterable[Path]) -> None:
        self._by_name = grouped(((_home(it.parent), folded(it.stem)), it) for it in pictures)
        self.homes = {home for home, _ in self._by_name}

    def of(self, mask: Path) -> list[Path]:
        """As `images/val/a.jpg` for `masks/val/a.png`, and `a.jpg` for `a_mask.png`."""
        home, plain = _home_of_masks(mask.parent), folded(plain_stem(mask))
        keys = [] if home is None else [(home, folded(mask.stem)), (home, plain)]
        if plain != folded(mask.stem):
            keys.append((_home(mask.parent), plain))
        return next(filter(None, map(self._by_name.get, keys)), [])


@lru_cache(maxsize=1024)
def _home(folder: Path) -> Parts:
    """Equal for `x/images/val`, `x/val_images` and `x/val`."""
    return tuple(filter(None, (_PICTURE_WORD.sub("", folded(part)) for part in folder.parts)))


@lru_cache(maxsize=1024)
def _home_of_masks(folder: Path) -> Parts | None:
    """That of the pictures which the masks in this folder would be for."""
    if _VOC_FOLDERS.fullmatch(folded(folder.name)):
        return _home(folder.parent)
    if (prefix := mask_folder_prefix(folder.name)) is not None:
        return _home(folder.parent / prefix)
    if folded(folder.name) in PICTURE_FOLDERS:
        return None
    prefix = mask_folder_prefix(folder.parent.name)
    return None if prefix is None else _home(folder.parent.parent / prefix / folder.name)


def _look_like_masks(files: list[Path], kinds: list[MaskKind]) -> bool:
    votes = 0
    for file in files[:: max(1, len(files) // FILES_TO_PROBE)][:FILES_TO_PROBE]:
        try:
            votes += 1 if read_mask(file).kind in kinds else -1
        except NotAMask:
            votes -= 1
        except FileError:  # It tells nothing, and is reported either way.
            continue
    return votes > 0
