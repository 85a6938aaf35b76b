import pytest

from darkloom.runs.auto_config import USUAL_SPEED
from darkloom.runs.creation import create_run
from darkloom.runs.promise import Promise
from darkloom.runs.request import Settings
from darkloom.tasks.detect.planning import DetectorPlanner

SETTINGS = Settings(model="scratch", minutes=1.6)


def started(tmp_path, dataset, speed, settings=SETTINGS):
    shown = DetectorPlanner(dataset).choose(settings, None)
    promise = Promise(shown, None)
    run = create_run(tmp_path, dataset, settings, probe=lambda *_: speed, promise=promise)
    return shown, run.request()


@pytest.mark.parametrize("share", [0.8, 1, 1.25])
def test_at_about_the_assumed_speed_the_run_is_the_one_shown(tmp_path, dataset, share):
    shown, request = started(tmp_path, dataset, share * USUAL_SPEED)
    assert request.sentence.startswith(shown.sentence(SETTINGS, len(dataset.labelled("train"))))
    assert request.recipe == shown.recipe and not request.notes


def test_at_another_speed_it_says_what_was_shown_and_why_it_differs(tmp_path, dataset):
    shown, request = started(tmp_path, dataset, 10 * USUAL_SPEED)
    assert request.recipe.batch > shown.recipe.batch
    assert request.notes[0].startswith(f"The page showed {shown.outline}")
    assert request.notes[0].endswith("this computer has 1000% of the speed that was assumed.")


def test_a_stand_in_is_owned_up_to(tmp_path, dataset, real_data, monkeypatch):
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models/yolo-fastest-1.1"))
    _, request = started(tmp_path, dataset, USUAL_SPEED, Settings())
    assert request.notes[0].endswith("but yolox-nano could not be had.")
