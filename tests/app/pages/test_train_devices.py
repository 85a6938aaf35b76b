"""The Train page's choice between the CPU and a GPU."""

import threading

import pytest

from darkloom.errors import DarkloomError
from darkloom.kernels.cuda import diagnosis
from darkloom.kernels.cuda.diagnosis import Diagnosis
from darkloom.kernels.cuda.driver import Gpu
from darkloom_app.pages.train import device_choice
from darkloom_app.pages.train import page as train_page
from darkloom_app.preferences import Preferences, settle_device

OLD, NEW = Gpu("NVIDIA GeForce GTX 1080", (6, 1), 1), Gpu("NVIDIA GeForce RTX 4070", (8, 9), 1)


@pytest.fixture
def asked(monkeypatch):
    """The devices of the runs that the page tries to start."""
    devices = []

    def new_run(project, settings, *_):
        devices.append(settings.device)
        raise DarkloomError(f"Not starting on {settings.device}.")

    monkeypatch.setattr(train_page, "new_run", new_run)
    return devices


def test_the_page_says_why_the_gpu_is_not_used_without_waiting_for_it(
    user, labelled_folder, monkeypatch
):
    answered = threading.Event()
    found = Diagnosis((NEW,), "CuPy is not installed.", "Run: <pip> install.")
    monkeypatch.setattr(device_choice, "diagnose_apart", lambda: answered.wait(60) and found)
    user.start(labelled_folder)
    user.click("Train")
    user.read("Looking for a GPU")
    answered.set()
    user.read("CuPy is not installed. Run: <pip> install.")
    assert user.find("Train on").count() == 1


def test_a_gpu_is_used_only_when_chosen_and_with_a_warning(
    user, labelled_folder, monkeypatch, asked
):
    monkeypatch.setattr(device_choice, "diagnose_apart", lambda: Diagnosis((OLD, NEW)))
    user.start(labelled_folder)
    user.click("Train")
    user.read("You can choose the GPU")
    assert user.find("Train on").count() == 2
    user.click("Start training")
    user.read("Not starting on auto")
    user.choose("Train on", "GPU 1: RTX 4070")
    user.read("never been run on a real card")
    user.click("Advanced")
    user.click("Use these settings")
    user.click("Start training")
    user.wait_until(lambda: asked == ["auto", "cuda:1"])
    assert "Some settings are your own" not in user.text()


def test_the_chosen_gpu_serves_the_other_pages_until_it_is_gone(user, labelled_folder, monkeypatch):
    monkeypatch.setattr(device_choice, "diagnose_apart", lambda: Diagnosis((OLD, NEW)))
    monkeypatch.setattr(diagnosis, "diagnose", lambda: Diagnosis((OLD, NEW)))
    user.start(labelled_folder)
    user.click("Train")
    user.read("You can choose the GPU")
    user.choose("Train on", "GPU 1: RTX 4070")
    settle_device()
    assert Preferences.load().device == "cuda:1"
    monkeypatch.setattr(diagnosis, "diagnose", lambda: Diagnosis(problem="No driver."))
    with pytest.raises(DarkloomError, match="so the CPU is"):
        settle_device()
    assert Preferences.load().device == "auto"
