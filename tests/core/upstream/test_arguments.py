import re

import pytest

from darkloom.errors import DarkloomError
from darkloom.upstream.commands import REFUSED
from support.darknet import MODEL, RED, add_picture


def test_flags_may_stand_anywhere_and_a_windows_script_works(darknet):
    add_picture("a.png", [(0, 0, RED, 140)])
    assert "red: 73%" in darknet(f"-i -1 detector -thresh .7 test {MODEL}", "a.png\r").out
    assert "red:" not in darknet(f"detector test {MODEL} a.png -thresh", "0.75\r").out


@pytest.mark.parametrize("flag", REFUSED)
def test_an_unsupported_flag_is_refused_by_name(darknet, flag):
    with pytest.raises(DarkloomError, match=f"^{flag} is not supported: "):
        darknet(f"detector test {MODEL} {flag} 8090")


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
        ("detector calc_anchors obj.data -width 4", "-height is missing"),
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
    expected = "detector map DATA CFG WEIGHTS [-points N] [-iou_thresh N] [-thresh N]\n"
    assert darknet("detector map --help").out == expected
