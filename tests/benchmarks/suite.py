"""The datasets that accuracy is measured on, laid out so that any version imports them alike."""

import json
import random
import shutil
from typing import NamedTuple

from commands import DATA

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Split


class Source(NamedTuple):
    folder: str
    format: str


SUITE = {
    "aquarium": Source("suite/aquarium", "yolo"),
    "bccd": Source("datasets/bccd", "voc"),
    "cards": Source("suite/cards", "yolo"),
    "deeppcb": Source("suite/deeppcb", "yolo"),
    "neu-det": Source("suite/neu-det", "yolo"),
    "raccoon": Source("datasets/raccoon", "csv"),
    "vhr10": Source("suite/vhr10", "coco"),
}


def splits_of(name, labelled=None, seed=0, split=Split.TEST):
    """The classes, and the pictures of each split. Those of `split` are the ones to score.

    With `labelled`, training has nothing but that many, and finds its val pictures among them.
    """
    dataset = read_dataset((DATA / SUITE[name].folder).resolve(), SUITE[name].format).dataset
    splits = {it: sorted(dataset.labelled(it), key=lambda picture: picture.file) for it in Split}
    if not splits[Split.VAL]:  # An eighth of the makers' train, as in the other sets.
        splits[Split.VAL] = splits[Split.TRAIN][::8]
        del splits[Split.TRAIN][::8]
    scored = splits[split]
    if labelled:
        splits = {Split.TRAIN: random.Random(seed).sample(splits[Split.TRAIN], labelled)}
    elif split == Split.VAL:
        return dataset.classes, {it: splits[it] for it in (Split.TRAIN, Split.VAL)}
    return dataset.classes, splits | {Split.TEST: scored}


def write_yolo(folder, classes, splits):
    for split, pictures in splits.items():
        images, labels = folder / "images" / split, folder / "labels" / split
        images.mkdir(parents=True)
        labels.mkdir(parents=True)
        for picture in pictures:
            shutil.copyfile(picture.path, images / picture.path.name)
            rows = (_row(label, picture) for label in picture.annotations)
            (labels / f"{picture.path.stem}.txt").write_text("".join(rows))
    places = "".join(f"{split}: images/{split}\n" for split in splits)
    (folder / "data.yaml").write_text(f"{places}names: {json.dumps(classes)}\n")


def _row(label, picture):
    left, top, right, bottom = label.box.scaled(1 / picture.width, 1 / picture.height)
    numbers = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    return f"{label.class_index} {' '.join(f'{it:.7f}' for it in numbers)}\n"
