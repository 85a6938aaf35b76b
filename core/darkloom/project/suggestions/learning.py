"""Short background runs, each resuming from the last one's weights, while a person labels."""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from math import ceil

import msgspec
import numpy as np

from darkloom.datasets.records import Dataset, Split, Status
from darkloom.errors import DarkloomError
from darkloom.models import zoo
from darkloom.models.files import find_starting_point
from darkloom.project.excerpts import excerpt, finished_ids
from darkloom.project.project import Project
from darkloom.project.queries import class_names, pictures
from darkloom.project.rows import read_setting, write_setting
from darkloom.project.schema import PictureRow
from darkloom.project.unfinished import ids_to_suggest_on
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.launch import delete_run
from darkloom.runs.monitor import RunMonitor, RunState
from darkloom.runs.request import Settings

STARTING_MODEL, STARTING_BACKBONE = "yolox-nano", "mobilenetv4-small"
STAND_IN = "yolo-fastest-1.1"
FIRST_PICTURES = 10
MOST_PICTURES = 1_000
FIRST_ROUND_STEPS, ROUND_STEPS = 100, 200
"""In steps, since a run that gives way to all else may get little done in any given time."""

_SETTING = "learner"


class SuggestionSettings(msgspec.Struct, frozen=True):
    """What the user has chosen for one project."""

    is_on: bool = True
    informative_first: bool = False
    model: str = STARTING_MODEL
    backbone: str = STARTING_BACKBONE
    """Takes the place of `model` where labels are classes."""
    clicks: bool = False
    """Whether Click to label is on."""


def read_settings(project: Project) -> SuggestionSettings:
    with project.database.reading() as session, suppress(msgspec.DecodeError):
        if stored := read_setting(session, _SETTING):
            return msgspec.json.decode(stored, type=SuggestionSettings)
    return SuggestionSettings()


def write_settings(project: Project, settings: SuggestionSettings) -> None:
    with project.database.writing() as session:
        write_setting(session, _SETTING, msgspec.json.encode(settings).decode())


class Phase(Enum):
    PAUSED = auto()
    TOO_FEW = auto()
    NEEDS_MODEL = auto()
    LEARNING = auto()
    UP_TO_DATE = auto()
    NOTHING_LEFT = auto()


