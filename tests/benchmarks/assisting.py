"""What the benchmarks of assisted labelling share."""

import hashlib
from pathlib import Path

import numpy as np
from commands import DATA

from darkloom.assist.assistant import Assistant
from darkloom.assist.sam import Encoding
from darkloom.datasets.formats import read_dataset

SETS = {"aquarium": "yolo", "cards": "yolo", "vhr10": "coco", "carparts": "coco"}


def pictures_of(name, split):
    """Shuffled, always in the same way, since some sets are sorted by class."""
    dataset = read_dataset((DATA / "suite" / name).resolve(), SETS[name]).dataset
    pictures = sorted(dataset.labelled(split), key=lambda picture: picture.file)
    return dataset.classes, [
        pictures[n] for n in np.random.default_rng(0).permutation(len(pictures))
    ]


def assistant(cache: Path | None):
    """With a folder, the encoders' answers are kept there between runs, by their input."""
    made = Assistant()
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        encode, patches = made.sam().encode, made.dino().patches

        def kept(picture, details, compute):
            file = (
                cache / f"{hashlib.md5(picture.tobytes() + repr(details).encode()).hexdigest()}.npz"
            )
            if not file.is_file():
                np.savez(file, **compute())
            return dict(np.load(file))

        def kept_encoding(picture, view, side):
            return Encoding(
                view, kept(picture, (view, side), lambda: encode(picture, view, side).maps)
            )

        made.sam().encode = kept_encoding
        made.dino().patches = lambda it: kept(it, "patches", lambda: {"grid": patches(it)})["grid"]
    return made
