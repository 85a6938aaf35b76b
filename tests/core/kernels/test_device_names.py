"""Which device a name stands for, and what "auto" does about a GPU."""

import pytest

from darkloom import DarkloomError
from darkloom.kernels import devices
from darkloom.kernels.base import Device
from darkloom.kernels.cuda import diagnosis
from darkloom.kernels.cuda.driver import Gpu
from darkloom.kernels.devices import gpu_index, open_device, resolve


class Working(Device):
    is_host = False


class Broken(Working):
    def prepare(self, on_progress):
        raise RuntimeError("no kernel image")


@pytest.fixture
def machine(monkeypatch):
    """Pretend to have these GPUs, each given as its capability and its device."""

    def install(*gpus, problem=""):
        listed = tuple(Gpu("RTX", capability, 1 << 33) for capability, _ in gpus)
        found = diagnosis.Diagnosis(listed, problem, "Install it." * bool(problem))
        monkeypatch.setattr(diagnosis, "diagnose", lambda: found)
        monkeypatch.setattr(devices, "_open_gpu", lambda gpu, mixed: gpus[gpu][1])

    monkeypatch.setattr(devices, "_first_working_gpu", devices._first_working_gpu.__wrapped__)
    return install


@pytest.mark.parametrize(
    ("name", "gpu"),
    [("CPU", None), ("auto", None), ("gpu", 0), ("CUDA:3", 3), ("cuda:1:float32", 1)],
)
def test_names(name, gpu):
    assert gpu_index(name) == gpu


@pytest.mark.parametrize("name", ["", "cuda:", "cuda:-1", "cuda:0,1", "cpu:0", "cuda:float16"])
def test_a_wrong_name_is_explained(name):
    with pytest.raises(DarkloomError, match="Use 'auto', 'cpu', 'cuda' or 'cuda:N'"):
        open_device(name)


def test_auto_stays_off_a_gpu_while_that_path_is_untried(machine):
    machine(((8, 6), Working()))
    assert open_device("auto").is_host
    assert "untried" in resolve("auto").reason
    assert not open_device("cuda").is_host


def test_auto_would_take_the_first_gpu_that_works(machine, monkeypatch):
    monkeypatch.setattr(devices, "AUTO_USES_GPU", True)
    machine(((6, 1), Working()), ((8, 6), Broken()), ((7, 5), last := Working()))
    assert resolve("auto") == ("cuda:2", "")
    assert open_device("auto") is last


@pytest.mark.parametrize(
    ("problem", "reason"),
    [("", "GPU 0 does not work: no kernel image"), ("No cuDNN.", "No cuDNN. Install it.")],
)
def test_auto_would_otherwise_say_why_not(machine, monkeypatch, caplog, problem, reason):
    monkeypatch.setattr(devices, "AUTO_USES_GPU", True)
    machine(((8, 6), Broken()), problem=problem)
    assert resolve("auto") == ("cpu", reason)
    assert reason in caplog.text
    assert open_device("auto").is_host


def test_a_gpu_that_was_asked_for_is_never_replaced_by_the_cpu(monkeypatch):
    monkeypatch.setattr(diagnosis, "diagnose", lambda: diagnosis.Diagnosis((), "No driver."))
    with pytest.raises(DarkloomError, match="No driver"):
        open_device("cuda")
