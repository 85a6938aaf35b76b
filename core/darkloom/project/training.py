"""A project's runs: making one, and finding one. The window and the commands share these."""

from functools import partial

from msgspec.structs import replace

from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project.mirroring import read_mirror, write_mirror
from darkloom.project.near_duplicates import signatures_of
from darkloom.project.pixel_ranges import refresh_pixel_ranges
from darkloom.project.project import Project
from darkloom.project.splitting import find_leaks
from darkloom.runs.creation import Probe, create_run
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.request import Settings
from darkloom.training.speed import measure_speed
from darkloom.wording import agreeing, counted


def new_run(
    project: Project,
    settings: Settings,
    on_progress: OnProgress = unwatched,
    probe: Probe = measure_speed,
) -> Run:
    """A run on the project's labels as they are now, ready for a worker.

    An answer about the mirror is kept for the project's later runs.
    """
    settings = with_project_mirror(project, settings)
    refresh_pixel_ranges(project.database, on_progress)
    warnings: list[str] = []
    dataset = project.training_dataset(on_progress, warnings.append)
    ids = {info.name: info.id for info in project.classes()}
    class_ids = tuple(ids.get(name, -1) for name in dataset.classes)
    signatures, notes = (
        partial(signatures_of, project.database),
        (*_about_leaks(project), *warnings),
    )
    run = create_run(
        project.runs_folder, dataset, settings, on_progress, class_ids, probe, signatures, notes
    )
    if settings.mirror is not None:
        write_mirror(project, settings.mirror)
    return run


def with_project_mirror(project: Project, settings: Settings) -> Settings:
    """With the project's answer about the mirror, unless the settings have one."""
    if settings.mirror is not None:
        return settings
    return replace(settings, mirror=read_mirror(project, settings.improve))


def _about_leaks(project: Project) -> tuple[str, ...]:
    with project.database.reading() as session:
        count = len(find_leaks(session))
    leaks = counted(count, "train picture has a copy", "train pictures have copies")
    note = f"{leaks} in val or test, and {agreeing(count, 'is', 'are')} not trained on."
    return (note,) if count else ()


def newest_trained_run(project: Project) -> Run:
    for run in list_runs(project.runs_folder):
        run.request()  # Passing over a run that we cannot read would score the wrong one.
        if run.best_weights.is_file():
            return run
    raise FileError(project.folder, "has no trained run yet. Make one with `darkloom train`.")
