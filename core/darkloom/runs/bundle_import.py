"""Bringing a packed run back into its project, once another computer has trained it."""

import re
import shutil
from datetime import datetime
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from darkloom.darknet_files.names import read_names
from darkloom.datasets.formats.archives import is_zip, unpacked
from darkloom.errors import DarkloomError, FileError
from darkloom.files import draft_path, drafting, read_bytes, read_text, write_bytes
from darkloom.layers.architecture import Architecture
from darkloom.models.files import RUN_REQUEST
from darkloom.models.weights import read_parameters
from darkloom.progress import OnProgress, reported, unwatched
from darkloom.runs import events
from darkloom.runs.bundle import RESULTS, is_pack, model_files
from darkloom.runs.checkpoint import read_checkpoint
from darkloom.runs.creation import fill_run, new_run_folder
from darkloom.runs.folder import MAX_TITLE_LENGTH, Run, list_runs
from darkloom.runs.monitor import RunHistory

MAX_EVENTS_MB = 200
_TEXT_MB = 10
_TITLE_ENDING = ", brought back"
_CUT_OFF = events.Ended("stopped", "It was brought back before it had ended.")


def bring_back(source: Path, runs_folder: Path, on_progress: OnProgress = unwatched) -> Run:
    """From a zip, a folder or its run.json. It becomes a new run, beside the one packed."""
    if not is_zip(source):
        folder = source.parent if source.name == RUN_REQUEST else source
        return _adopt(_run_in(folder, source), runs_folder, on_progress)
    scratch = draft_path(runs_folder / source.name)
    try:
        with unpacked(source, scratch, on_progress) as folder:
            try:
                return _adopt(_run_in(folder, source), runs_folder, on_progress)
            except FileError as error:
                raise _in_terms_of(source, folder, error) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _in_terms_of(source: Path, folder: Path, error: FileError) -> FileError:
    """The user knows the zip, and not where it was unpacked."""
    if not error.path.is_relative_to(folder):
        return error
    place = source / error.path.name if error.path.suffix and not error.path.is_dir() else source
    return FileError(place, error.problem, error.line)


def _run_in(folder: Path, source: Path) -> Run:
    found = [*folder.glob(RUN_REQUEST)] or [*folder.glob(f"*/{RUN_REQUEST}")]
    if len(found) != 1 or not is_pack(run := Run(found[0].parent)):
        problem = f"is not a packed run. Choose the {RESULTS} that `darkloom resume` wrote."
        raise FileError(source, problem)
    return run


def _adopt(away: Run, runs_folder: Path, on_progress: OnProgress) -> Run:
    on_progress("Checking the run", 0, 0)
    home = _home_of(away, runs_folder)
    lines = events.as_lines(_checked_events(away, home))
    _check_weights(away, home)
    for known in list_runs(runs_folder):
        if _starts_with(known.events_file, lines):
            raise FileError(away.folder, f"has been brought back already, as {known.title()}.")
    run = Run(new_run_folder(runs_folder, "run"))
    try:
        files = [path for path in model_files(away) if path not in (away.cfg, away.names)]
        for path in reported(files, "Bringing the run back", on_progress):
            with drafting(run.folder / path.name) as draft:
                shutil.copyfile(path, draft)
        write_bytes(run.events_file, lines)
        run.rename(_free_title(home, runs_folder))
        now, folder = datetime.now().astimezone(), run.folder.as_posix()
        request = replace(home.request(), created=now, folder=folder)
        fill_run(run, read_text(home.cfg, _TEXT_MB), home.dataset(), request, home.signatures())
    except BaseException:
        shutil.rmtree(run.folder, ignore_errors=True)
        raise
    return run


def _free_title(home: Run, runs_folder: Path) -> str:
    """A run may come back several times, from further on each time."""
    taken = {run.title() for run in list_runs(runs_folder)}
    stem = re.sub(f"{_TITLE_ENDING}( [0-9]+)?$", "", home.title())
    endings = chain([_TITLE_ENDING], (f"{_TITLE_ENDING} {number}" for number in count(2)))
    titles = (stem[: MAX_TITLE_LENGTH - len(ending)].rstrip() + ending for ending in endings)
    return next(title for title in titles if title not in taken)


def _home_of(away: Run, runs_folder: Path) -> Run:
    """The run that was packed, which alone knows where the pictures are on this computer."""
    created = away.request().created
    for home in list_runs(runs_folder):
        try:
            if home.request().created == created:
                break
        except DarkloomError:
            continue
    else:
        raise FileError(
            away.folder,
            "was packed from another project, or from a run that has been deleted. Its model.cfg "
            "and best.weights can still be used, as on the Live page.",
        )
    for theirs, ours in ((away.cfg, home.cfg), (away.names, home.names)):
        if read_text(theirs, _TEXT_MB).split() != read_text(ours, _TEXT_MB).split():
            raise FileError(theirs, f"has been changed since {home.title()} was packed.")
    return home


def _checked_events(away: Run, home: Run) -> list[events.Event]:
    read_bytes(away.events_file, MAX_EVENTS_MB)  # The reader takes a missing file for an empty one.
    past, history = events.EventReader(away.events_file).read(), RunHistory()
    for event in past:
        history.add(event)
    has_learnt = history.progress or history.validations  # A probe is scored before any step.
    if not (history.launched is not None and has_learnt and away.last_weights.exists()):
        problem = "has not been trained since it was packed. Run `darkloom resume` on it first."
        raise FileError(away.folder, problem)
    classes = range(len(read_names(home.names)))
    shown = history.preview.pictures if history.preview else ()
    if any(seen.class_id not in classes for picture in shown for seen in picture):
        raise FileError(away.events_file, "is damaged: it has classes that the run lacks.")
    notes = map(events.Note, home.request().notes)
    return [*notes, *past, *[_CUT_OFF] * (history.ended is None)]


def _check_weights(away: Run, home: Run) -> None:
    architecture = Architecture.read(home.cfg)
    for path in (away.last_weights, away.best_weights):
        read_parameters(architecture, path, whole=True)
    if not away.state_file.is_file():
        raise FileError(away.state_file, "is missing.")
    if not read_checkpoint(away.state_file).is_finite:
        raise FileError(away.state_file, "is damaged: it holds numbers that are not finite.")


def _starts_with(path: Path, start: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(start)) == start
    except OSError:
        return False
