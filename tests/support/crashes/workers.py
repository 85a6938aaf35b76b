"""Kills a run's workers again and again, and resumes each from the real window."""

import itertools
import multiprocessing
import signal
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from random import Random

from PySide6.QtWidgets import QApplication

from darkloom.datasets.formats import export_dataset
from darkloom.project.training import new_run
from darkloom.runs import launch
from darkloom.runs.checkpoint import read_checkpoint
from darkloom.runs.monitor import RunMonitor, RunState
from darkloom.runs.request import Settings
from darkloom_app.open_project import run_watch
from support.blocks import blocks_dataset
from support.crashes import Waiter, be_trial
from support.labels import project_of
from support.runs import tiny_cfg
from support.user import WORKER_PATIENCE_MS, User

DOOMED = f"{__package__}.doomed"
STEPS_A_KILL = 4
KILLS_A_RUN = 50
# Where a worker may die, and in which of its first entries into that function.
PLACES = {
    "TrainingLoop.__init__": 1,
    "RecipeTrainer.step": 4,
    "write_checkpoint": 3,
    "Network.save": 4,
    "EventWriter.write": 10,
    "TrainingLoop._save_and_validate": 1,
}

forks = multiprocessing.get_context("forkserver")


def call(name, *arguments):
    return getattr(__import__(DOOMED, fromlist=[name]), name)(*arguments)


class Worker:
    """Stands in for the `Popen` of the worker's command."""

    def __init__(self, run, moment):
        self._process = forks.Process(target=call, args=("work_until", run.folder, *moment))
        self._process.start()
        self.pid, self.status = self._process.pid, None

    def wait(self):
        self._process.join()
        self.status = self._process.exitcode
        return self.status


class Trial:
    def __init__(self, folder, seed):
        self.folder, self.random, self.tally = folder, Random(seed), Counter()
        export_dataset(blocks_dataset(folder / "drawn"), folder / "labelled", "coco")
        project_of(folder / "project", folder / "labelled").close()
        self.user = User(Waiter())
        self.user.start(folder / "project")
        self.user.click("Train")
        launch._spawn_detached = self._spawn

    def _spawn(self, command, run, background):
        self.worker = Worker(run, self.moment)
        return self.worker

    def train(self, kills):
        """One run, to its end. Returns the number of kills, since it may end before the last."""
        model, seed = str(tiny_cfg(self.folder)), self.random.randrange(1000)
        settings = Settings(model=model, steps=STEPS_A_KILL * kills + 20, threads=1, seed=seed)
        unbroken, self.run = (new_run(self.user.project, settings) for _ in range(2))
        with ProcessPoolExecutor(1, forks) as pool:
            lengths = pool.submit(call, "calls_in", unbroken.folder, PLACES).result()
        self.checkpoint, self.charts, done = 0, ([], []), 0
        while done < kills:
            place = self.random.choice([*PLACES])
            entries, calls = (
                self.random.randint(1, PLACES[place]),
                self.random.randrange(lengths[place]),
            )
            if self._resume(place, entries, calls) == RunState.FINISHED:
                break
            self._judge(place)
            done += 1
        else:
            assert self._resume(None, 0, 0) == RunState.FINISHED
        self._compare(unbroken)
        return done

    def _resume(self, *moment):
        self.moment, self.worker = moment, None
        self._await_window()
        self.user.click("Resume")
        self.user.wait_until(
            lambda: self.worker and self.worker.status is not None, WORKER_PATIENCE_MS
        )
        state = self._await_window()
        assert (self.worker.status, state) in [(-signal.SIGKILL, "died"), (0, "finished")], (
            self.user.text()
        )
        self.user.read("Training was interrupted" if self.worker.status else "Training finished")
        return state

    def _await_window(self):
        def is_up_to_date():
            view = self.user.workspace.runs.current
            monitor.poll()
            is_ours = view and view.run == self.run and not view.state.is_active
            return is_ours and (view.state, view.history) == (monitor.state, monitor.history)

        monitor = RunMonitor(self.run)
        self.user.wait_until(is_up_to_date)
        return monitor.state

    def _judge(self, place):
        self.tally[place] += 1
        self.tally["(left half a file)"] += any(self.run.folder.glob(".*.part"))
        weights = list(self.run.folder.glob("*.weights"))
        assert {file.stat().st_size for file in weights} <= {self._weights_bytes}
        if self.run.state_file.exists():
            checkpoint = read_checkpoint(self.run.state_file)
            assert checkpoint.is_finite and checkpoint.step >= self.checkpoint
            self.checkpoint = checkpoint.step
        self._check_charts()

    @property
    def _weights_bytes(self):
        return (self.run.folder.parent / "run-001" / "last.weights").stat().st_size

    def _check_charts(self):
        """Every step up to the checkpoint has its point, which never changes again."""
        history = self.user.workspace.runs.current.history
        steps = [point.step for point in history.progress]
        assert steps == list(range(1, len(steps) + 1)) and len(steps) >= self.checkpoint
        scores, losses = (list(self.user.find(name).points) for name in ("Score", "Loss"))
        assert (len(scores), len(losses)) == (len(history.validations), len(steps))
        for before, now in zip(self.charts, (scores, losses), strict=True):
            assert now[: len(before)] == before
        self.charts = scores, losses[: self.checkpoint]

    def _compare(self, unbroken):
        def outcome(run):
            history = RunMonitor(run).history
            return (
                [(point.step, point.loss) for point in history.progress],
                [(point.step, point.scores, point.best) for point in history.validations],
                history.preview,
                sorted(file.name for file in run.folder.iterdir() if file != run.control_file),
                run.last_weights.read_bytes(),
                run.best_weights.read_bytes(),
            )

        self._check_charts()
        for number, ours, theirs in zip(itertools.count(), outcome(self.run), outcome(unbroken)):
            assert ours == theirs, f"Part {number} of the outcome differs: {str(ours)[:500]}"


def trial(folder, kills, seed):
    forks.set_forkserver_preload(["__main__", __spec__.name, DOOMED])
    QApplication([])
    run_watch.BUSY_INTERVAL_MS = run_watch.IDLE_INTERVAL_MS = 100
    killer = Trial(folder, seed)
    while kills:
        kills -= killer.train(min(kills, KILLS_A_RUN))
    return dict(sorted(killer.tally.items()))


if __name__ == "__main__":
    be_trial(trial)
