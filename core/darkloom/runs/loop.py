"""The training loop: steps, validations and checkpoints, until the budget is spent."""

import math
from pathlib import Path
from statistics import fmean

from darkloom.datasets.records import Split
from darkloom.errors import Cancelled, DarkloomError
from darkloom.evaluation.pictures import ValidationSet
from darkloom.evaluation.scores import Scores
from darkloom.inference.detector import Detector
from darkloom.kernels.devices import prepare
from darkloom.runs import events
from darkloom.runs.channel import Channel
from darkloom.runs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from darkloom.runs.folder import Run
from darkloom.runs.timetable import Clock, Timetable
from darkloom.training.loader import Examples, Loader
from darkloom.training.recipe import BATCH, RecipeTrainer

CHECKPOINT_INTERVAL_S = 30

# Reports come less often as a run goes on, so that a night's events stay few.
_REPORT_INTERVALS_S = (0.25, 3.0)
_REPORTS = 500


class TrainingLoop:
    """Making one does the slow preparation, which the run's clock does not count."""

    def __init__(self, run: Run, channel: Channel) -> None:
        self._run, self._channel = run, channel
        self._settings = settings = run.request().settings
        dataset = run.dataset()
        self._classes = dataset.classes
        prepare(settings.device, channel.on_progress)
        channel.on_progress("Loading the model", 0, 0)
        counts = dataset.class_counts(Split.TRAIN)
        self._trainer = RecipeTrainer(
            run.cfg, counts, settings.seed, settings.device, settings.threads
        )
        self._step, self._saved_at_s = self._restore()
        for note in self._trainer.network.notes:
            channel.emit(events.Note(note))
        size, on_unreadable = self._trainer.input_size, channel.on_unreadable
        self._examples = Examples(dataset.labelled(Split.TRAIN), size, on_unreadable)
        self._validation = ValidationSet(
            dataset.labelled(Split.VAL), self._classes, size, on_unreadable, channel.on_progress
        )
        if not self._validation:
            channel.emit(events.Note("There are no validation pictures, so there are no scores."))
        self._timetable = Timetable(settings, len(self._validation) / BATCH)
        self._losses: list[float] = []
        self._reported_at_s = -math.inf
        self._clock = Clock(max(self._saved_at_s, self._last_validation[1]))

    def run(self) -> None:
        """Train to the end. On a command to stop, write a checkpoint and raise `Cancelled`."""
        size, channels = self._trainer.input_size, self._trainer.channels
        with Loader(self._examples, BATCH, size, channels, self._settings.seed) as loader:
            while (fraction := self._timetable.fraction(*self._now)) < 1:
                if self._channel.command() != "go":
                    self._rest()
                elif self._validation_is_due():
                    self._save_and_validate()
                else:
                    self._train(loader, fraction)
        self._save_and_validate()

    def _restore(self) -> tuple[int, float]:
        """Load the checkpoint, first making one if need be. Returns its step and its time."""
        if self._run.state_file.exists():
            checkpoint = read_checkpoint(self._run.state_file)
            self._trainer.restore(checkpoint.trainer)
        else:
            self._load_pretrained()
            checkpoint = Checkpoint(0, 0.0, self._trainer.state())
            write_checkpoint(self._run.state_file, checkpoint)
        self._channel.emit(events.Resumed(checkpoint.step))
        return checkpoint.step, checkpoint.elapsed_s

    def _load_pretrained(self) -> None:
        if self._run.last_weights.exists():  # Starting again would overwrite what it has learnt.
            raise DarkloomError(f"{self._run.state_file} is missing, so the run cannot go on.")
        if pretrained := self._run.request().pretrained:
            cfg, weights = Path(pretrained.cfg), Path(pretrained.weights)
            self._trainer.load_pretrained(cfg, weights, pretrained.classes)

    @property
    def _now(self) -> tuple[int, float]:
        return self._step, self._clock.elapsed_s

    @property
    def _last_validation(self) -> tuple[int, float]:
        done = self._channel.history.validations
        return (done[-1].step, done[-1].elapsed_s) if done else (0, 0.0)

    def _validation_is_due(self) -> bool:
        last = self._last_validation
        return bool(self._validation) and self._timetable.validation_is_due(self._now, last)

    def _train(self, loader: Loader, fraction: float) -> None:
        began_s = self._clock.elapsed_s
        loss = self._trainer.step(*loader.batch(self._step, fraction), fraction)
        self._step += 1
        if not math.isfinite(loss):
            raise self._divergence()
        self._losses.append(loss)
        now_s = self._clock.elapsed_s
        self._timetable.record_step(now_s - began_s)
        shortest_s, longest_s = _REPORT_INTERVALS_S
        if now_s - self._reported_at_s >= min(max(shortest_s, now_s / _REPORTS), longest_s):
            self._report()
        if now_s - self._saved_at_s >= CHECKPOINT_INTERVAL_S:
            self._save()

    def _report(self) -> None:
        if not self._losses:
            return
        step, elapsed_s = self._now
        remaining_s = self._timetable.remaining_s(step, elapsed_s)
        fraction = self._timetable.fraction(step, elapsed_s)
        loss = fmean(self._losses)
        self._channel.emit(events.Progress(step, loss, elapsed_s, remaining_s, fraction))
        self._losses, self._reported_at_s = [], elapsed_s

    def _rest(self) -> None:
        """Stop, or wait out a pause."""
        self._save()
        if self._channel.command() == "pause":
            with self._clock.stopped():
                self._channel.wait_while_paused()
        if self._channel.command() == "stop":
            raise Cancelled

    def _save(self) -> None:
        if not self._step:
            return
        self._report()
        checkpoint = Checkpoint(*self._now, self._trainer.state())
        if not checkpoint.is_finite:
            raise self._divergence()
        write_checkpoint(self._run.state_file, checkpoint)
        network = self._trainer.averaged()
        network.save(self._run.last_weights)
        if self._channel.history.best is None:
            network.save(self._run.best_weights)
        self._saved_at_s = checkpoint.elapsed_s

    def _save_and_validate(self) -> None:
        """In this order, so that no resume voids the score of the weights in best.weights."""
        began_s = self._clock.elapsed_s
        self._save()
        if not self._validation or self._last_validation[0] == self._step:
            return
        network = self._trainer.averaged()
        detector = Detector(network, self._classes)
        scores = self._validation.score(detector.detect, self._channel.on_progress)
        best = self._channel.history.best
        is_best = best is None or merit(scores) >= merit(best.scores)
        if is_best:
            network.save(self._run.best_weights)
        self._channel.emit(events.Scored(*self._now, scores, is_best))
        self._timetable.record_validation(self._clock.elapsed_s - began_s)

    def _divergence(self) -> DarkloomError:
        kept = " The last good weights are kept." if self._run.last_weights.exists() else ""
        return DarkloomError(
            f"Training broke down at step {self._step:,}: the loss is no longer a number.{kept} "
            "Try another seed, and check any cfg or weights of your own."
        )


def merit(scores: Scores) -> float:
    """mAP@0.5 levels off while boxes are still getting tighter, so both scores count."""
    return (scores.map50 + scores.map50_95) / 2
