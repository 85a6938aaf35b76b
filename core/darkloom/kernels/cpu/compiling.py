"""Compiling kernels with Numba, once for each machine and version of their source."""

import hashlib
import os
import threading
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.caching import UserWideCacheLocator

_F = TypeVar("_F", bound=Callable[..., Any])
_CONFIG_LOCK = threading.Lock()
_HELPER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def inlined(function: _F) -> _F:
    """A helper of kernels. It cannot be called from Python."""
    return cast(_F, numba.njit(forceinline=True, **_HELPER)(function))


def called(function: _F) -> _F:
    """A helper that does enough work to be worth a call, and so is compiled fewer times."""
    return cast(_F, numba.njit(**_HELPER)(function))


class Native:
    """A C function, compiled or fetched from the cache when it is first needed."""

    def __init__(self, function: Callable[..., None], *parameters: Any) -> None:
        self._function, self._signature = function, numba.types.void(*parameters)

    @cached_property
    def compiled(self) -> Any:
        # The setting is global, and the user's own Numba code should not land in our folder.
        with _CONFIG_LOCK:
            usual = numba.config.CACHE_LOCATOR_CLASSES
            numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{CacheLocator.__name__}"
            try:
                options = {"cache": _can_write(cache_folder()), "error_model": "numpy"}
                return numba.cfunc(self._signature, **options)(self._function)
            finally:
                numba.config.CACHE_LOCATOR_CLASSES = usual


class CacheLocator(UserWideCacheLocator):  # type: ignore[misc]
    """Numba's own go by the source's path, and in a standalone app by which program started.

    With this one, an app that is moved, and the two programs of one app, share their kernels.
    """

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def get_source_stamp(self) -> str:
        return cache_folder().name


@cache
def cache_folder() -> Path:
    """Named after all our kernels' source, since Numba misses edits to a callee's file."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    assert sources, "A standalone app must hold this package as source files."
    digest = hashlib.sha256(b"".join([numba.__version__.encode(), *sources])).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("darkloom", False)
    return Path(root, "kernels", digest[:16])


def _can_write(folder: Path) -> bool:
    """If not, as with a read-only home, each process compiles for itself."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)
