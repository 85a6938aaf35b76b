"""The short training with which `darkloom doctor` tests a GPU."""

import pytest

from darkloom import DarkloomError
from darkloom.kernels.cuda import device
from darkloom.training import self_test


def test_a_working_gpu_passes(cupy):
    assert self_test.check(0) is None


def test_a_wrong_kernel_is_found(simulator, monkeypatch):
    def without_the_first_row(workspace, dy, winners, dx, **others):
        (launch,) = right(workspace, dy=dy, winners=winners, dx=dx, **others)
        return [launch, lambda: dx[:, 0].fill(0)]

    right = device.BINDERS["max_pool_backward"]
    monkeypatch.setitem(device.BINDERS, "max_pool_backward", without_the_first_row)
    monkeypatch.setattr(self_test, "_STEPS", 1)
    with pytest.raises(DarkloomError, match=r"In float32, the gradient of layer 0 is .*% from"):
        self_test.check(0)


def test_the_child_process_passes_on_a_gpu(gpu):
    assert self_test.check_apart(0) is None


def test_the_child_process_says_why_it_failed():
    with pytest.raises(DarkloomError, match=r"GPU|NVIDIA|CuPy|pip install"):
        self_test.check_apart(999)
