import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom.darknet_commands.anchors import cluster
from darkloom.errors import DarkloomError
from support.darknet import (
    GREEN,
    LAYERS,
    MODEL,
    RED,
    add_picture,
    label_lines,
    paint,
    read_weights,
    score_of,
    write_cfg,
    write_weights,
)


def test_test_prints_draws_and_saves_labels(darknet):
    cells = [(0, 3, GREEN, 140), (2, 1, RED)]
    add_picture("a.png", cells, labelled=[])
    first, *found = darknet(
        f"detector test {MODEL} a.png -ext_output -save_labels"
    ).out.splitlines()
    assert re.fullmatch(r"a\.png: Predicted in \d+\.\d{6} milli-seconds\.", first)
    assert found == [
        "green: 73%\t(left_x:    0   top_y:   30   width:   20   height:   10)",
        "red: 100%\t(left_x:   40   top_y:   10   width:   20   height:   10)",
    ]
    saved = "1 0.1250 0.8750 0.2500 0.2500\n0 0.6250 0.3750 0.2500 0.2500\n"
    assert Path("a.txt").read_text() == saved
    assert cv2.absdiff(cv2.imread("predictions.jpg"), paint(*cells)).max() > 100


def test_a_list_on_stdin_gives_result_json_despite_a_bad_picture(darknet):
    add_picture('é".png', [(2, 1, RED, 150), (0, 0, GREEN)])
    add_picture("b.png", [])
    Path("obj.names").write_text("a\\b\ndont_show green\n")
    listed = 'é".png\r\nmissing.png\r\n\r\nb.png'.encode("utf-16")
    result = darknet(f"detector test {MODEL} -dont_show -out result.json", stdin=listed)
    assert "missing.png: cannot be read" in result.err and "green" not in result.out
    assert Path("bad.list").read_text() == "missing.png\n"
    place = {"center_x": 0.625, "center_y": 0.375, "width": 0.25, "height": 0.25}
    found = {"class_id": 0, "name": "a\\b", "relative_coordinates": place}
    found["confidence"] = pytest.approx(score_of(150), abs=1e-5)
    assert json.loads(Path("result.json").read_text()) == [
        {"frame_id": 1, "filename": 'é".png', "objects": [found]},
        {"frame_id": 2, "filename": "b.png", "objects": []},
    ]


def test_letter_box_fits_the_picture_and_undoes_that_for_the_boxes(darknet):
    cv2.imwrite("a.png", paint((1, 2, RED), size=(80, 80))[20:60])
    out = darknet(f"detector test {MODEL} a.png -letter_box -ext_output -thresh .9 -dont_show").out
    assert "red: 100%\t(left_x:   20   top_y:   20   width:   20   height:   20)" in out


def test_detect_takes_its_names_from_coco_data_or_from_beside_the_cfg(darknet):
    add_picture("a.png", [(0, 0, RED)])
    assert "\nred: 100%\n" in darknet("detect cells.cfg cells.weights a.png").out
    Path("cfg").mkdir()
    Path("cfg/coco.data").write_text("names = cfg/coco.names")
    Path("cfg/coco.names").write_text("one\ntwo")
    assert "\none: 100%\n" in darknet("detect cells.cfg cells.weights a.png").out


@pytest.fixture
def imperfect():
    """Red, by falling score: a hit, a false alarm, a hit. One of its three objects is missed."""
    add_picture("a.png", [(0, 0, RED, 200), (3, 3, RED, 180)], [(0, 0, RED), (2, 0, RED)])
    add_picture("b.png", [(1, 1, RED, 110), (2, 3, GREEN)])