class BackgroundTraining:
    """One thread calls `poll` now and then. At most two runs exist: the model and the next."""

    def __init__(self, project: Project, start_worker: Callable[[Run], object]) -> None:
        self.model: Run | None = None
        """The newest run that has finished."""
        self._project, self._start_worker = project, start_worker
        self._round: RunMonitor | None = None
        self._was_launched = False
        self._is_closed = False
        self._last_check: tuple[object, Phase] | None = None

    def poll(self, settings: SuggestionSettings, revision: object, *, may_work: bool) -> Phase:
        """`revision` changes when the labels may have. A round that failed is raised, once."""
        if self._round:
            self._round.poll()
        if self._round is None or not self._round.state.is_active:
            self._scan_runs()
        if not (settings.is_on and may_work) or self._is_closed:
            self._stop()
            return Phase.PAUSED
        if self._round is None:
            inputs = settings, revision, self.model
            if self._last_check is None or self._last_check[0] != inputs:
                self._last_check = inputs, self._begin_round(settings.model)
            if self._round is None:
                return self._last_check[1]
        if not self._round.state.is_active:
            self._launch(self._round.run)
        return Phase.LEARNING

    def close(self) -> None:
        """From any thread."""
        self._is_closed = True
        self._stop()

    def _stop(self) -> None:
        if (round := self._round) and round.state.is_active:
            with suppress(DarkloomError):
                round.run.send("stop")

    def _launch(self, run: Run) -> None:
        self._start_worker(run)
        self._round, self._was_launched = RunMonitor(run), True
        if self._is_closed:  # It was closed meanwhile, and had no round to stop then.
            self._stop()

    def _scan_runs(self) -> None:
        """Find the model and any round to go on with, and delete every other run."""
        runs = list_runs(self._project.runs_folder, background=True)
        if self._round is None and runs == ([self.model] if self.model else []):
            return
        monitors = [RunMonitor(run) for run in runs]
        finished = (m.run for m in monitors if m.state == RunState.FINISHED)
        self.model = next((run for run in finished if run.best_weights.is_file()), None)
        broken = {RunState.FAILED, RunState.DIED} if self._was_launched else {RunState.FAILED}
        newest = monitors[0] if monitors and monitors[0].state != RunState.FINISHED else None
        failure = newest.message if newest and newest.state in broken else None
        self._round, self._last_check = None if failure is not None else newest, None
        for monitor in monitors:
            if not (monitor.run == self.model or monitor is self._round or monitor.state.is_active):
                delete_run(monitor.run)
        if failure is not None:
            raise DarkloomError(failure)

    def _begin_round(self, model: str) -> Phase:
        if self._project.summary().statuses[Status.DONE] < FIRST_PICTURES:
            return Phase.TOO_FEW
        if not len(ids_to_suggest_on(self._project, most=1)):
            return Phase.NOTHING_LEFT
        dataset, class_ids = self._training_set()
        if not any(not label.crowd for one in dataset.pictures for label in one.annotations):
            return Phase.TOO_FEW
        if self.model and not self._was_trained_on_held_out(self.model):
            if _is_up_to_date(self.model, dataset):
                return Phase.UP_TO_DATE
            request = Settings(background=True, steps=ROUND_STEPS, improve=str(self.model.folder))
        elif usable := _usable(model):
            request = Settings(background=True, steps=FIRST_ROUND_STEPS, model=usable)
        else:
            return Phase.NEEDS_MODEL
        # These are slow to import, and the window imports this file.
        from darkloom.project.training import with_project_mirror
        from darkloom.runs.creation import create_run

        request = with_project_mirror(self._project, request)
        self._launch(create_run(self._project.runs_folder, dataset, request, class_ids=class_ids))
        return Phase.LEARNING

    def _was_trained_on_held_out(self, run: Run) -> bool:
        """Pictures may have moved to val or test since. Such a model is not built upon."""
        with self._project.database.reading() as session:
            held_out = pictures(session, PictureRow.split != Split.TRAIN)
        return not run.learnt_from().isdisjoint(picture.path for picture in held_out)

    def _training_set(self) -> tuple[Dataset, tuple[int, ...]]:
        """Train pictures only. Of very many, those just edited and an even sample of the rest."""
        with self._project.database.reading() as session:
            ids = finished_ids(session, Split.TRAIN)
            if len(ids) > MOST_PICTURES:
                edited = np.intersect1d(ids, list(self._project.edited_pictures))
                half = MOST_PICTURES // 2
                ids = np.union1d(edited[-half:], ids[:: ceil(len(ids) / half)]).astype(np.int64)
            return excerpt(session, ids)[0], tuple(class_names(session))


def _usable(model: str) -> str | None:
    """Any pretrained model in the settings means the best of ours that needs no download."""
    if model not in zoo.index().models:
        return model
    for name in filter(zoo.is_at_hand, (STARTING_MODEL, STAND_IN)):
        with suppress(zoo.DownloadError):  # The user's own file may fail its check.
            find_starting_point(name)
            return name
    return None


def _is_up_to_date(run: Run, dataset: Dataset) -> bool:
    """The first round is short, to give suggestions soon, so a full one always follows it."""
    learnt = run.dataset()
    labels = [{(p.path, p.annotations) for p in each.pictures} for each in (learnt, dataset)]
    return bool(run.request().settings.improve) and labels[0] == labels[1]


def forget_model(project: Project) -> None:
    """So that training starts again, as it must if its model is damaged."""
    for run in list_runs(project.runs_folder, background=True):
        if not RunMonitor(run).state.is_active:
            delete_run(run)
