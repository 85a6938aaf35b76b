"""Whether an NVIDIA GPU can be used, and if not, why and what to install. CuPy is not imported."""

import ctypes
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import msgspec

from darkloom import standalone
from darkloom.errors import DarkloomError
from darkloom.kernels.cuda import driver, libraries
from darkloom.kernels.cuda.driver import Gpu

UNTRIED = "Darkloom's GPU code has never been run on a real card."

_TURING = 7, 5
_OLDEST_CUPY = 14
_CUDNN = 9
_OLDEST_DRIVERS = {12: 525, 13: 580}
"""By the version of CUDA. Each has an extra."""
_CUPYS = {"cupy-cuda11x": 11, "cupy-cuda12x": 12, "cupy-cuda13x": 13, "cupy": None}
"""By distribution, the CUDA that it was built for. Conda's name does not say."""
_PATIENCE_S = 60


@dataclass(frozen=True)
class Diagnosis:
    gpus: tuple[Gpu, ...] = ()
    problem: str = ""
    """Why no GPU can be used. Empty if one can."""
    remedy: str = ""
    versions: tuple[tuple[str, str], ...] = ()
    """Of the driver and the libraries, as far as they were found."""

    @property
    def usable(self) -> list[int]:
        """The numbers of the GPUs that can be used."""
        gpus = () if self.problem else self.gpus
        return [index for index, gpu in enumerate(gpus) if gpu.capability >= _TURING]

    @property
    def advice(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class _Unusable(Exception):
    def __init__(self, problem: str, remedy: str = "") -> None:
        self.problem, self.remedy = problem, remedy


def require_gpu(index: int = 0) -> None:
    found = diagnose()
    if found.problem:
        raise DarkloomError(f"The GPU cannot be used. {found.advice}")
    if index not in range(len(found.gpus)):
        gpus = ", ".join(f"{number} ({it.name})" for number, it in enumerate(found.gpus))
        raise DarkloomError(f"There is no GPU {index}. This computer has {gpus}.")
    if index not in found.usable:
        raise DarkloomError(_too_old(found.gpus[index]))


@cache
def diagnose() -> Diagnosis:
    """Where there is a GPU, this loads NVIDIA's libraries into the process."""
    gpus: tuple[Gpu, ...] = ()
    versions: dict[str, str] = {}
    try:
        found = _working_driver()
        gpus, versions["driver"] = found.gpus, "CUDA {}.{}".format(*found.cuda)
        _check_driver(found)
        cuda = _check_cupy(min(found.cuda[0], max(_OLDEST_DRIVERS)), versions)
        _check_libraries(cuda, versions)
    except _Unusable as fault:
        return Diagnosis(gpus, fault.problem, fault.remedy, tuple(versions.items()))
    return Diagnosis(gpus, versions=tuple(versions.items()))


def diagnose_apart() -> Diagnosis:
    """The same from a child process, because a broken library can hang or abort its process."""
    if standalone.IS_STANDALONE or not _has_driver():
        return diagnose()
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_S,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.TimeoutExpired:
        return Diagnosis((), "NVIDIA's driver does not answer.", "Restart the computer.")
    if child.returncode:
        last_words = "".join(child.stderr.decode(errors="replace").strip().splitlines()[-1:])
        problem = f"NVIDIA's libraries crash when they are loaded. {last_words}".strip()
        return Diagnosis((), problem, "Install Darkloom in a new virtual environment.")
    return msgspec.json.decode(child.stdout.splitlines()[-1], type=Diagnosis)


def _has_driver() -> bool:
    try:
        driver.load()
    except OSError:
        return False
    return True


def _working_driver() -> driver.Driver:
    if standalone.IS_STANDALONE:
        raise _Unusable(standalone.CPU_ONLY)
    try:
        found = driver.find_driver()
    except driver.DriverError as error:
        raise _Unusable(
            f"NVIDIA's driver does not start ({error}).",
            "Restart the computer, and if that does not help, install the driver again.",
        ) from error
    if found is None and driver.is_gpu_plugged_in():
        raise _Unusable(
            "There is an NVIDIA card, but no driver for it.",
            f"Install NVIDIA's driver, version {_OLDEST_DRIVERS[13]} or later. "
            "A container must be started with --gpus all.",
        )
    if found is None:
        raise _Unusable("No NVIDIA card or driver was found.")
    return found


def _check_driver(found: driver.Driver) -> None:
    if not found.gpus:
        raise _Unusable(
            "NVIDIA's driver sees no card.",
            "If there is one, check that CUDA_VISIBLE_DEVICES does not hide it.",
        )
    if (newest := max(found.gpus, key=lambda gpu: gpu.capability)).capability < _TURING:
        raise _Unusable(_too_old(newest))
    if found.cuda[0] < min(_OLDEST_DRIVERS):
        raise _Unusable(
            "NVIDIA's driver is too old: it runs only CUDA {}.{}.".format(*found.cuda),
            f"Update it to version {_OLDEST_DRIVERS[13]} or later.",
        )


def _too_old(gpu: Gpu) -> str:
    return f"The {gpu.name} is too old. Darkloom needs a GTX 16 or RTX 20 (Turing), or later."


def _check_cupy(newest_cuda: int, versions: dict[str, str]) -> int | None:
    """Returns the CUDA that the one CuPy was built for."""
    installed = {name: version for name in _CUPYS if (version := _version_of(name))}
    versions.update(installed)
    if not installed:
        raise _Unusable("CuPy is not installed.", _install(newest_cuda))
    afresh = _install(newest_cuda, *installed)
    if len(installed) > 1:
        raise _Unusable(f"{' and '.join(installed)} overwrite each other.", afresh)
    ((name, version),) = installed.items()
    if int(version.partition(".")[0]) < _OLDEST_CUPY:
        raise _Unusable(f"CuPy {version} is too old.", afresh)
    if (cuda := _CUPYS[name]) and cuda > newest_cuda:
        raise _Unusable(
            f"CuPy is built for CUDA {cuda}, but the driver runs only CUDA {newest_cuda}.",
            f"Update the driver to version {_OLDEST_DRIVERS[cuda]} or later, or change CuPy. "
            + afresh,
        )
    return cuda


def _check_libraries(cuda: int | None, versions: dict[str, str]) -> None:
    install = _install(cuda or max(_OLDEST_DRIVERS))
    nvrtc, major, minor = _library("nvrtc", "NVRTC", install), ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    versions["NVRTC"] = f"{major.value}.{minor.value}"
    if major.value != (cuda := cuda or major.value):
        raise _Unusable(
            f"CuPy is built for CUDA {cuda}, but the NVRTC that it finds is {versions['NVRTC']}.",
            f"Start a new virtual environment. {_install(cuda)}",
        )
    if not libraries.has_headers():
        raise _Unusable("CUDA's header files are missing.", install)
    _library("cublas", "cuBLAS", install)
    cudnn = _library("cudnn", f"cuDNN {_CUDNN}", install)
    version, built_for = cudnn.cudnnGetVersion(), cudnn.cudnnGetCudartVersion() // 1000
    versions["cuDNN"] = f"{version // 10000}.{version // 100 % 100}.{version % 100}"
    if built_for != cuda:
        raise _Unusable(
            f"CuPy is built for CUDA {cuda}, but cuDNN for CUDA {built_for}.",
            _install(cuda, "nvidia-cudnn-cu12", "nvidia-cudnn-cu13"),
        )


def _library(name: str, title: str, remedy: str) -> Any:
    try:
        return libraries.load(name)
    except (ImportError, OSError, RuntimeError) as error:
        raise _Unusable(f"{title} is missing, or cannot be loaded.", remedy) from error


def _version_of(distribution: str) -> str | None:
    return next((it.version for it in metadata.distributions(name=distribution)), None)


def _install(cuda: int, *unwanted: str) -> str:
    removal = f"  pip uninstall {' '.join(unwanted)}\n" if unwanted else ""
    return f'In Darkloom\'s folder, run:\n{removal}  pip install ".[cuda{cuda}]"'


if __name__ == "__main__":
    print(msgspec.json.encode(diagnose()).decode())
