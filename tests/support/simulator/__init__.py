"""A strict stand-in for CuPy that runs on the CPU, so that the GPU path is tested without a GPU.

It runs our real CUDA source, and refuses what CuPy or a GPU would. It knows nothing of speed.
"""

import sys
from functools import cache
from types import ModuleType, SimpleNamespace

from darkloom.kernels.cuda import diagnosis
from darkloom.kernels.cuda.driver import Gpu
from support.simulator import arrays, cudnn, gpu, kernels


def plug_in(monkeypatch, real):
    """From now on, the product finds a GPU. Returns what it gets by importing CuPy."""
    module = simulated_cupy(real)
    module.gpu.reset()
    module.cudnn = cudnn.install(monkeypatch)
    found = diagnosis.Diagnosis((Gpu("Simulator", (7, 5), gpu.MEMORY_BYTES),))
    monkeypatch.setattr(diagnosis, "diagnose", lambda: found)
    monkeypatch.setitem(sys.modules, "cupy", module)
    return module


@cache
def simulated_cupy(real):
    """It offers only what the `real` module has, and takes only the same arguments."""
    module = ModuleType("cupy")
    module.__getattr__ = lambda name: arrays.counterpart(real, name)
    module.__version__, module.gpu = real.__version__, gpu.GPU
    module.ndarray, module.RawModule = arrays.DeviceArray, kernels.raw_module_class(real)
    module.asarray, module.array, module.asnumpy = arrays.asarray, arrays.array, arrays.asnumpy
    module.get_default_memory_pool = gpu.MemoryPool
    module.random = SimpleNamespace(default_rng=arrays.Generator)
    module.cuda = SimpleNamespace(
        Device=gpu.Device,
        Event=gpu.Event,
        Stream=gpu.Stream,
        alloc_pinned_memory=gpu.GPU.pinned,
        driver=SimpleNamespace(ctxGetCurrent=lambda: 0),
        get_current_stream=gpu.current_stream,
        memory=SimpleNamespace(OutOfMemoryError=gpu.OutOfMemoryError),
        runtime=gpu.runtime(real.cuda.runtime),
    )
    # Now, since a part of CuPy that is imported late would take the stand-in for the whole.
    arrays.DeviceArray.real, arrays.Generator.real = real, real.random.Generator
    return module
