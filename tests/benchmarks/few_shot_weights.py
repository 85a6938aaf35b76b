"""Fits the weights in darkloom/assist/scoring.py, on the suite's validation splits.

python tests/benchmarks/few_shot_weights.py [CACHE]

Each picture is searched after learning from one of its own objects, or from some other pictures.
"""

import sys
from pathlib import Path

import numpy as np
from assisting import SETS, assistant, pictures_of

from darkloom.assist import scoring
from darkloom.assist.few_shot import FewShotDetector, example
from darkloom.assist.sam import QUICK_SIDE
from darkloom.datasets.records import Split
from darkloom.vision.boxes import as_corners
from darkloom.vision.pictures import PictureKey

PICTURES, OTHERS = 40, (0, 4, 12, 25, 12, 25)


def outcomes(helper, name):
    pictures = [it for it in pictures_of(name, Split.VAL)[1][:PICTURES] if it.annotations]
    keys = [PictureKey(it.path, (it.width, it.height), 0, ()) for it in pictures]

    def lesson(n, most=None):
        labels, (width, height) = pictures[n].annotations[:most], keys[n].size
        boxes = [it.box.scaled(1 / width, 1 / height) for it in labels]
        return example(helper.patches(keys[n]), boxes, [it.class_index for it in labels], not most)

    lessons = [lesson(n) for n in range(len(pictures))]
    for n, key in enumerate(keys):
        others = (lessons[n + 1 :] + lessons[:n])[: OTHERS[n % len(OTHERS)]]
        detector = FewShotDetector(helper.sam(), others or [lesson(n, 1)])
        tried = detector.candidates(
            helper.patches(key), helper.encoding(key, key.whole, QUICK_SIDE)
        )
        boxes, labels = (
            as_corners([it.box for it in x]) for x in (tried.segments, pictures[n].annotations)
        )
        yield tried.evidence, scoring.rightness(boxes, labels)


if __name__ == "__main__":
    helper = assistant(Path(sys.argv[1]) if sys.argv[1:] else None)
    rows = [row for name in SETS for row in outcomes(helper, name)]
    evidence, right = map(np.concatenate, zip(*rows, strict=True))
    weights = scoring.fitted(evidence, right, 0 * scoring.USUAL, np.ones(len(scoring.USUAL)))
    print(dict(zip(scoring.WEIGHTS, weights.round(2).tolist(), strict=True)))
