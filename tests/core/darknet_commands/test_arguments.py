import re
from pathlib import Path

import pytest

from darkloom.errors import DarkloomError
from support.darknet import GREEN, LAYERS, MODEL, RED, add_picture, write_cfg


def test_flags_may_stand_anywhere_and_a_windows_script_works(darknet):
    add_picture("a.png", [(0, 0, RED, 140)])
    assert "red: 73%" in darknet(f"-i -1 detector -thresh .7 test {MODEL}", "a.png\r").out
    assert "red:" not in darknet(f"detector test {MODEL} a.png -thresh", "0.75\r").out


@pytest.mark.parametrize(
    "command",
    [
        f"detector test {MODEL} a.png --Ext-Output --threshold .7 --dont-show",
        f"detector -extoutput -noshow -thresh=.7 test {MODEL} a.png",
        "detector test a.png cells.weights cells.cfg obj.data extoutput thresh .7 dontshow",
        f"-nocolor detector test {MODEL} a.png -ext_output -thresh .7 --threshold .7 -dont_show",
    ],
)
def test_the_spellings_of_todays_darknet_mean_the_same(darknet, command):
    add_picture("a.png", [(0, 0, RED, 140), (1, 1, GREEN, 135)])
    result = darknet(command)
    expected = "red: 73%\t(left_x:    0   top_y:    0   width:   20   height:   10)"
    assert (result.out.splitlines()[1:], result.err) == ([expected], "")


def test_a_flag_that_nothing_uses_is_said_and_changes_nothing(darknet):
    add_picture("a.png", [(0, 0, RED)])
    idle = (
        "-verbose, -show_details, -trace, -color, -fuse, -nofuse, -boxes, -noboxes, -fp16, -fp32, "
        "-random, -heatmap, -show, -avgframes 3, -benchmark_layers, -cuda_debug_sync, "
        "-dontuse_opencv, -json_port 8070, -mjpeg_port 8090, -http_post_host nowhere, "
        "-camera 1, -benchmark, -timelimitsec 5, --save-weights 5, obj.names"
    )
    for flag in idle.split(", "):
        result = darknet(f"detector test {flag} {MODEL} a.png -dont_show")
        assert result.out.splitlines()[1:] == ["red: 100%"], flag
        assert re.fullmatch(r"\S+ has no effect.*\n", result.err), flag


def test_skipped_classes_and_the_limit_of_suppression_are_honoured(darknet):
    def found(flags):
        return darknet(f"detector test {MODEL} a.png {flags}").out.splitlines()[1:]

    add_picture("a.png", [(0, 0, RED), (1, 0, RED, 140), (3, 3, GREEN)])
    assert found("--skip-classes=0") == ["green: 100%"] and found("-skipclasses 0-1") == []
    write_cfg("cells.cfg", LAYERS.replace("8,8", "16,8"))  # Neighbours overlap by a third.
    assert found("-skip_classes 1") == ["red: 100%", "red: 73%"]
    assert found("-skip_classes 1 -nms .3") == ["red: 100%"]


def test_a_training_takes_a_log_and_a_period_of_saving(darknet):
    add_picture("a.png", [(0, 0, RED)])
    write_cfg("cells.cfg", net="batch=2 max_batches=3")
    Path("out.log").write_text("earlier\n")
    command = "detector -gpus -1 -log out.log train map obj.data cells.cfg --save-weights 2"
    assert darknet(command) == ("", "")
    saved = sorted(path.name for path in Path("backup").iterdir())
    assert saved == ["cells_2.weights", "cells_best.weights", "cells_final.weights"]
    log = Path("out.log").read_text()
    assert log.startswith("earlier\n") and "\n 3: " in log and "Saving weights" in log


def test_anchors_are_for_416_pixels_unless_a_size_is_given(darknet):
    add_picture("a.png", [(0, 0, RED)])
    result = darknet("detector calcanchors obj.data numofclusters 1 -height 40")
    assert result.out.endswith("anchors = 104, 10\n") and "are for 416x40" in result.err


def test_a_flag_of_another_command_is_reported_and_its_value_is_no_argument(darknet):
    add_picture("a.png", [(0, 0, RED)])
    result = darknet(f"detector map -width 9 {MODEL} -dont_show")
    assert result.err.startswith("-width has no effect on `detector map`.\nTotal")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"detector test {MODEL} -tresh .5", "There is no flag -tresh. Did you mean -thresh?"),
        (f"detector test {MODEL} -thresh", "-thresh needs a value"),
        (f"detector test {MODEL} -thresh 25", "-thresh must be a number from 0 to 1, not '25'"),
        (f"detector test {MODEL} -thresh 0,5", "-thresh must be a number"),
        (f"detector test {MODEL} -thresh nan", "-thresh must be a number"),
        (f"detector test {MODEL} -thresh .1 -thresh .2", "-thresh is given twice"),
        (f"detector test {MODEL} a.png b.png", "'b.png' is one argument too many"),
        (f"detector test {MODEL} -gpus 0;1", "-gpus must be followed by GPUs' numbers"),
        (f"detector test {MODEL} -gpus 0,-1", "-gpus cannot mix GPUs with the CPU"),
        (f"detector test {MODEL} -i", "-i must be followed by a GPU's number"),
        ("detector test obj.data cells.cfg", "WEIGHTS is missing. Usage: detector test DATA CFG"),
        (f"detector train {MODEL} -clear=0", "-clear takes no value"),
        (f"detector test {MODEL} -log", "-log needs a file's name"),
        (f"detector test {MODEL} -log no/such.log", "such.log: cannot be written"),
        (f"detector test {MODEL} -skip_classes 0,2", "ids from 0 to 1, in the form 2,5-8, not '2'"),
        (f"detector test {MODEL} -skip_classes red", "not 'red'"),
        ("average cells.cfg out.weights", "WEIGHTS is missing"),
        ("detector draw a b", "`detector draw` is not supported. The commands are: "),
        ("nightmare a b", "`nightmare` is not supported"),
    ],
)
def test_a_slip_is_named(darknet, command, message):
    with pytest.raises(DarkloomError, match=re.escape(message)):
        darknet(command)


def test_help_gives_the_usage(darknet):
    assert "\npartial CFG WEIGHTS OUT LAYERS\n" in darknet("").out
    assert darknet("help").out == darknet("-h").out == darknet("").out
    assert darknet("version").out.startswith("Darkloom ")
    assert darknet("--version").out == darknet("version").out
    expected = "detector map DATA CFG WEIGHTS [-points N] [-iou_thresh N] [-thresh N]\n"
    assert darknet("detector map --help").out == expected
