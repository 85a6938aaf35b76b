"""A project's runs: making one, and scoring one. The window and the commands share these."""

import msgspec

from darkloom.darknet_files.names import read_names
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
from darkloom.runs.lineage import class_numbers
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
    dataset, names = project.dataset(), present_names(project, run)
    pictures, notes = pictures_to_score(dataset, run, split)
    if unknown := [name for name in dataset.classes if name not in names]:
        notes.append(f"The run was not trained to find: {', '.join(unknown)}.")
    prepare("auto", on_progress)
    detector = Detector(Network.load(files.cfg, files.weights), names, run.request().tiling)
    scores = score_pictures(detector.detect, pictures, dataset.classes, on_progress)
    return msgspec.structs.replace(scores, notes=(*notes, *scores.notes))


def present_names(project: Project, run: Run) -> list[str]:
    """The run's classes by name, following those that its own project has since renamed."""
    classes = project.classes()
    names, ids = [info.name for info in classes], [info.id for info in classes]
    now = dict(zip(class_numbers(run, project.runs_folder, names, ids), names, strict=True))
    return [now.get(number, name) for number, name in enumerate(read_names(run.names))]


def pictures_to_score(dataset: Dataset, run: Run, split: Split) -> tuple[list[Picture], list[str]]:
    """Splits can change after a run, and a picture that it learnt from would flatter it."""
    labelled = dataset.labelled(split)
    seen = set() if split == Split.TRAIN else run.learnt_from()
    pictures = [picture for picture in labelled if picture.path not in seen]
    notes = []
    if left_out := len(labelled) - len(pictures):
        notes.append(f"Left out {left_out:,} of the pictures, since the run was trained on them.")
    if not any(must_be_found(label) for picture in pictures for label in picture.annotations):
        raise DarkloomError(" ".join([f"The {split} split has no boxes to score against.", *notes]))
    return pictures, notes