@pytest.mark.parametrize(
    ("flags", "ap"),
    [("", (1 + 2 / 3) / 3), ("-points 11", (4 + 3 * 2 / 3) / 11), ("-points 3", (1 + 2 / 3) / 3)],
)
def test_map_is_what_a_count_by_hand_gives(darknet, imperfect, flags, ap):
    lines = [line.strip() for line in darknet(f"detector map {MODEL} {flags}").out.splitlines()]
    assert [line for line in lines if line and "threshold" not in line][1:] == [
        "detections_count = 4, unique_truth_count = 4",
        f"class_id = 0, name = red, ap = {ap * 100:.2f}%   \t (TP = 1, FP = 1)",
        "class_id = 1, name = green, ap = 100.00%   \t (TP = 1, FP = 0)",
        "for conf_thresh = 0.25, precision = 0.67, recall = 0.50, F1-score = 0.57",
        "for conf_thresh = 0.25, TP = 2, FP = 1, FN = 2, average IoU = 66.67 %",
        f"mean average precision (mAP@0.50) = {(ap + 1) / 2:f}, or {(ap + 1) * 50:.2f} %",
    ]


def test_a_difficult_object_excuses_a_detection(darknet, imperfect):
    Path("difficult_a.txt").write_text(label_lines([(3, 3, RED)]))
    Path("difficult_b.txt").touch()
    Path("hard.txt").write_text("difficult_a.png\ndifficult_b.png")
    Path("obj.data").write_text("valid=list.txt\nnames=obj.names\ndifficult=hard.txt")
    assert "name = red, ap = 66.67%" in darknet(f"detector map {MODEL}").out


def test_an_object_is_found_once_and_a_damaged_pictures_are_missed(darknet):
    add_picture("a.png", [(0, 0, RED, 200), (1, 0, RED)])
    Path("a.txt").write_text("0 .25 .125 .5 .25")
    add_picture("b.png", [(0, 0, RED)])
    Path("b.png").write_bytes(b"")
    result = darknet(f"detector map {MODEL} -iou_thresh .4")
    assert "TP = 1, FP = 1, FN = 1, average IoU = 25.00 %" in result.out
    assert "(mAP@0.40) = 0.250000" in result.out and "b.png: is empty" in result.err


def test_recall_counts_boxes_of_any_class(darknet):
    add_picture("a.png", [(0, 0, GREEN)], [(0, 0, RED), (2, 0, RED)])
    expected = "    0     1     2\tRPs/Img: 1.00\tIOU: 50.00%\tRecall:50.00%\n"
    assert darknet(f"detector recall {MODEL}").err == expected


@pytest.mark.parametrize(
    ("kind", "file", "expected"),
    [
        ("voc", "comp4_det_test_green.txt", "0042 0.999955 61.0 11.0 80.0 21.0"),
        ("imagenet", "imagenet-detection.txt", "1 2 0.999955 60.0 10.0 80.0 20.0"),
        (
            "kitti",
            "kitti_results/data/0042.txt",
            "green -1 -1 -10 60.0 10.0 80.0 20.0 -1 -1 -1 -1000 -1000 -1000 -10 0.999955",
        ),
        ("coco", "coco_results.json", {"image_id": 42, "category_id": 2, "bbox": [60, 10, 20, 10]}),
        (
            "bdd",
            "bdd_results.json",
            {"name": "0042", "category": "green", "bbox": [60, 10, 80, 20]},
        ),
    ],
)
def test_valid_writes_each_benchmarks_format(darknet, kind, file, expected):
    add_picture("0042.png", [(3, 1, GREEN)])
    Path("obj.data").write_text(f"valid=list.txt\nnames=obj.names\neval={kind}")
    darknet(f"detector valid {MODEL}")
    text = Path("results", file).read_text()
    if isinstance(expected, dict):
        assert json.loads(text) == [{**expected, "score": 0.999955}]
    else:
        assert text.replace(".000000", ".0") == f"{expected}\n"


@pytest.mark.parametrize(("second", "kept"), [((2, 1), 2), ((1, 2), 1)])
def test_valid_measures_the_distance_between_boxes_in_pixels(darknet, second, kept):
    # Neighbours have an IoU of 0.692, and the limit is 0.6. On this wide picture the distance
    # takes off 0.096 side by side and 0.047 one above the other; in fractions, 0.077 for both.
    write_cfg("cells.cfg", LAYERS.replace("anchors=8,8", "anchors=44,44 nms_kind=greedynms"))
    add_picture("a.png", [(1, 1, RED), (*second, RED)])
    darknet(f"detector valid {MODEL}")
    assert len(Path("results/comp4_det_test_red.txt").read_text().splitlines()) == kept


