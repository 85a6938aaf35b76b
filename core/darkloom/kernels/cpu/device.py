"""The CPU as a device: tuned kernels where they apply, portable ones elsewhere."""

from collections.abc import Callable, Sequence
from itertools import groupby

from darkloom.kernels.arrays import Array, aligned_empty
from darkloom.kernels.base import Call, Device
from darkloom.kernels.cores import usable_cores
from darkloom.kernels.cpu import (
    convolution,
    elementwise,
    heads,
    mask_loss,
    muon,
    normalization,
    pooling,
    updates,
)
from darkloom.kernels.cpu.jobs import TASKS, KernelJob, Workspace
from darkloom.kernels.cpu.thread_pool import WORK, Program
from darkloom.progress import OnProgress, reported

BINDERS: dict[str, Callable[..., list[KernelJob] | None]] = {
    binder.__name__: binder
    for binder in (
        convolution.convolve,
        convolution.convolve_backward,
        convolution.convolve_gradient,
        elementwise.activate,
        elementwise.activate_backward,
        elementwise.add_maps,
        elementwise.copy,
        heads.yolo_output,
        mask_loss.mask_loss,
        muon.muon,
        normalization.measure_batch,
        normalization.normalize,
        normalization.normalize_backward,
        pooling.max_pool,
        pooling.max_pool_backward,
        pooling.repeat_pixels,
        updates.adamw,
        updates.update_ema,
    )
}
"""By the name of the portable kernel that each replaces."""

_MOST_DEFAULT_THREADS = 16  # Past this, threads of a small network mostly wait for each other.


class Cpu(Device):
    """One for each network, whose plans share its workspace and so must not run at once."""

    spare_floats = 80_000_000

    def __init__(self, threads: int | None = None) -> None:
        cores = usable_cores()
        self.threads = min(threads or _MOST_DEFAULT_THREADS, cores)
        self._workspace = aligned_empty(0)
        self._scratch: list[Array] = []

    def bind(self, calls: Sequence[Call]) -> list[Callable[[], None]]:
        """Each unbroken run of tuned kernels becomes one program."""
        spaces = [Workspace() for _ in calls]
        tuned = [_jobs_for(call, space) for call, space in zip(calls, spaces, strict=True)]
        needed = max((space.size for space in spaces), default=0)
        if needed > self._workspace.size:
            self._workspace = aligned_empty(needed)
        scratch = self._scratch_for([job for jobs in tuned for job in jobs])
        runnables: list[Callable[[], None]] = []
        for is_tuned, run in groupby(zip(calls, tuned, strict=True), lambda pair: bool(pair[1])):
            if is_tuned:
                jobs = [job for _, jobs in run for job in jobs]
                runnables.append(Program(jobs, self._workspace, scratch))
            else:
                runnables += [call.bound() for call, _ in run]
        return runnables

    def prepare(self, on_progress: OnProgress) -> None:
        activity = "Preparing the engine for this processor"
        for native in reported([WORK, *TASKS], activity, on_progress):
            _ = native.compiled

    def _scratch_for(self, jobs: Sequence[KernelJob]) -> list[Array]:
        """A late helper thread of one program holds no part, so the next may reuse its memory."""
        needed = max((job.scratch for job in jobs), default=0)
        if len(self._scratch) != self.threads or needed > self._scratch[0].size:
            self._scratch = [aligned_empty(needed) for _ in range(self.threads)]
        return self._scratch


def _jobs_for(call: Call, workspace: Workspace) -> list[KernelJob]:
    binder = BINDERS.get(call.kernel.__name__)
    return (binder(workspace, **call.arguments) if binder else None) or []
