"""Scripts in the styles that people write for darknet.py."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from darkloom import DarkloomError, darknet
from support.darknet import GREEN, LAYERS, RED, paint, score_of, write_cfg, write_weights

CELLS = [(0, 3, GREEN, 140), (2, 1, RED)]


def load():
    return darknet.load_network("cells.cfg", "obj.data", "cells.weights", batch_size=1)


def image_of(network, bgr):
    size = darknet.network_width(network), darknet.network_height(network)
    image = darknet.make_image(*size, 3)
    darknet.copy_image_from_bytes(image, cv2.resize(bgr[..., ::-1], size).tobytes())
    return image


def test_a_script_that_detects_prints_and_draws(capsys):
    network, names, colours = load()
    image = image_of(network, paint(*CELLS))
    found = darknet.detect_image(network, names, image, thresh=0.25)
    darknet.free_image(image)
    assert found == [("green", "72.72", (4, 28, 8, 8)), ("red", "100.0", (20, 12, 8, 8))]
    darknet.print_detections(found[:1], True)
    expected = "green: 72.72%    (left_x: 4   top_y:  28   width:   8   height:  8)"
    assert capsys.readouterr().out == f"\nObjects:\n{expected}\n"
    canvas = np.zeros((32, 32, 3), np.uint8)
    assert darknet.draw_boxes(found[1:], canvas, colours) is canvas
    assert darknet.bbox2points(found[1][2]) == (16, 8, 24, 16)
    assert tuple(canvas[16, 20]) == colours["red"] and not canvas[15, 20].any()


def test_a_script_that_works_through_a_video_on_threads():
    network, names, _ = load()

    def column_found(column):
        image = image_of(network, paint((column, 0, RED)))
        ((_, _, box),) = darknet.detect_image(network, names, image)
        return box[0] // 8

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(column_found, [0, 1, 2, 3] * 25)) == [0, 1, 2, 3] * 25


def test_a_script_that_passes_a_batch_by_pointer():
    network, names, _ = load()
    pictures = [paint(cell, size=(32, 32))[..., ::-1].transpose(2, 0, 1) for cell in CELLS]
    floats = np.ascontiguousarray(pictures, np.float32) / 255
    images = darknet.IMAGE(80, 40, 3, floats.ctypes.data_as(darknet.POINTER(darknet.c_float)))
    batch = darknet.network_predict_batch(network, images, 2, 80, 40, 0.25, 0.5, None, 0, 0)
    gc.collect()
    found = []
    for index in range(2):
        darknet.do_nms_obj(batch[index].dets, batch[index].num, len(names), 0.45)
        found += darknet.remove_negatives(batch[index].dets, names, batch[index].num)
    assert found == [
        ("green", pytest.approx(score_of(140), abs=1e-5), (10, 35, 20, 10)),
        ("red", pytest.approx(1, abs=1e-4), (50, 15, 20, 10)),
    ]


@pytest.mark.parametrize(("nms", "kept"), [("do_nms_sort", [1, 2]), ("do_nms_obj", [1])])
def test_a_script_that_calls_the_library_itself(nms, kept):
    write_cfg("wide.cfg", LAYERS.replace("anchors=8,8", "anchors=32,8"))
    cv2.imwrite("a.png", paint((0, 0, RED, 150), (1, 0, RED), (2, 0, GREEN, 150)))
    network, meta = (
        darknet.load_net(b"wide.cfg", b"cells.weights", 0),
        darknet.load_meta(b"obj.data"),
    )
    assert [meta.names[n] for n in range(meta.classes)] == [b"red", b"green"]
    image, count = darknet.load_image(b"a.png", 0, 0), ctypes.c_int()
    darknet.predict_image(network, image)
    found = darknet.get_network_boxes(network, 80, 40, 0.5, 0.5, None, 1, ctypes.byref(count), 0)
    assert [found[n].bbox.x for n in range(count.value)] == [0.125, 0.375, 0.625]
    getattr(darknet, nms)(found, count.value, meta.classes, 0.45)
    assert [n for n in range(3) if found[n].prob[0] or found[n].prob[1]] == kept
    best = darknet.remove_negatives_faster(found, ["red", "green"], 3)
    assert [label for label, *_ in best] == ["red", "green"][: len(kept)]


def test_a_network_remembers_frames_until_it_is_reset():
    write_cfg("memory.cfg", "[avgpool] [history] history_size=2")
    write_weights("memory.weights", [])
    network = darknet.load_net(b"memory.cfg", b"memory.weights", 0)
    white = image_of(network, np.full((9, 9, 3), 255, np.uint8))
    assert [sum(darknet.predict_image(network, white)) for _ in range(2)] == pytest.approx([3, 6])
    darknet.reset_rnn(network)
    assert sum(darknet.predict_image(network, white)) == pytest.approx(3)


def test_nothing_found_is_an_empty_list():
    network, names, _ = load()
    count = darknet.pointer(darknet.c_int(9))
    darknet.predict_image_letterbox(network, darknet.make_image(9, 9, 3))
    found = darknet.get_network_boxes(network, 9, 9, 0.5, 0.5, None, 0, count, 1)
    darknet.do_nms_sort(found, count[0], 2, 0.45)
    darknet.do_nms_obj(found, count[0], 2, 0.45)
    assert darknet.remove_negatives_faster(found, names, count[0]) == []


def test_images_are_planar_and_can_be_letterboxed():
    image = darknet.make_image(2, 1, 3)
    darknet.copy_image_from_bytes(image, bytes([255, 0, 51] * 2))
    darknet.rgbgr_image(image)
    boxed = darknet.letterbox_image(image, 2, 3)
    assert boxed.data[0:18:2] == pytest.approx([0.5, 0.2, 0.5, 0.5, 0, 0.5, 0.5, 1, 0.5])
    with pytest.raises(DarkloomError, match="takes 6 bytes, but there are 5"):
        darknet.copy_image_from_bytes(image, bytes(5))


def test_the_fast_suppression_goes_by_the_share_that_is_covered():
    large, inside, apart = (
        (0, 0, 0, (50, 50, 99, 99)),
        (1, 0, 0, (9, 9, 9, 9)),
        (2, 0, 0, (200, 5, 9, 9)),
    )
    assert darknet.non_max_suppression_fast([inside, apart, large], 0.9) == [large, apart]
