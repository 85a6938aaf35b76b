"""state.npz: all that a resume needs, in one file that is replaced atomically.

The step also fixes the random state, since batches are a function of it, and the position in
the events, since later points are void.
"""

from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from darkloom.errors import FileError
from darkloom.files import atomic_write

_TRAINER = "trainer."


class Checkpoint(NamedTuple):
    step: int
    elapsed_s: float
    trainer: dict[str, NDArray[Any]]

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.trainer.values())


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    arrays = {_TRAINER + name: array for name, array in checkpoint.trainer.items()}
    arrays |= {"step": np.array(checkpoint.step), "elapsed_s": np.array(checkpoint.elapsed_s)}
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            names = (name for name in arrays if name.startswith(_TRAINER))
            trainer = {name.removeprefix(_TRAINER): arrays[name] for name in names}
            return Checkpoint(int(arrays["step"]), float(arrays["elapsed_s"]), trainer)
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        problem = "is damaged, so the run cannot be resumed. Its .weights files are unaffected."
        raise FileError(path, problem) from error
