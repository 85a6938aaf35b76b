"""The Train page with real worker processes, and with runs that others left behind."""

import pytest

from darkloom.models import zoo
from darkloom.project.training import new_run
from darkloom.runs import events
from darkloom.runs.folder import list_runs
from darkloom.runs.request import Settings
from darkloom_app.cli.worker import start_worker
from darkloom_app.pages.train import page as train_page
from darkloom_app.pages.train.status import TrainingPill
from support.runs import tiny_cfg
from support.user import WORKER_PATIENCE_MS


@pytest.fixture
def workers(monkeypatch, tmp_path):
    """The processes that the page starts. They train a tiny network, to spare the machine."""
    started = []
    monkeypatch.setattr(zoo, "SCRATCH_CFG", tiny_cfg(tmp_path))
    monkeypatch.setattr(train_page, "start_worker", lambda run: started.append(start_worker(run)))
    yield started
    for process in started:
        process.kill()
        process.wait()


def start_training(user, folder):
    user.start(folder)
    user.click("Train")
    user.click("Start training")
    user.read("could not be downloaded")
    assert not list_runs(user.project.runs_folder)
    user.click("Train from scratch")
    wait_for_points(user, 2)
    user.wait_until(lambda: user.find("Score").points, WORKER_PATIENCE_MS)


def wait_for_points(user, count):
    user.wait_until(
        lambda: any(len(chart.points) >= count for chart in user.controls("Loss")),
        WORKER_PATIENCE_MS,
    )


def charts(user):
    return user.find("Score").points, user.find("Loss").points


def test_training_outlives_the_window_and_can_be_paused_stopped_and_resumed(
    user, labelled_folder, workers
):
    start_training(user, labelled_folder)
    user.click("Pause")
    user.read("Training paused")
    project, before = user.project.folder, charts(user)

    user.quit()
    assert workers[0].poll() is None
    user.start(project)
    user.wait_until(lambda: user.workspace.runs.current)
    user.click(user.window.findChild(TrainingPill).accessibleName())
    user.read("Training paused")
    assert charts(user) == before

    user.click("Resume")
    wait_for_points(user, len(before[1]) + 1)
    user.click("Stop")
    user.read("Training stopped")
    user.wait_until(lambda: workers[0].poll() == 0)
    stopped = charts(user)[1]

    user.click("Resume")
    wait_for_points(user, len(stopped) + 1)
    assert charts(user)[1][: len(stopped)] == stopped
    assert len(workers) == 2


def test_a_killed_worker_is_explained_and_resumed(user, labelled_folder, workers):
    start_training(user, labelled_folder)
    workers[0].kill()
    user.read("Training was interrupted")
    count = len(charts(user)[1])
    user.click("Resume")
    wait_for_points(user, count + 1)
    user.find("Pause")


def test_a_failed_run_says_why(user, labelled_folder, workers):
    user.start(labelled_folder)
    run = new_run(user.project, Settings(model=zoo.SCRATCH))
    events.EventWriter(run.events_file).write(events.Ended("failed", "<i>Out of</i> memory."))
    user.click("Train")
    user.read("Training failed\n<i>Out of</i> memory.")
    assert user.controls("Resume") and user.controls("Start training")


def test_too_few_labels_lead_to_the_label_page(user, folder):
    user.start(folder)
    user.click("Train")
    assert not user.controls("Start training")
    user.click("Label pictures")
    user.drag(10, 10, 50, 50)
    user.click("Train")
    user.click("Start training")
    user.click("Label pictures")
    assert user.controls("Canvas")
    assert not list_runs(user.project.runs_folder)
