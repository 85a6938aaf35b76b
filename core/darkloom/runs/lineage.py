"""What a run's classes and pictures have become since it was made."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from darkloom.darknet_files.names import read_names
from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.folder import Run


def class_numbers(
    run: Run, runs_folder: Path, names: Sequence[str], ids: Sequence[int]
) -> tuple[int | None, ...]:
    """For each class of the project that owns `runs_folder`, its number in the run, or None.

    A class is known by its name or else, in the run's own project, by its id.
    """
    then, numbers = read_names(run.names), {}
    is_ours = run.folder.resolve().parent == runs_folder.resolve()
    if is_ours and ids:
        old = zip(run.request().class_ids, then, strict=False)
        by_id = {id: number for number, (id, name) in enumerate(old) if name not in names}
        numbers = {name: by_id[id] for name, id in zip(names, ids, strict=True) if id in by_id}
    numbers |= {name: number for number, name in enumerate(then)}
    return tuple(numbers.get(name) for name in names)


class TrainedOn:
    """The pictures that a run, or one that it improves, learnt from. They would flatter it."""

    def __init__(self, run: Run) -> None:
        self._paths = run.learnt_from()

    def leave_out(
        self, pictures: Sequence[Picture], on_progress: OnProgress = unwatched
    ) -> tuple[list[Picture], list[str]]:
        """The pictures that can score the run, and sentences about the rest."""
        kept = [picture for picture in pictures if picture.path not in self._paths]
        count = len(pictures) - len(kept)
        note = f"Left out {count:,} of the pictures, since the run was trained on them."
        return kept, [note] if count else []


def without_leaks(dataset: Dataset, earlier: Run) -> Dataset:
    """Pictures that `earlier` learnt from cannot score its heirs, so they lose their split."""
    learnt = earlier.learnt_from()
    pictures = (
        replace(it, split=None) if it.split != Split.TRAIN and it.path in learnt else it
        for it in dataset.pictures
    )
    return Dataset(dataset.classes, tuple(pictures))
