"""What the GPU tests need, and why they skip when it is missing."""

import os
import shutil
import sys
from functools import cache

import pytest


def real_cupy_or_skip():
    """CuPy imports, and NVRTC compiles, with no card or driver."""
    return _real_cupy() or _skip("needs CuPy and NVRTC: uv sync --group cuda-check")


def simulator_or_skip(monkeypatch):
    real = real_cupy_or_skip()
    if sys.platform != "linux" or not shutil.which("g++"):
        _skip("needs Linux and g++, to run CUDA source on the CPU")
    from support.simulator import plug_in

    return plug_in(monkeypatch, real)


def gpu_or_skip():
    real = _real_cupy()
    if not (real and real.cuda.is_available()):
        pytest.skip("needs an NVIDIA GPU and CuPy")
    return real


@cache
def _real_cupy():
    try:
        import cupy
    except ImportError:
        return None
    return cupy


def _skip(reason):
    (pytest.fail if os.environ.get("DARKLOOM_TEST_CUDA_SOURCE") else pytest.skip)(reason)
