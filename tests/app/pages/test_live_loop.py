"""With only a camera: capture, label, train, watch and improve, with the real worker."""

from msgspec.structs import replace

from darkloom.project.edits import AddClass
from darkloom.project.evaluating import load_run
from darkloom.project.training import new_run
from darkloom.runs.threshold import run_threshold
from darkloom.vision.boxes import pairwise_iou
from darkloom_app.pages.live.teaching import improving
from support.blocks import CLASSES, draw_blocks
from support.edits import add_box
from support.runs import tiny_cfg
from support.user import WORKER_PATIENCE_MS
from support.videos import FakeCamera


def test_capture_label_train_watch_and_improve(user, monkeypatch, tmp_path):
    def tiny_run(project, settings, on_progress, probe):
        model = None if settings.improve else str(tiny_cfg(tmp_path))
        return new_run(project, replace(settings, model=model, threads=1), on_progress, probe)

    def sees_the_blocks():
        assert user.workspace.runs.current.state.is_active, user.workspace.runs.current.message
        result = page.scene.result
        found = result.shown(page.settings)
        return all(
            any(
                name == CLASSES[label.class_index] and pairwise_iou(box, label.box) > 0.4
                for name, box in zip(found.labels, found.boxes, strict=True)
            )
            for label in draw_blocks(result.frame.number % 12)[1]
        )

    def load(project, run, *how):
        checkpoints.append(run.best_weights.read_bytes())
        return load_run(project, run, *how)

    def stop_training():
        user.workspace.runs.current.run.send("stop")
        user.find("Improve", WORKER_PATIENCE_MS)

    checkpoints = []
    monkeypatch.setattr("darkloom.project.evaluating.load_run", load)
    monkeypatch.setattr(improving, "new_run", tiny_run)
    camera = FakeCamera(monkeypatch)
    camera.picture, camera.interval_s = lambda n: draw_blocks(n % 12)[0], 0.1
    user.start()
    user.click("Use my camera")
    user.find("Video")
    page, document = user.workspace.live, user.workspace.document
    while len(seeds := {it.frame_number % 12 for it in user.project.pictures()}) < 12:
        user.wait_until(lambda seeds=seeds: page.scene.result.frame.number % 12 not in seeds)
        user.press("S")
        user.qtbot.wait(30)
    ids = [document.apply(AddClass(name)).created[0] for name in CLASSES]
    for picture in user.project.pictures():
        for label in draw_blocks(picture.frame_number % 12)[1]:
            document.apply(add_box(picture.id, ids[label.class_index], label.box))

    user.click("Train a model")
    user.find("Follow its training", WORKER_PATIENCE_MS)
    user.wait_until(sees_the_blocks, WORKER_PATIENCE_MS)
    stop_training()
    first = user.workspace.runs.current.run
    user.wait_until(lambda: checkpoints[-1] == first.best_weights.read_bytes())
    assert len(set(checkpoints)) > 1
    user.wait_until(lambda: page.settings.threshold == run_threshold(first))

    user.click("Improve")
    user.wait_until(lambda: page.models.model.path != first.folder, WORKER_PATIENCE_MS)
    assert user.workspace.runs.current.request.settings.improve == str(first.folder)
    user.wait_until(sees_the_blocks, WORKER_PATIENCE_MS)
    assert camera.openings == [0]
    export = user.find("Export model")
    assert export.width() >= export.sizeHint().width()
