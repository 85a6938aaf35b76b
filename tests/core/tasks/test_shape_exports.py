"""Exports of the tasks whose objects have outlines."""

import ast
import json
import runpy
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import shapely
from onnx import helper, numpy_helper

from darkloom import DarkloomError
from darkloom.runs import deployment
from darkloom.runs.deployment import deploy
from darkloom.runs.deployment.script import script_text
from darkloom.runs.loading import load_model
from darkloom.runs.task import task_named
from darkloom.vision.shapes import RotatedBox
from darkloom_resources.deploy import rotate
from support.onnx_files import change_metadata
from support.shape_models import LAYERS, assert_same_shapes, blotches, shape_model

BARE_PYTHON = (
    "import runpy, sys; sys.modules |= dict.fromkeys(sys.argv.pop(1).split());"
    "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
)
each_task = pytest.mark.parametrize("task", LAYERS)


def exported(folder, task, *net, **manifest):
    deploy(shape_model(folder / "model", task, *net, **manifest), folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return {task: exported(tmp_path_factory.mktemp(task), task) for task in LAYERS}


@pytest.fixture
def out(exports, task, tmp_path):
    return shutil.copytree(exports[task], tmp_path / "copy")


def example(folder):
    return runpy.run_path(str(folder / "detect.py"))["Detector"]()


def rows(model, picture):
    return load_model(model).predict_shapes(picture).rows()


@each_task
@pytest.mark.parametrize(
    ("net", "manifest"),
    [("channels=1 letter_box=1", {}), ("channels=3", {"tiling": {"across": 2}, "threshold": 0.39})],
)
def test_the_script_the_file_and_the_folder_answer_as_the_model(tmp_path, task, net, manifest):
    out = exported(tmp_path, task, net, **manifest)
    assert load_model(out / "model.onnx").manifest == load_model(tmp_path / "model").manifest
    for picture in (blotches(45, 90), blotches(431, 175)):
        expected = rows(tmp_path / "model", picture)
        assert rows(out, picture) == expected
        assert_same_shapes(rows(out / "model.onnx", picture), expected)
        assert_same_shapes(example(out).detect(picture), expected)


@pytest.mark.parametrize(
    ("task", "section", "more"), [("segment", "mask", " contourpy"), ("rotate", "angle", "")]
)
def test_the_script_needs_only_what_the_report_installs(tmp_path, out, section, more):
    absent = "darkloom darkloom_resources shapely onnx PIL numba"
    cv2.imwrite(photo := tmp_path / "a.png", blotches(80, 60))
    absent += "" if more else " contourpy"
    command = [sys.executable, "-c", BARE_PYTHON, absent, out / "detect.py", photo]
    [result] = json.loads(subprocess.check_output(command))
    assert_same_shapes(result["detections"], rows(out, photo))
    report, line = (out / "report.md").read_text("utf-8"), f'"opencv-python>=4.12"{more}\n'
    assert line in report and line in (out / "detect.py").read_text("utf-8")
    assert f"Darknet and OpenCV cannot load them, as they have no `[yolo_{section}]`" in report
    model = onnx.load(out / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert all(f"| `{it.name}` | 1 × " in report for it in model.graph.output)


def test_the_reports_formula_gives_the_masks(exports):
    out, picture = exports["segment"], blotches(480, 320)
    report = (out / "report.md").read_text("utf-8")
    assert "cos(π i y) cos(π j x) times coefficient 5 + 3 i + j, for i and j from 0 to 2" in report
    seen = example(out).look(picture, np.zeros(2, int), np.array([480, 320]))
    found = load_model(out).predict_shapes(picture)
    shares = [it["area"] / box.area for it, box in zip(found.rows(), found.boxes, strict=True)]
    best = found[np.argsort(abs(np.array(shares) - 0.5))[:1]]  # About half of its box.
    weights = seen.coefficients[abs(seen.scores - best.score).min(axis=1).argmin()]
    left, top, right, bottom = best.boxes[0]
    y, x = np.mgrid[:320, :480] + 0.5
    across, down = (x - left) / (right - left), (y - top) / (bottom - top)
    total = cv2.resize(np.tensordot(weights[:5], seen.prototypes, 1), (480, 320))
    for i, j in np.ndindex(3, 3):
        total += weights[5 + 3 * i + j] * np.cos(np.pi * i * down) * np.cos(np.pi * j * across)
    is_in_box = (abs(across - 0.5) < 0.5) & (abs(down - 0.5) < 0.5)
    mask, traced = is_in_box & (total > 0), shapely.contains_xy(best.outline[0].geometry, x, y)
    assert 0.1 < mask.sum() / is_in_box.sum() < 0.9
    assert (mask & traced).sum() > 0.95 * (mask | traced).sum()


@each_task
def test_the_limit_of_suppression_is_the_one_in_the_metadata(out):
    picture = blotches(80, 60)
    usual = rows(out / "model.onnx", picture)
    strict = rows(change_metadata(out / "model.onnx", nms="0.05"), picture)
    assert len(strict) < len(usual)
    assert_same_shapes(example(out).detect(picture), strict)


def spoil(model, output, kind, *operands):
    """Put one more op before an output."""
    [node] = [it for it in model.graph.node if output in it.output]
    node.output[0], names = "sound", [f"operand{n}" for n in range(len(operands))]
    model.graph.initializer.extend(map(numpy_helper.from_array, map(np.asarray, operands), names))
    model.graph.node.append(helper.make_node(kind, ["sound", *names], [output]))
    return model


@pytest.mark.parametrize(
    ("task", "output", "factor", "words"),
    [
        ("segment", "prototypes", 1.01, "its prototypes differ by up to 1.00%"),
        ("segment", "coefficients", [1] * 13 + [-1], "its coefficients differ"),
        ("segment", "coefficients", np.nan, "its coefficients differ"),
        ("segment", "boxes", 1.01, "corners by"),
        ("rotate", "corners", [[1], [1], [1], [1.01]], "corners by"),
        ("rotate", "boxes", 1.01, "corners by"),
        ("rotate", "scores", 1.01, "scores differ by up to 0.00[3-9]"),
    ],
)
def test_a_corrupted_model_fails_though_nothing_is_above_the_threshold(
    tmp_path, monkeypatch, task, output, factor, words
):
    model = shape_model(tmp_path / "model", task, threshold=1)
    exporter = task_named(task).exporter(load_model(model))
    spoilt = spoil(exporter.onnx_model(), output, "Mul", np.float32(factor))
    monkeypatch.setattr(type(exporter), "onnx_model", lambda _: spoilt)
    with pytest.raises(DarkloomError, match=f"failed its check: .*{words}"):
        deploy(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("task", "right", "wrong"),
    [
        ("segment", "mask.parts())", "mask.parts()) * 1.03"),
        ("rotate", "y + across * sin + down * cos", "y - across * sin + down * cos"),
    ],
)
def test_a_script_that_makes_other_shapes_fails(tmp_path, monkeypatch, task, right, wrong):
    monkeypatch.setattr(deployment, "script_text", lambda it: script_text(it).replace(right, wrong))
    with pytest.raises(DarkloomError, match=r"it misses a (mask|rotated box)"):
        exported(tmp_path, task)


@each_task
def test_shape_layers_that_have_learnt_nothing_are_exported(tmp_path, task):
    """Every mask is empty then, and an angle has neither a cosine nor a sine."""
    network = load_model(model := shape_model(tmp_path / "model", task)).network
    for parameter in list(network.store.spans)[-4:]:
        network.store.write(parameter, np.zeros(parameter.shape))
    network.save(model / "model.weights")
    deploy(model, out := tmp_path / "out")
    expected = rows(model, picture := blotches(80, 60))
    assert all(it["area"] == 0 if task == "segment" else it["angle"] % 90 == 0 for it in expected)
    found = example(out).detect(picture)
    assert [it["area"] for it in found] == pytest.approx([it["area"] for it in expected], rel=1e-3)


@pytest.mark.parametrize(
    ("task", "output", "axis"),
    [("segment", "coefficients", 2), ("segment", "prototypes", 1), ("rotate", "corners", 2)],
)
def test_a_file_whose_outputs_do_not_fit_each_other_is_refused(out, output, axis):
    path = out / "model.onnx"
    model = spoil(onnx.load(path), output, "Slice", [1], [99], [axis])
    next(it for it in model.graph.output if it.name == output).type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    with pytest.raises(DarkloomError, match="do not fit each other"):
        load_model(path)


def test_the_scripts_overlap_of_rotated_boxes_is_shapelys_also_where_edges_coincide():
    random, overlap = np.random.default_rng(0), object.__new__(rotate.Detector).overlap
    for angle in (0, *random.uniform(-1.5, 1.5, 20)):
        box, along = np.array([900, 700, 80, 30, angle]), np.array([np.cos(angle), np.sin(angle)])
        others = box + random.normal(size=(12, 5)) * (30, 30, 8, 4, 1)
        others[:4] = box + np.array([0, 1e-7, 1e-5, 1e-3])[:, None] * random.normal(size=5)
        others[4:6] = [*box[:2] + 20 * along, *box[2:]], [*box[:2], 40, *box[3:]]
        own, *rest = (RotatedBox(*it[:4], np.degrees(it[4])).geometry for it in (box, *others))
        shared = shapely.area(shapely.intersection(own, rest, grid_size=1e-8))
        expected = shared / (own.area + shapely.area(rest) - shared)
        np.testing.assert_allclose(overlap(box, others), expected, atol=1e-6)


@pytest.mark.parametrize("template", ["classify.py", "detect.py", "rotate.py", "segment.py"])
def test_a_script_imports_nothing_of_ours_and_defines_no_name_twice(template):
    tree, names = ast.parse(script_text(template)), []
    imports = [it for it in ast.walk(tree) if isinstance(it, ast.Import | ast.ImportFrom)]
    assert not [it for it in map(ast.unparse, imports) if "darkloom" in it]
    for statement in tree.body:
        if isinstance(statement, ast.Assign):
            names += [it.id for it in ast.walk(statement.targets[0]) if isinstance(it, ast.Name)]
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.append(statement.name)
        elif statement in imports:
            names += [it.asname or it.name for it in statement.names]
    assert len(names) == len(set(names)) and "decode" in names
