"""What the names of a dataset's folders and files say about what they hold."""

import re
from collections.abc import Iterable

from darkloom.datasets.records import Split

PICTURE_FOLDERS = frozenset({"images", "image", "img", "imgs", "jpegimages"})
_FORMAT_FOLDERS = {"xml", "xmls", "labeltxt", "json", "jsons"}
LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "ann", *_FORMAT_FOLDERS})
ROLE_FOLDERS = PICTURE_FOLDERS | LABEL_FOLDERS

_MASK_FOLDER = re.compile(
    r"(?:(.*)[-_ ])??(masks?|gt|ground[-_ ]?truths?|labels?|annotations?|ann_dir|seg|"
    r"segmentations?|trimaps?)"
)
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), Split.VAL),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}
_FILLERS = ROLE_FOLDERS | {"data", "set", "obj", "list", "coco", "instances", "bbox"}


def split_named(name: str) -> Split | None:
    """For val, val2017 or obj_train_data, but not for "test rig" or "test 3"."""
    words = _words(name)
    return _SPLIT_WORDS.get(words[0]) if len(words) == 1 else None


def split_ending(name: str) -> Split | None:
    """For the name of a label file, such as birds_val, which may start with anything."""
    splits = [_SPLIT_WORDS.get(word) for word in _words(name)]
    return splits[-1] if splits and not any(splits[:-1]) else None


def mask_folder_prefix(name: str) -> str | None:
    """It is "train" for train_masks, "" for masks, and None for any other kind of name."""
    match = _MASK_FOLDER.fullmatch(name.casefold())
    return (match[1] or "") if match else None


def innermost_split(folders: Iterable[str]) -> Split | None:
    return next(filter(None, map(split_named, reversed(list(folders)))), None)


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
    return [w for w in words if w not in _FILLERS and not re.fullmatch(r"(19|20)\d\d", w)]
