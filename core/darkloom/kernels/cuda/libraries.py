"""Finding NVIDIA's libraries where CuPy finds them: in wheels, in conda or on the system."""

import ctypes
from pathlib import Path
from typing import Any


def load(name: str) -> Any:
    from cuda import pathfinder

    return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib(name).abs_path)


def has_headers() -> bool:
    from cuda import pathfinder

    folder = pathfinder.find_nvidia_header_directory("cudart")
    return folder is not None and (Path(folder) / "cuda_fp16.h").is_file()
