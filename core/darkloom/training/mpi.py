"""Ranks that mpirun started. MPI is imported only then.

Every exchange begins with a meeting, and a rank that leaves, for whatever reason, says so in one
last meeting. So wherever the others are waiting for it, they hear why it will not come.
"""

import atexit
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, NoReturn, TypeVar

import msgspec
import numpy as np

from darkloom.errors import Cancelled, DarkloomError
from darkloom.kernels.arrays import Array
from darkloom.kernels.cores import usable_cores
from darkloom.standalone import IS_STANDALONE
from darkloom.training.nccl import GpuAllReduce
from darkloom.training.ranks import ALONE, Departure, Ranks

T = TypeVar("T")

PATIENCE_S = 30 * 60
"""How long rank 0 waits for a rank that died without a word, if the launcher lets the rest live."""
INSTALL = 'Run: pip install ".[mpi]" in Darkloom\'s folder.'

# MPICH and its kin, Open MPI, and Slurm.
_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_LOCAL_RANKS = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")
_SPIN_S, _LONGEST_NAP_S, _NAP_SHARE = 0.002, 0.05, 0.02


class _Farewell(NamedTuple):
    problem: str = ""
    is_stopped: bool = False


def launched_ranks() -> int:
    """How many processes the launcher says that it started."""
    names = (*_SIZES, "SLURM_STEP_NUM_TASKS") if "PMIX_RANK" in os.environ else _SIZES
    return _first_number(names) or 1


@contextmanager
def together() -> Iterator[Ranks]:
    """The ranks of this job. What ends one ends all, and only rank 0 raises it."""
    if launched_ranks() == 1:
        yield ALONE
        return
    ranks = MpiRanks(_start_mpi())
    try:
        yield ranks
    except BaseException as error:
        ranks.leave(error)
        is_explained = isinstance(error, DarkloomError | OSError | MemoryError | Cancelled)
        if not (ranks.rank and is_explained):
            raise
    else:
        ranks.leave(None)


def launch(command: list[str], count: int) -> NoReturn:
    """End this process, and run `command` as this many ranks on this machine."""
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    launcher = shutil.which("mpiexec", path=folders)
    if IS_STANDALONE or launcher is None or find_spec("mpi4py") is None:
        raise DarkloomError(f"Several GPUs need mpi4py and mpiexec. {INSTALL}")
    words = [launcher, "-n", str(count), *command]
    if sys.platform == "win32":
        sys.exit(subprocess.call(words))
    os.execv(launcher, words)  # So that signals reach the launcher.


def _first_number(names: tuple[str, ...]) -> int:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), 0)


def _start_mpi() -> Any:
    started = f"This is one of {launched_ranks()} processes that were started together"
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # The second, if it finds no MPI library.
        problem = f"{started}, which needs mpi4py and an MPI library. {INSTALL}"
        raise _once_a_machine(problem) from error
    if MPI.COMM_WORLD.size != launched_ranks():
        raise _once_a_machine(
            f"{started}, but mpi4py's {MPI.get_vendor()[0]} does not see the others. "
            "Use the mpirun that belongs to that library."
        )
    return MPI


def _once_a_machine(problem: str) -> BaseException:
    return SystemExit() if _first_number(_LOCAL_RANKS) else DarkloomError(problem)


class MpiRanks(Ranks):
    def __init__(self, mpi: Any) -> None:
        self._mpi, self._world = mpi, mpi.COMM_WORLD
        self.rank, self.count = self._world.rank, self._world.size
        self._is_over = self._is_broken = False
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        self._machine = machine = str(mpi.Get_processor_name())
        places = self.gather((machine, cores), tuple[str, list[int]])
        self.local_rank = sum(name == machine for name, _ in places[: self.rank])
        # A launcher may have given each rank cores of its own already.
        self.cores = max(1, usable_cores() // places.count((machine, cores)))

    def gather(self, value: T, kind: type[T]) -> list[T]:
        messages = self._meet(msgspec.msgpack.encode(value))
        return [msgspec.msgpack.decode(message, type=kind) for message in messages]

    def add_up(self, array: Array) -> None:
        self._meet()
        if isinstance(array, np.ndarray):
            self._add_up_on_host(array)
        else:
            self._gpu_sums.add_up(array)

    def broadcast(self, array: Array) -> None:
        self._meet()
        self._world.Bcast(array)

    def leave(self, error: BaseException | None) -> None:
        if self._is_broken:  # A meeting was given up, and MPI's own ending would wait for it.
            atexit.register(self._world.Abort, 1)
        elif not self._is_over:
            self._exchange(msgspec.msgpack.encode(self._farewell(error)), is_leaving=True)

    def _farewell(self, error: BaseException | None) -> _Farewell:
        if error is None or isinstance(error, Cancelled | KeyboardInterrupt):
            return _Farewell(is_stopped=error is not None)
        problem = str(error) if isinstance(error, DarkloomError | OSError) else repr(error)
        return _Farewell(f"Rank {self.rank}, on {self._machine}, failed: {problem}")

    @cached_property
    def _gpu_sums(self) -> GpuAllReduce:
        return GpuAllReduce(self, self._add_up_on_host)

    def _add_up_on_host(self, array: Array) -> None:
        self._world.Allreduce(self._mpi.IN_PLACE, array)

    def _meet(self, message: bytes = b"") -> list[bytes]:
        messages, leaving = self._exchange(message, is_leaving=False)
        if not leaving:
            return messages
        farewell = msgspec.msgpack.decode(messages[leaving[0]], type=_Farewell)
        raise Departure(farewell.problem or f"Rank {leaving[0]} has stopped.", farewell.is_stopped)

    def _exchange(self, message: bytes, is_leaving: bool) -> tuple[list[bytes], list[int]]:
        """Every rank's message, and the ranks for which it is the last."""
        own = np.array([len(message), is_leaving], np.int64)
        heads = np.empty((self.count, 2), np.int64)
        self._wait(self._world.Iallgather(own, heads))
        sizes, leaving = heads[:, 0].tolist(), np.flatnonzero(heads[:, 1]).tolist()
        joined = bytearray(sum(sizes))
        if joined:
            self._world.Allgatherv(message, (joined, sizes))
        self._is_over = bool(leaving)
        spans = pairwise(accumulate(sizes, initial=0))
        return [bytes(joined[start:stop]) for start, stop in spans], leaving

    def _wait(self, request: Any) -> None:
        """MPI's own waiting would keep a core busy, all through a validation or a pause."""
        began = time.monotonic()
        self._is_broken = True
        while not request.Test():
            waited_s = time.monotonic() - began
            if waited_s > PATIENCE_S and not self.rank:
                silence = f"Another rank has not answered for {PATIENCE_S // 60} minutes."
                raise Departure(silence, is_stopped=False)
            time.sleep(min(waited_s * _NAP_SHARE, _LONGEST_NAP_S) if waited_s > _SPIN_S else 0)
        self._is_broken = False
