"""What a run of masks or of rotated boxes suggests, through Pre-label and from Live."""

import cv2
import pytest

from darkloom.datasets.records import Split
from darkloom.project.captures import add_frame_with_suggestions
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.suggestions import allow_on_held_out, prelabelling
from darkloom.project.suggestions.prelabelling import SuggestingModel, prelabel
from darkloom.runs.folder import Run
from darkloom.runs.loading import load_model
from darkloom.vision.shapes import shape_iou
from support.labels import project_of
from support.outliners import bar_in_cell, block_segmenter, block_turner, triangle_in_cell
from support.watching import block_in_cell


@pytest.mark.parametrize(
    ("model", "expected", "words"),
    [(block_segmenter, triangle_in_cell, "outlines"), (block_turner, bar_in_cell, "rotated boxes")],
)
def test_suggestions_keep_the_shapes(tmp_path, monkeypatch, model, expected, words):
    predictor, frame = load_model(model(tmp_path / "m")), block_in_cell(0)
    monkeypatch.setattr(prelabelling, "load_run", lambda *_: predictor)
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in" / "a.png"), frame)
    with project_of(tmp_path / "project", tmp_path / "in") as project:
        project.apply(Compound([AddClass("green"), SetSplit([1], Split.TRAIN)]))
        allow_on_held_out(project, True)
        run = SuggestingModel.load(project, Run(tmp_path / "run-001"), "cpu")
        assert prelabel(project, run, {0: 1}).sentence.startswith(f"Suggested {words} on 1 ")
        found = predictor.predict_shapes(frame)
        saved = add_frame_with_suggestions(project, frame, "camera", 0, found, "run-001")
        for (stored,) in (project.boxes(1), project.boxes(saved.picture_id)):
            assert type(stored.outline) is type(expected(0)) and stored.run == "run-001"
            assert shape_iou(stored.outline, expected(0)) > 0.98 and stored.box.left >= 0
