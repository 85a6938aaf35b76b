"""Our CUDA source, compiled by g++ to run on the CPU, and by NVRTC to prove that it can be."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from functools import cache, partial
from io import StringIO
from math import prod
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.lib.array_utils import byte_bounds

from support.simulator.arrays import DeviceArray
from support.simulator.gpu import GPU, GpuError

OLDEST_ARCHITECTURE = "75"

_ADDED_BY_CUPY = "-ftz=true", "--device-as-default-execution-space"
_HERE = Path(__file__).parent
_FLAGS = ["-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fno-strict-aliasing", "-fno-gnu-unique"]
# These make the compiler report each access to threads.cpp, which knows what is allowed.
_WATCHED = [
    "-fsanitize=kernel-address,alignment",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
]


def compile_with_nvrtc(real, code, options, functions, target=f"compute_{OLDEST_ARCHITECTURE}"):
    """Returns the compiler's log. CuPy's public function for this asks the driver for a GPU.

    A target of "sm_N" goes on to machine code, which takes as long again.
    """
    log = StringIO()
    core = real._core.core
    options = core.add_runtime_include_dirs(core.assemble_cupy_compiler_options(options))
    options = *options, *_ADDED_BY_CUPY
    method = "cubin" if target.startswith("sm_") else "ptx"
    program = real.cuda.compiler._NVRTCProgram(code, name_expressions=functions, method=method)
    program.compile((*options, f"-arch={target}"), log)
    return log.getvalue()


def raw_module_class(real):
    class RawModule:
        def __init__(self, *, code, options=(), name_expressions=()):
            self._code, self._options, self._names = code, options, name_expressions

        def get_function(self, name):
            assert name in self._names
            source = f"{self._code}\nSIMULATE({name})\n"
            check = partial(compile_with_nvrtc, real, self._code, self._options, [name])
            _runtime()
            return Kernel(name, _library(source, _WATCHED, check))

    return RawModule


class Kernel:
    def __init__(self, name, library):
        self._name, self._library = name, library
        library.parameters.restype = ctypes.c_char_p
        self._parameters = library.parameters().decode().split()

    def __call__(self, grid, block, args, stream=None):
        grid, block = ((*it, 1, 1)[:3] for it in (grid, block))
        if min(grid + block) < 1 or prod(block) > 1024 or max(grid[1:]) > 65535 or block[2] > 64:
            raise GpuError(f"{self._name} cannot have a grid of {grid} and blocks of {block}.")
        given = [_kind(it) for it in args]
        if given != self._parameters:
            raise GpuError(f"{self._name} takes {self._parameters}, but was given {given}.")
        values = [_as_bytes(it) for it in args]
        arrays = [it.memory for it in args if isinstance(it, DeviceArray)]
        GPU.enqueue(partial(self._run, grid + block, values, arrays), stream)

    def _run(self, dimensions, values, arrays):
        spans = np.array([byte_bounds(it) for it in arrays], np.uint64)
        fault = _runtime().simulate(
            self._library.run_thread,
            (ctypes.c_char_p * len(values))(*values),
            (ctypes.c_uint * 6)(*dimensions),
            spans.ctypes,
            len(spans),
        )
        if fault:
            raise GpuError(f"{self._name}: {fault.decode()}")


def _kind(argument):
    """As SIMULATE describes a parameter. CuPy passes Python's numbers as 64 bits."""
    if argument is None or isinstance(argument, DeviceArray):
        return "pointer"
    if isinstance(argument, np.ndarray) and argument.size != 1:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    dtype = np.asarray(argument).dtype
    kind = {"b": "int", "i": "int", "u": "int", "f": "float"}.get(dtype.kind, "struct")
    return f"{kind}{8 * dtype.itemsize}"


def _as_bytes(argument):
    if argument is None or isinstance(argument, DeviceArray):
        argument = np.uint64(0 if argument is None else argument.data.ptr)
    return np.asarray(argument).tobytes()


@cache
def _runtime():
    library = _library((_HERE / "threads.cpp").read_text(), ["-O2"], mode=ctypes.RTLD_GLOBAL)
    library.simulate.restype = ctypes.c_char_p
    return library


def _library(source, flags, check=lambda: None, mode=ctypes.RTLD_LOCAL):
    headers = [path.read_text() for path in sorted(_HERE.glob("*.h"))]
    digest = hashlib.sha256(repr((source, flags, headers)).encode()).hexdigest()
    path = Path(os.environ["NUMBA_CACHE_DIR"], "simulator", f"{digest[:24]}.so")
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            check()
            _build(source, flags, path)
    return ctypes.CDLL(path, mode)


def _build(source, flags, path):
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        # Two steps, since linking with the sanitisers' flags would bring in their own libraries.
        compile_ = ["g++", *_FLAGS, *flags, "-I", _HERE, "-c", "-o", "code.o", "-x", "c++", "-"]
        for command in (compile_, ["g++", "-shared", "-o", "code.so", "code.o"]):
            done = subprocess.run(command, input=source, capture_output=True, text=True, cwd=folder)
            if done.returncode:
                raise GpuError(done.stderr)
        Path(folder, "code.so").replace(path)
