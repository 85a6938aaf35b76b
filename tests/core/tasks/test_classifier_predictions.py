import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from darkloom import Classifier, DarkloomError, Detector
from darkloom.runs.loading import load_model
from support.classifiers import mark_classifier, strip
from support.watching import block_detector


@pytest.fixture
def classifier(tmp_path):
    return Classifier.load(mark_classifier(tmp_path))


def test_the_likeliest_classes_come_first(classifier):
    best = classifier.classify(strip())
    assert [(it.label, it.class_id) for it in best] == [("good", 0), ("bad", 1), ("étrange", 2)]
    assert [it.score for it in best] == pytest.approx([0.6, 0.3, 0.1], abs=1e-5)
    assert classifier.classify(strip(), top=1) == best[:1]
    assert classifier.predictor.predict(strip(), 0.25).labels == ["good", "bad"]
    with pytest.raises(DarkloomError, match="at least 1"):
        classifier.classify(strip(), top=0)


@pytest.mark.parametrize(("mark_at", "cropped"), [(0, "good"), (300, "bad"), (600, "good")])
def test_a_run_sees_the_whole_picture_and_a_darknet_cfg_the_middle(tmp_path, mark_at, cropped):
    ours, theirs = (mark_classifier(tmp_path / str(it), is_run=it) for it in (True, False))
    assert Classifier.load(ours).classify(strip(mark_at))[0].label == "bad"
    assert Classifier.load(theirs).classify(strip(mark_at))[0].label == cropped


@pytest.mark.parametrize("phase", range(3))
def test_thin_lines_in_a_large_photo_count_by_their_area(classifier, phase):
    lines, even = strip(None, 4001, 3001), strip(None, 32, 32)
    lines[:, phase::16, 2], even[..., 2] = 240, 128 + 112 // 16
    scores = (classifier.predictor.scores(it) for it in (lines, even))
    np.testing.assert_allclose(*scores, atol=0.01)


def test_the_heat_map_is_hot_at_the_mark(tmp_path, classifier):
    heat = classifier.predictor.heat_map(strip(600), class_id=1)
    np.testing.assert_allclose(heat, np.tile([0] * 7 + [1], (8, 1)), atol=1e-5)
    assert load_model(mark_classifier(tmp_path / "a", is_run=False)).heat_map(strip(), 1) is None


def test_threads_share_a_classifier_and_a_copy_is_the_same(classifier):
    pictures = [strip(0)[:, cut:] for cut in range(0, 44, 4)] * 3
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(classifier.classify, pictures))
    assert together == list(map(pickle.loads(pickle.dumps(classifier)).classify, pictures))
    assert len({best[0].score for best in together}) > 3


def test_each_public_class_refuses_the_others_model(tmp_path):
    with pytest.raises(DarkloomError, match="is not a detector, but a classifier"):
        Detector.load(mark_classifier(tmp_path / "a"))
    with pytest.raises(DarkloomError, match="is not a classifier, but a detector"):
        Classifier.load(block_detector(tmp_path / "b"))
