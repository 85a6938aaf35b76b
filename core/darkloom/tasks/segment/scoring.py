"""Scoring masks as boxes are scored, but by their own overlap."""

from collections.abc import Sequence

from darkloom.datasets.records import Picture
from darkloom.evaluation.matching import must_be_found
from darkloom.tasks.detect.scoring import ShapeScorer
from darkloom.tasks.segment.scores import MaskScores
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import agreeing, counted


class MaskScorer(ShapeScorer):
    shape_kind, scores_type = ShapeKind.POLYGON, MaskScores
    shape_noun = "outline"

    def label_notes(self, pictures: Sequence[Picture]) -> list[str]:
        labels = [it for picture in pictures for it in picture.annotations if must_be_found(it)]
        plain = sum(it.outline is None for it in labels)
        share = f"{plain:,} of the {counted(len(labels), 'label')}"
        fate = agreeing(plain, "has no outline, and is", "have no outline, and are")
        return [f"{share} {fate} scored by box."] if plain else []
