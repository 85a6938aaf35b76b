"""A project's runs: making one, and finding one. The window and the commands share these."""

from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project.pixel_ranges import refresh_pixel_ranges
from darkloom.project.project import Project
from darkloom.runs.creation import Probe, create_run
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.request import Settings
from darkloom.training.speed import measure_speed


def new_run(
    project: Project,
    settings: Settings,
    on_progress: OnProgress = unwatched,
    probe: Probe = measure_speed,
) -> Run:
    """A run on the project's labels as they are now, ready for a worker."""
    refresh_pixel_ranges(project.database, on_progress)
    dataset = project.training_dataset()
    ids = {info.name: info.id for info in project.classes()}
    class_ids = tuple(ids.get(name, -1) for name in dataset.classes)
    return create_run(project.runs_folder, dataset, settings, on_progress, class_ids, probe)


def newest_trained_run(project: Project) -> Run:
    for run in list_runs(project.runs_folder):
        run.request()  # Passing over a run that we cannot read would score the wrong one.
        if run.best_weights.is_file():
            return run
    raise FileError(project.folder, "has no trained run yet. Make one with `darkloom train`.")
