"""From a folder of bare pictures to boxes on a video, by mouse and keyboard, with no network."""

from darkloom.vision.boxes import pairwise_iou
from support.blocks import CLASSES, draw_blocks
from support.user import WORKER_PATIENCE_MS
from support.videos import write_video

UNSEEN_SEED = 100


def test_label_train_and_watch(user, folder, tmp_path):
    user.start()
    user.will_pick(folder)
    user.click("Open a folder")
    user.click("Label")
    for name in CLASSES:
        user.click("New class")
        user.type(name)
        user.press("Return")
    for seed in range(8):
        for label in draw_blocks(seed)[1]:
            user.drag(*label.box)
            user.press(str(label.class_index + 1))
        user.press("Return")
    assert [(c.name, c.box_count) for c in user.project.classes()] == [("green", 8), ("blue", 8)]

    user.click("Go to Train")
    user.click("Start training")
    user.click("Train from scratch")
    # Waiting for a score, not for a time, suits a machine of any speed.
    score, loss = user.find("Score"), user.find("Loss")
    user.wait_until(lambda: any(value > 0.9 for _, value in score.points), WORKER_PATIENCE_MS)
    assert loss.points[-1][1] < loss.points[0][1]
    user.click("Stop")
    user.read("Training stopped")

    user.click("Results")
    user.choose("Split", "Train set")
    user.read("pictures of the train set", WORKER_PATIENCE_MS)
    assert all(user.find(name).value() > 500 for name in CLASSES)

    pixels, labels = draw_blocks(UNSEEN_SEED)
    user.click("Live")
    user.will_pick(write_video(tmp_path / "blocks.avi", [pixels] * 8))
    user.click("Open a video")
    user.read("The video has ended.", WORKER_PATIENCE_MS)
    shapes = user.find("Video").shapes
    for label in labels:
        best = next(s for s in shapes if s.caption.startswith(CLASSES[label.class_index]))
        assert pairwise_iou(best.rect.getCoords(), label.box) > 0.4
