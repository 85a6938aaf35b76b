"""What a cfg means, and what its reader is told when it is wrong."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkloom.darknet_files.cfg import format_cfg, parse_cfg, read_cfg
from darkloom.errors import FileError
from darkloom.kernels.portable.yolo_loss import YoloRules
from darkloom.layers.architecture import KINDS, Architecture
from darkloom.layers.options import declared_options
from darkloom.models.summary import summarise
from support.cfg_manual import MANUAL, manual
from support.networks import architecture_of, cfg_text, network_of, random_batch, train_once

DETECTOR = (
    "[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky [maxpool] stride=2 "
    "[upsample] [route] layers=-1,0 [convolutional] filters=14 activation=linear "
    "[yolo] mask=0,2 anchors=1,2,3,4,5,6 num=3 classes=2 iou_loss=ciou scale_x_y=1.05"
)
CLEAN = cfg_text(DETECTOR)


def meaning(architecture):
    return [{**vars(it), "section": None} for it in (architecture.net, *architecture.layers)]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper().encode(),
        CLEAN.replace("\n", " \t# a remark, with = and [brackets]\n\n  ").encode(),
        CLEAN.replace("\n", " ; a remark\n").encode(),
        CLEAN.replace("=", " = ").replace(",", ",  ").encode(),
        CLEAN.replace(",", ";").encode(),
        CLEAN.replace("-1,0", "-1,0,").replace("filters=8", "filters=8.0").encode(),
        CLEAN.replace("batch_normalize=1", "batch_normalize=True").encode(),
        "# 检测器\n".encode("gbk") + CLEAN.encode(),
    ],
)
def test_a_cfg_means_the_same_however_it_was_saved(saved, tmp_path):
    (tmp_path / "my net.cfg").write_bytes(saved)
    read = Architecture.read(tmp_path / "my net.cfg")
    assert meaning(read) == meaning(architecture_of(DETECTOR))
    assert read.warnings() == []


def test_written_cfgs_are_spelled_as_darknet_needs():
    cfg = parse_cfg("[NET] # x\nb1 = .8\n[Gaussian_YOLO]\nMap=My File\nIOU_loss=CIoU", Path("a"))
    assert (
        format_cfg(cfg.sections) == "[net]\nB1=.8\n\n[Gaussian_yolo]\nmap=My File\niou_loss=ciou\n"
    )


@pytest.mark.parametrize(
    ("right", "wrong", "fault", "advice"),
    [
        ("classes=2", "classes=7", "filters=14", "(7 + 5) x 2. Set filters=24."),
        ("activation=leaky", "activation=leeky", None, "Did you mean leaky?"),
        ("scale_x_y=1.05", "scale_x_y=1,05", None, "a point for decimals"),
        ("filters=8", "filters=8.5", None, "not a whole number"),
        ("filters=8", "filters=-8", None, "at least 1"),
        ("filters=8", "filters 8", None, "not key=value"),
        ("layers=-1,0", "layers=-1,3", None, "3 is not an earlier layer"),
        ("layers=-1,0", "layers=-1,1", None, "layer 2 is 8x6 but layer 1 is 4x3"),
        ("pad=1", "groups=2", None, "must divide both the input's 3 channels"),
        ("[upsample]", "[iseg]", None, "does not run [iseg]"),
        ("mask=0,2", "mask=0,3", None, "counted from 0"),
        ("num=3", "num=4", "anchors=1,2,3,4,5,6", "needs 8 numbers"),
        ("[maxpool]", "[maxpol]", None, "Did you mean maxpool?"),
        ("[maxpool]", "[maxpool", None, "not a section name"),
        ("[net]", "[conv]", None, "begins with [net]"),
        ("height=6", "#", "[net]", "Add height="),
        ("[upsample]", "[upsample]\nstride=1000\n[upsample]\nstride=1000", "[upsample]", "4 GB"),
    ],
)
def test_an_error_names_the_line_and_the_fix(right, wrong, fault, advice):
    text = CLEAN.replace(right, wrong)
    with pytest.raises(FileError, match=re.escape(advice)) as caught:
        Architecture(parse_cfg(text, Path("net.cfg")))
    assert text.splitlines()[caught.value.line - 1] == (fault or wrong)
    assert str(caught.value).startswith(f"net.cfg:{caught.value.line}: ")


def test_nothing_is_ignored_silently():
    architecture = architecture_of("use_cuda_graph=1 [conv] filters=2 filters=3 strid=2 size=")
    assert architecture.layers[0].filters == 2
    assert architecture.warnings() == [
        "net.cfg:8: filters is already set on line 7. As in Darknet, the first wins.",
        "net.cfg:10: size has no value, so its default applies.",
        "net.cfg:9: [conv] has no option strid, so it is ignored. Did you mean stride?",
    ]
    assert [note.endswith(": use_cuda_graph.") for note in architecture.without_effect()] == [True]


def test_the_threshold_of_a_head_for_opencv_changes_nothing_here():
    plain, marked = architecture_of(DETECTOR), architecture_of(f"{DETECTOR} thresh=.001")
    assert marked.layers[-1].thresh == 0.001
    written = format_cfg(marked.cfg.sections)
    assert written.endswith("\nthr esh=.001\n")
    assert meaning(Architecture(parse_cfg(written, Path("net.cfg")))) == meaning(marked)
    assert marked.warnings() == list(marked.without_effect()) == []
    assert marked.layers[-1].head(32, 32) == plain.layers[-1].head(32, 32)
    assert marked.layers[-1].rules(YoloRules) == plain.layers[-1].rules(YoloRules)


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_cfg_gives_a_network_or_a_clear_error(data):
    lines = CLEAN.splitlines()
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(lines) - 1))
        odd = st.sampled_from(["0", "-1", "1e9", "nan", "1e999", ",", "", "3,3", "٣"]) | st.text()
        changed = odd.map(lambda value, at=at: f"{lines[at].partition('=')[0]}={value}")
        lines[at] = data.draw(changed | st.sampled_from(lines) | odd)
    try:
        architecture = Architecture(parse_cfg("\n".join(lines), Path("net.cfg")))
    except FileError as error:
        assert error.line
    else:
        assert all(min(it.width, it.height, it.channels) > 0 for it in summarise(architecture))


@pytest.mark.parametrize(
    ("name", "weights_bytes", "bflops"),
    [
        ("cfg/yolov4-tiny.cfg", 24_251_276, 6.9),
        ("cfg/yolov7-tiny.cfg", 24_967_560, 5.8),
        ("cfg/yolov4.cfg", 257_717_640, 128.5),
        ("cfg/yolov3.cfg", 248_007_048, 65.9),
        ("models/yolo-fastest-1.1/yolo-fastest-1.1-xl.cfg", 3_693_964, 0.7),
    ],
)
def test_stock_cfgs_have_their_published_sizes(real_data, name, weights_bytes, bflops):
    architecture = Architecture.read(real_data / name)
    layers = summarise(architecture)
    assert 20 + 4 * sum(it.parameters for it in layers) == weights_bytes
    assert sum(it.flops for it in layers) / 1e9 == pytest.approx(bflops, abs=0.05)
    assert architecture.warnings() == []
    rewritten = parse_cfg(format_cfg(read_cfg(real_data / name).sections), Path("again.cfg"))
    assert meaning(Architecture(rewritten)) == meaning(architecture)


def test_receptive_field():
    layers = "[conv] size=3 pad=1 stride=2 [conv] size=3 pad=1 dilation=2 [upsample] [max] size=2"
    assert [it.receptive_field for it in summarise(architecture_of(layers))] == [3, 11, 11, 12]


def test_text_above_net_is_passed_over_unless_it_sets_something():
    read = Architecture(parse_cfg(f"My detector\n15:11\n{CLEAN}", Path("a")))
    assert meaning(read) == meaning(architecture_of(DETECTOR))
    assert read.warnings() == ["a:1: the text before the first section is passed over."]
    with pytest.raises(FileError, match=r"a:2: is not a Darknet cfg"):
        parse_cfg(f"My detector\nbatch=2\n{CLEAN}", Path("a"))


def test_what_darknet_would_read_otherwise_gets_a_warning():
    layers = "[conv] filters=6 size_x=3 [yolo] classes=1 num=1 mask=1 anchors=1,2,4,3"
    architecture = architecture_of(layers)
    assert architecture.heads[1].head(8, 6).anchors[1] == (0.5, 0.5)
    own_key, short_count = architecture.warnings()
    assert "size_x, so this cfg is not portable" in own_key
    assert "mask goes past num=1" in short_count


@settings(max_examples=400)
@given(st.data())
def test_any_options_of_any_layer_give_a_network_that_runs_or_a_clear_error(data):
    kind = data.draw(st.sampled_from(KINDS))
    options = declared_options(kind)
    keys = data.draw(st.sets(st.sampled_from(sorted(options)), max_size=4))
    values = {key: sorted(options[key].metadata["choices"]) or [-2, -1, 0, 1, 2, 3] for key in keys}
    text = " ".join(f"{key}={data.draw(st.sampled_from(values[key]))}" for key in sorted(keys))
    with suppress(FileError):
        network = network_of(f"[conv] filters=4 [conv] filters=4 [{kind.names[0]}] {text} [cost]")
        x, truth = random_batch(network)
        assert network.infer(x, (3,))[0].shape == truth.shape
        summarise(network.architecture)
        assert np.isfinite(train_once(network, x, truth)[2]).all()


def test_the_manual_is_current():
    assert MANUAL.read_text("utf-8") == manual(), "Run: python tests/support/cfg_manual.py"
