"""`darkloom evaluate` on real pictures, against COCO's own file as another tool scores it."""

import json
from collections import Counter

import pytest
from faster_coco_eval import COCO, COCOeval_faster
from faster_coco_eval.core import mask

from darkloom import Detector
from darkloom.evaluation.average_precision import SCORING_THRESHOLD
from darkloom.runs.threshold import choose_threshold
from darkloom.vision.boxes import Box
from support.commands import darkloom
from support.labels import project_of
from support.scoring import borrowed_run


def test_scores_equal_faster_coco_evals_on_coco_val50(real_data, tmp_path):
    source = real_data / "datasets/coco-val50"
    truth = json.loads((source / "annotations/instances_val2017.json").read_text())
    categories = sorted(truth["categories"], key=lambda category: category["id"])
    cfg = real_data / "models/yolo-fastest-1.1/yolo-fastest-1.1.cfg"
    with project_of(tmp_path / "project", source) as project:
        run = borrowed_run(project, cfg, [category["name"] for category in categories])
    choose_threshold(run, 0.4)
    result = darkloom("evaluate", project.folder, "--json")
    ours = json.loads(result.stdout)

    detector, results = Detector.load(cfg), []
    for image in truth["images"]:
        for found in detector.detect(source / "val2017" / image["file_name"], SCORING_THRESHOLD):
            box, category = Box(*found.xyxy), categories[found.class_id]["id"]
            entry = {"image_id": image["id"], "category_id": category, "score": found.score}
            results.append(entry | {"bbox": [box.left, box.top, box.width, box.height]})
    coco = COCO(truth)
    for crowd in (it for it in coco.anns.values() if it["iscrowd"]):
        # A label's box is its mask's bounds, which COCO's own `bbox` misses by a pixel.
        crowd["bbox"] = mask.toBbox(coco.annToRLE(crowd)).tolist()
    theirs = COCOeval_faster(coco, coco.loadRes(results), "bbox")
    theirs.run()

    assert ours["images"] == 50 and ours["map50"] > 0.2
    assert (ours["map50_95"], ours["map50"]) == pytest.approx(theirs.stats[:2], abs=1e-9)
    assert ours["threshold"] == 0.4 and "Too few to trust" in result.stderr
    kinds = Counter(mistake["kind"] for mistake in ours["mistakes"])
    both = kinds["wrong_class"] + kinds["loose_box"]
    assert both and ours["missed"] == kinds["missed"] + both
    assert ours["false_alarms"] == kinds["false_alarm"] + both
    right = (cell["count"] for cell in ours["confusion"] if cell["labelled"] == cell["detected"])
    assert sum(right) == ours["found"]
