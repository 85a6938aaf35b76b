import json
import re
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from darkloom.errors import DarkloomError
from support.darknet import GREEN, LAYERS, MODEL, RED, paint, write_cfg
from support.videos import read_video, write_video


@pytest.fixture(autouse=True)
def video(working_folder):
    write_video(Path("in.avi"), [paint((column, 1, RED), size=(128, 64)) for column in range(4)])


def test_every_frame_is_reported_and_written(darknet):
    files = "-out_filename out.avi -json_file_output out.json -prefix shot"
    out = darknet(f"detector demo {MODEL} in.avi -dont_show -ext_output {files}").out
    line = (
        "Objects:\n\nred: 100% \t(left_x:   96   top_y:   16   width:   32   height:   16)\n\nFPS:"
    )
    assert line in out and out.count("AVG_FPS:") == 4
    frames = json.loads(Path("out.json").read_text())
    places = [
        (it["frame_id"], it["objects"][0]["relative_coordinates"]["center_x"]) for it in frames
    ]
    assert places == [(1, 0.125), (2, 0.375), (3, 0.625), (4, 0.875)]
    drawn = read_video(Path("out.avi"))
    assert len(drawn) == 4 and drawn[2][..., 1].max() > 100
    assert cv2.imread("shot_00000004.jpg")[..., 1].max() > 100


def test_frames_can_be_skipped_and_left_plain(darknet):
    result = darknet(f"detector demo {MODEL} in.avi -s 1 -dontdraw_bbox -prefix shot")
    assert "no window opens" in result.err
    assert sorted(path.name[-5] for path in Path().glob("shot_*")) == ["1", "3"]
    assert cv2.imread("shot_00000003.jpg")[..., 1].max() < 100


def test_the_time_limit_ends_it_with_whole_files(darknet, monkeypatch):
    a_second_a_frame = SimpleNamespace(perf_counter=count().__next__)
    monkeypatch.setattr("darkloom.darknet_commands.demo.time", a_second_a_frame)
    files = "-out_filename out.avi -json_file_output out.json"
    darknet(f"detector demo {MODEL} in.avi -time_limit_sec 2 {files}")
    assert len(json.loads(Path("out.json").read_text())) == len(read_video(Path("out.avi"))) == 3


def test_without_dont_show_the_live_page_is_asked_for(darknet):
    requests = []
    result = darknet(f"detector demo {MODEL} in.avi -thresh .4 -s 2", show_live=requests.append)
    assert result.err == "-s has no effect on the Live page. Add -dont_show.\n"
    assert requests == [(*map(Path, ["cells.cfg", "cells.weights", "obj.names", "in.avi"]), 0.4)]


def test_a_file_that_is_no_video_leaves_no_output(darknet):
    with pytest.raises(DarkloomError, match="is not a video"):
        darknet(f"detector demo {MODEL} obj.names -dont_show -json_file_output out.json")
    assert not Path("out.json").exists()


def test_a_network_with_embeddings_follows_its_objects(darknet):
    # The head's own input serves as the embedding: it differs between a red and a green cell.
    write_cfg("cells.cfg", f"{LAYERS} embedding_layer=-1 sim_thresh=.9")
    frames = [paint((n, 0, RED), (3 - n, 3, GREEN), size=(128, 64)) for n in range(4)]
    write_video(Path("in.avi"), frames)
    out = darknet(f"detector demo {MODEL} in.avi -dont_show").out
    assert sorted(re.findall(r"(\w+): 100% \(track = (\d)\) \n", out)) == (
        [("green", "2")] * 3 + [("red", "1")] * 3
    )


def test_the_frames_before_an_error_are_kept(darknet):
    Path("shot_00000003.jpg").mkdir()
    with pytest.raises(DarkloomError, match=r"shot_00000003\.jpg"):
        darknet(f"detector demo {MODEL} in.avi -prefix shot -json_file_output out.json")
    assert len(json.loads(Path("out.json").read_text())) == 3
