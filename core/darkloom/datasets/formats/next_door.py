"""The rest of a dataset, when only a part of it was opened."""

from pathlib import Path

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.layout import (
    LABEL_FOLDERS,
    PICTURE_FOLDERS,
    ROLE_FOLDERS,
    mask_folder_prefix,
    split_named,
)
from darkloom.datasets.formats.mask_files import is_in_voc
from darkloom.progress import OnProgress
from darkloom.vision.finding import find_files, find_pictures, is_picture
from darkloom.vision.generated import names_in


def pictures_next_door(folder: Path, on_progress: OnProgress) -> list[Path]:
    """Those that a folder such as `annotations` may be about."""
    around = children(folder.parent) if _is_for_labels(folder) else []
    likely = (f for f in around if folded(f.name) in PICTURE_FOLDERS or split_named(f.name))
    return [p for path in likely if path.is_dir() for p in find_pictures(path, on_progress)]


def _is_for_labels(folder: Path) -> bool:
    return folded(folder.name) in LABEL_FOLDERS or is_for_masks(folder)


def is_for_masks(folder: Path) -> bool:
    return mask_folder_prefix(folder.name) == "" or is_in_voc(folder / "mask")


def masks_next_door(folder: Path) -> list[Path]:
    """What may be the masks for `images` or `images/train`."""
    pictures = next((f for f in (folder, folder.parent) if folded(f.name) in PICTURE_FOLDERS), None)
    if not pictures:
        return []
    twins = (
        it / folder.relative_to(pictures) for it in children(pictures.parent) if is_for_masks(it)
    )
    return [file for twin in twins if twin.is_dir() for file in find_pictures(twin)]


def lists_above(masks: list[Path]) -> list[Path]:
    """The names of classes lie beside the folder of masks, and VOC's splits too."""
    parents = dict.fromkeys(mask.parent for mask in masks)
    homes = dict.fromkeys((it if is_for_masks(it) else it.parent).parent for it in parents)
    beside = [it for home in homes for it in children(home) if it.suffix.lower() == ".txt"]
    return beside + [it for home in homes for it in _image_sets_next_door(home / "images")]


def files_next_door(folder: Path) -> list[Path]:
    return _labels_next_door(folder) + _yaml_above(folder) + _image_sets_next_door(folder)


def _labels_next_door(folder: Path) -> list[Path]:
    """People often open `images` or `images/train`, whose labels lie outside it."""
    pictures = next((f for f in (folder, folder.parent) if folded(f.name) in PICTURE_FOLDERS), None)
    around = children(pictures.parent) if pictures else []
    twins = [p for p in around if folded(p.name) in LABEL_FOLDERS and p.is_dir()]
    if not twins:
        return []
    found = [path for path in around if path.is_file() and not path.name.startswith(".")]
    # Any other subfolder of theirs is about other pictures.
    own = [folder] if folder != pictures else children(folder)
    mirrored = {folded(path.name) for path in own}
    for path in (path for twin in twins for path in children(twin) if path.name[0] != "."):
        if not path.is_dir():
            found.append(path)
        elif folded(path.name) in mirrored or (folder == pictures and split_named(path.name)):
            found += find_files(path)
    return [file for file in found if not is_picture(file)]


def _image_sets_next_door(folder: Path) -> list[Path]:
    """Pascal VOC's splits, for `JPEGImages` or `Annotations`."""
    around = children(folder.parent) if folded(folder.name) in ROLE_FOLDERS else []
    return [file for p in around if folded(p.name) == "imagesets" for file in find_files(p)]


def _yaml_above(folder: Path) -> list[Path]:
    """The class names for `train` or `train/images` lie beside `train`."""
    split = folder.parent if folded(folder.name) in ROLE_FOLDERS else folder
    around = children(split.parent) if split_named(split.name) else []
    return [path for path in around if folded(path.name) in ("data.yaml", "dataset.yaml")]


def children(folder: Path) -> list[Path]:
    return sorted(folder / name for name in names_in(folder))
