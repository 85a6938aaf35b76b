import json

from typer.testing import CliRunner

from darkloom_app.cli import app
from darkloom_app.pages.export_button import ExportButton
from darkloom_app.widgets.messages import Toasts
from support.labels import lay_out
from support.networks import cfg_text, network_of

HEAD = "[conv] filters=6 size=2 stride=2 activation=linear [yolo] classes=1 anchors=2,2"


def model_in(folder, layers=HEAD):
    (folder / "spots.cfg").write_text(cfg_text(layers))
    network_of(layers).save(folder / "spots.weights")
    return folder / "spots.cfg"


def add_button(user, model):
    button = ExportButton(user.window.findChild(Toasts), lambda: model)
    button.setParent(user.window)
    button.show()


def test_each_click_writes_a_new_folder(user, tmp_path):
    user.start()
    add_button(user, model_in(tmp_path))
    for name in ("spots export", "spots export 2"):
        user.will_pick(tmp_path)
        user.click("Export model")
        user.read(f"{name}. ONNX Runtime agreed")
        assert (tmp_path / name / "model.onnx").is_file()


def test_a_refusal_is_shown_and_leaves_nothing(user, tmp_path):
    user.start()
    add_button(user, model_in(tmp_path, f"[crnn] output=4 hidden=4 pad=1 {HEAD}"))
    user.will_pick(tmp_path)
    user.click("Export model")
    user.read("layer 0, [crnn], cannot be exported")
    assert not (tmp_path / "spots export").exists()


def test_the_command_takes_other_names_and_explains_a_missing_run(tmp_path):
    def darkloom(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    (names := tmp_path / "mine.txt").write_text('a "spot"')
    out, cfg = tmp_path / "out", model_in(tmp_path)
    assert "threshold of 0.25" in darkloom("deploy", cfg, out, "--names", names).stdout
    lay_out(tmp_path, "a.jpg")
    [result] = json.loads(darkloom("detect", out, tmp_path / "a.jpg", "--json").stdout)
    assert {found["label"] for found in result["detections"]} == {'a "spot"'}
    missing = darkloom("deploy", tmp_path / "run-009", tmp_path / "other")
    assert (missing.exit_code, "run-009" in missing.stderr) == (2, True)
    assert not (tmp_path / "other").exists()
