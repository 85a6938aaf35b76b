import cv2
import numpy as np
import pytest

from darkloom.datasets.sample import scenes


def test_a_seed_gives_one_scene():
    first, again, other = (scenes.draw_scene(seed) for seed in (1, 1, 2))
    assert np.array_equal(first.pixels, again.pixels)
    assert first.annotations == again.annotations != other.annotations


@pytest.mark.parametrize("seed", range(4))
def test_boxes_fit_the_parts_to_the_pixel(monkeypatch, seed):
    # On black, shadows vanish and whatever is lit is a part.
    for bench in ("belt", "draw_bench"):
        monkeypatch.setattr(scenes, bench, lambda _, w, h: np.zeros((h, w, 3), np.float32))
    scene = scenes.draw_scene(seed)
    lit = scene.pixels.max(axis=2) > 10
    allowed = np.zeros(lit.shape, np.uint8)
    for annotation in scene.annotations:
        left, top, right, bottom = map(int, annotation.box)
        part = lit[top:bottom, left:right]
        assert all(edge.any() for edge in (part[0], part[-1], part[:, 0], part[:, -1]))
        allowed[top:bottom, left:right] = 1
    assert not (lit & (cv2.dilate(allowed, np.ones((5, 5))) == 0)).any()