def test_a_tree_of_classes_is_followed_as_far_as_hier_or_the_map_says(darknet):
    add_picture("a.png", [(1, 1, RED)])
    Path("obj.tree").write_text("thing -1\nred 0\ngreen 0")
    Path("obj.names").write_text("thing\nred\ngreen")
    head = "[region] classes=3 softmax=1 anchors=1,1 tree=obj.tree"
    write_cfg("cells.cfg", f"[convolutional] filters=8 size=32 stride=32 activation=linear {head}")
    write_weights("cells.weights", [0, 0, 0, 0, 20, 0, np.log(3), 0], np.zeros(8 * 3 * 32 * 32))
    assert darknet(f"detector test {MODEL} a.png").out.endswith("\nred: 75%\n")
    assert darknet(f"detector test {MODEL} a.png -hier .8").out.endswith("\nthing: 100%\n")
    Path("obj.map").write_text("2\n1")
    Path("obj.data").write_text("valid=list.txt\nnames=obj.names\nmap=obj.map\neval=imagenet")
    darknet(f"detector valid {MODEL} -out found")
    lines = Path("results/found.txt").read_text().splitlines()
    assert [line[:12] for line in lines] == ["1 2 0.750000", "1 1 0.250000"]


def test_anchors_are_the_means_of_the_clusters(darknet):
    add_picture("a.png", [])
    sizes = [(0.8, 0.5), (0.1, 0.1), (0.1, 0.6), (0.12, 0.14), (0.7, 0.6), (0.1, 0.5)]
    Path("a.txt").write_text("".join(f"1 .5 .5 {w} {h}\n" for w, h in sizes) + "0 0 0 0 0")
    out = darknet("detector calc_anchors obj.data -num_of_clusters 3 -width 200 -height 100").out
    assert Path("anchors.txt").read_text() == " 22, 12,  20, 55, 150, 55"
    assert "anchors =  22, 12,  20, 55, 150, 55\n" in out
    assert Path("counters_per_class.txt").read_text() == "counters_per_class = 0, 6"
    with pytest.raises(DarkloomError, match="only 6 different sizes"):
        darknet("detector calc_anchors obj.data -num_of_clusters 7 -width 13 -height 13")


def test_anchors_find_every_one_of_many_close_clusters():
    centres = np.array([(10 * 1.3**n, 10 * 1.3**n) for n in range(15)])
    sizes = centres.repeat(20, axis=0) * np.random.default_rng(0).uniform(0.92, 1.08, (300, 2))
    assert cluster(sizes, 15) == pytest.approx(centres, rel=0.03)


def test_partial_and_average(darknet):
    write_cfg("two.cfg", "[convolutional] filters=2 batch_normalize=1 [maxpool] [convolutional]")
    first, second = np.arange(17), np.arange(17) ** 2
    write_weights("1.weights", first, seen=64)
    write_weights("2.weights", second, seen=128)
    darknet("partial two.cfg 1.weights part 2")
    darknet("average two.cfg mean 1.weights 2.weights")
    assert [read_weights(name)[0] for name in ("part", "mean")] == [0, 64]
    assert read_weights("part")[1].tolist() == first[:14].tolist()
    assert read_weights("mean")[1].tolist() == ((first + second) / 2).tolist()
    with pytest.raises(DarkloomError, match="part: has nothing for layer 2"):
        darknet("partial two.cfg part more 3")


@pytest.mark.parametrize("keep", [0, 30, 2000])
def test_short_weights_are_refused_with_both_sizes(darknet, keep):
    Path("cells.weights").write_bytes(Path("cells.weights").read_bytes()[:keep])
    with pytest.raises(DarkloomError, match=f"has {keep:,} bytes, but cells.cfg needs 5,424"):
        darknet(f"detector test {MODEL} a.png")
