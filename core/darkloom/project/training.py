"""A project's runs: making one, and scoring one. The window and the commands share these."""

import msgspec

from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.matching import must_be_found
from darkloom.evaluation.pictures import score_pictures
from darkloom.evaluation.scores import Scores
from darkloom.models.files import find_model
from darkloom.progress import OnProgress, unwatched
from darkloom.project.project import Project
from darkloom.runs.creation import create_run
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.request import Settings


def new_run(project: Project, settings: Settings, on_progress: OnProgress = unwatched) -> Run:
    """A run on the project's labels as they are now, ready for a worker."""
    dataset = project.training_dataset()
    ids = {info.name: info.id for info in project.classes()}
    class_ids = tuple(ids.get(name, -1) for name in dataset.classes)
    return create_run(project.runs_folder, dataset, settings, on_progress, class_ids)


def newest_trained_run(project: Project) -> Run:
    for run in list_runs(project.runs_folder):
        run.request()  # Passing over a run that we cannot read would score the wrong one.
        if run.best_weights.is_file():
            return run
    raise FileError(project.folder, "has no trained run yet. Make one with `darkloom train`.")


def evaluate(
    project: Project, run: Run, split: Split, on_progress: OnProgress = unwatched
) -> Scores:
    """Score the run's best weights against the project's labels as they are now."""
    from darkloom.inference.detector import Detector  # Slow: it loads the engine.
    from darkloom.kernels.devices import prepare
    from darkloom.models.network import Network

    files = find_model(run.folder)
    dataset, frozen = project.dataset(), run.dataset()
    names = _present_names(project, run, frozen)
    pictures, notes = _pictures_to_score(dataset, frozen, split)
    if unknown := [name for name in dataset.classes if name not in names]:
        notes.append(f"The run was not trained to find: {', '.join(unknown)}.")
    prepare("auto", on_progress)
    detector = Detector(Network.load(files.cfg, files.weights), names)
    scores = score_pictures(detector.detect, pictures, dataset.classes, on_progress)
    return msgspec.structs.replace(scores, notes=(*notes, *scores.notes))


def _present_names(project: Project, run: Run, frozen: Dataset) -> list[str]:
    """The run's classes by name, following those that its own project has since renamed."""
    ids = run.request().class_ids
    if not ids or run.folder.resolve().parent != project.runs_folder.resolve():
        return list(frozen.classes)
    now = {info.id: info.name for info in project.classes()}
    new_names = {id: name for id, name in now.items() if name not in frozen.classes}
    return [
        name if name in now.values() else new_names.get(id, name)
        for id, name in zip(ids, frozen.classes, strict=True)
    ]


def _pictures_to_score(
    dataset: Dataset, frozen: Dataset, split: Split
) -> tuple[list[Picture], list[str]]:
    """Splits can change after a run, and a picture that it learnt from would flatter it."""
    labelled = dataset.labelled(split)
    seen = set() if split == Split.TRAIN else {p.path for p in frozen.labelled(Split.TRAIN)}
    pictures = [picture for picture in labelled if picture.path not in seen]
    notes = []
    if left_out := len(labelled) - len(pictures):
        notes.append(f"Left out {left_out:,} of the pictures, since the run was trained on them.")
    if not any(must_be_found(label) for picture in pictures for label in picture.annotations):
        raise DarkloomError(" ".join([f"The {split} split has no boxes to score against.", *notes]))
    return pictures, notes
