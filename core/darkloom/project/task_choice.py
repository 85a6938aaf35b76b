"""Which tasks a project's labels can teach, and which of them its user would expect next."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from darkloom.errors import DarkloomError
from darkloom.project.outlines import has_outlines_to_learn, usual_shape_kind
from darkloom.project.project import Project
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.request import Settings
from darkloom.runs.task import Task, tasks
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import agreeing


class TaskChoice(NamedTuple):
    task: Task
    offered: list[Task]
    reason: str
    """Empty if the user chose, or if there is nothing to choose from."""


def choose_task(project: Project, settings: Settings) -> TaskChoice:
    """That of the settings, of the run to improve, of the latest run, or of most labels.

    The first that the labels allow decides.
    """
    kind, has_outlines = project.label_kind, has_outlines_to_learn(project)
    allowed = [
        it
        for it in tasks().values()
        if it.label_kind == kind and (has_outlines or it.shape_kind == ShapeKind.BOX)
    ]
    offered = sorted((it for it in allowed if it.is_default), key=lambda it: it.learns)
    wishes = [(tasks().get(settings.task or ""), ""), *_earlier_task(project, settings)]
    for task, reason in wishes:
        if task and task in allowed:
            offered += [task] * (task not in offered)
            return TaskChoice(task, offered, reason if offered[1:] else "")
    if not offered[1:]:
        return TaskChoice(offered[0], offered, "")
    usual = usual_shape_kind(project)
    task = next(it for it in offered if it.shape_kind == usual)
    return TaskChoice(task, offered, f"Most of your labels are {agreeing(2, usual)}.")


def with_chosen_task(project: Project, settings: Settings) -> Settings:
    return replace(settings, task=choose_task(project, settings).task.name)


def _earlier_task(project: Project, settings: Settings) -> list[tuple[Task, str]]:
    runs = [Run(Path(settings.improve))] if settings.improve else list_runs(project.runs_folder)
    for run in runs:
        with suppress(DarkloomError):  # It may be damaged.
            return [(run.task(), f"As in {run.title()}.")]
    return []
