from darkloom_app.pages.export_button import ExportButton
from darkloom_app.widgets.messages import Toasts
from support.commands import answer, darkloom, refusal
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
    (names := tmp_path / "mine.txt").write_text('a "spot"')
    out, cfg = tmp_path / "out", model_in(tmp_path)
    assert "threshold of 0.25" in darkloom("deploy", cfg, out, "--names", names).stdout
    lay_out(tmp_path, "a.jpg")
    [result] = answer("detect", out, tmp_path / "a.jpg")
    assert {found["label"] for found in result["detections"]} == {'a "spot"'}
    assert "run-009" in refusal("deploy", tmp_path / "run-009", tmp_path / "other")
    assert not (tmp_path / "other").exists()
