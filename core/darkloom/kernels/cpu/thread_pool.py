"""Runs a list of jobs on several threads without returning to Python in between.

A thin network has hundreds of kernels of some ten microseconds each, less than it takes to
wake a Python thread. So each thread enters compiled code once and claims parts there. Nobody
waits for a thread that holds no part, so a busy machine slows the pool down but cannot stall it.
"""

import ctypes
import os
import platform
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.compiling import Native
from darkloom.kernels.cpu.instructions import FLOATS, I32, I64, WORDS, call_llvm, instruction
from darkloom.kernels.cpu.jobs import KernelJob, pack

_SPINS_BEFORE_YIELDING = 4000
_WORDS_A_COUNTER = 8  # A cache line each, or the threads would fight over them.
_FLUSH_DENORMALS = 0x8040
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


class Program:
    """Jobs that run in order. Whoever calls it sees to it that calls do not overlap."""

    def __init__(
        self, jobs: Sequence[KernelJob], workspace: Array, scratch: Sequence[Array]
    ) -> None:
        """`scratch` has an array for each thread that may take part."""
        self._keeps_alive = jobs, workspace
        self._records = [
            np.frombuffer(b"".join(pack(job.record, workspace)), np.int64).copy() for job in jobs
        ]
        rows = [
            (job.task.compiled.address, record.ctypes.data, job.parts, job.backwards)
            for job, record in zip(jobs, self._records, strict=True)
        ]
        self._table = np.array(rows, np.int64)
        self._threads = min(len(scratch), max(job.parts for job in jobs))
        self._scratch = scratch
        self._enter = _ENTRY(WORK.compiled.address)

    def __call__(self) -> None:
        # New counters each time: a helper that wakes late must find its own call finished.
        counters = np.zeros((len(self._table), self._threads + 1, _WORDS_A_COUNTER), np.int64)
        for thread in range(1, self._threads):
            _helpers(self._threads - 1).submit(self._work, counters, thread)
        self._work(counters, 0)

    def _work(self, counters: Array, thread: int) -> None:
        table, scratch = self._table.ctypes.data, self._scratch[thread].ctypes.data
        places = (thread, self._threads, _yield_address())
        self._enter(table, len(self._table), counters.ctypes.data, scratch, *places)


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="darkloom-kernels")


if hasattr(os, "register_at_fork"):  # A forked child has the pool but none of its threads.
    os.register_at_fork(after_in_child=_helpers.cache_clear)


@cache
def _yield_address() -> int | None:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value


@instruction((types.int64, WORDS))
def _count_up(builder: Any, counter: Any) -> Any:
    """Returns the count before."""
    return builder.atomic_rmw("add", counter, I64(1), "acq_rel")


@instruction((types.int64, WORDS))
def _read_count(builder: Any, counter: Any) -> Any:
    return builder.load_atomic(counter, "acquire", 8, typ=I64)


@instruction((types.void, types.int64), (types.void, types.int64, types.int64, types.int64, FLOATS))
def _call(builder: Any, address: Any, *values: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.inttoptr(address, signature.as_pointer()), values)


@instruction((types.int32, types.int32, types.int32))
def _change_float_mode(builder: Any, keep: Any, bits: Any) -> Any:
    """Sets the mode to `mode & keep | bits`, and returns the mode before."""
    if not _IS_X86:  # Only x86 processors take a hundred times longer over denormal numbers.
        return I32(0)
    mode = cgutils.alloca_once(builder, I32)
    call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), mode)
    before = builder.load(mode)
    builder.store(builder.or_(builder.and_(before, keep), bits), mode)
    call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), mode)
    return before


def _work(
    table: Any, jobs: int, counters: Any, scratch: Any, thread: int, threads: int, give_way: int
) -> None:
    usual_mode = _change_float_mode(-1, _FLUSH_DENORMALS)
    for job in range(jobs):
        row = table + 4 * job
        function, record, parts, backwards = row[0], row[1], row[2], row[3]
        done = counters + job * (threads + 1) * _WORDS_A_COUNTER
        # A thread takes its own share first, whose data its cache may still hold from the last
        # job, and then helps with the others'.
        for turn in range(threads):
            owner = (thread + turn) % threads
            claimed = done + (owner + 1) * _WORDS_A_COUNTER
            first, last = parts * owner // threads, parts * (owner + 1) // threads
            part = first + _count_up(claimed)
            while part < last:
                _call(function, record, first + last - 1 - part if backwards else part, scratch)
                _count_up(done)
                part = first + _count_up(claimed)
        spins = 0
        while _read_count(done) < parts:
            spins += 1
            if spins > _SPINS_BEFORE_YIELDING:
                _call(give_way)
    _change_float_mode(0, usual_mode)


WORK = Native(_work, WORDS, types.int64, WORDS, FLOATS, types.int64, types.int64, types.int64)
_ENTRY = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 7)  # Calls through ctypes release the GIL.
