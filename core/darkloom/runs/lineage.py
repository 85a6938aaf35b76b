"""What a run's classes and pictures have become since it was made."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from darkloom.darknet_files.names import read_names
from darkloom.datasets import roboflow_names
from darkloom.datasets.copies import find_originals
from darkloom.datasets.records import Dataset, Picture, Signature, Split
from darkloom.datasets.signatures import SignatureSource, read_signatures
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.folder import Run
from darkloom.wording import agreeing, counted, some_of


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
    """The pictures that a run, or one that it goes on from, learnt from. They would flatter it.

    Nothing is read until it is asked for, and a file is compared only once.
    """

    def __init__(self, run: Run, signature_source: SignatureSource = read_signatures) -> None:
        self._run, self._source = run, signature_source
        self._signatures: Sequence[Signature] | None = None
        self._verdicts: dict[Hashable, tuple[Signature, bool]] = {}

    def signatures(self, on_progress: OnProgress = unwatched) -> Sequence[Signature]:
        """A run of version 1 kept no record, so its files tell, as far as they are still there."""
        if self._signatures is None:
            self._signatures = self._run.signatures()
        if self._signatures is None:
            own = self._source(sorted(self._run.learnt_from()), on_progress)
            parent = _parent_of(self._run)
            inherited = TrainedOn(parent, self._source).signatures(on_progress) if parent else ()
            self._signatures = list(dict.fromkeys([*inherited, *own]))
        return self._signatures

    def leave_out(
        self,
        pictures: Sequence[Picture],
        on_progress: OnProgress = unwatched,
        numbers: Sequence[int | None] = (),
    ) -> tuple[list[Picture], list[str]]:
        """The pictures that can score the run, and sentences about the rest.

        `numbers` are the run's for the pictures' classes.
        """
        files = {signature.file for signature in self.signatures(on_progress)}
        others = [picture for picture in pictures if picture.path.as_posix() not in files]
        copies = self._copies([picture.path for picture in others], on_progress)
        allowed = self._held_out([it for it in others if it.path in copies], numbers)
        copies -= allowed
        kept, notes = [picture for picture in others if picture.path not in copies], []
        if count := len(pictures) - len(others):
            notes.append(f"Left out {count:,} of the pictures, since the run was trained on them.")
        if count := len(others) - len(kept):
            notes.append(
                f"Left out {counted(count, 'copy')} of {agreeing(count, 'a picture', 'pictures')} "
                f"that the run was trained on: {some_of(sorted(path.name for path in copies))}."
            )
        if count := len(allowed):
            notes.append(
                f"{counted(count, 'picture is a copy', 'pictures are copies')} of what the run was "
                f"trained on, which may flatter it: {some_of(sorted(it.name for it in allowed))}."
            )
        return kept, notes

    def _held_out(self, copies: Sequence[Picture], numbers: Sequence[int | None]) -> set[Path]:
        """Those that the run itself had in val or test, with the class that they have now.

        It knew of them: each has another class than its original, or its class has nothing else.
        """
        number_of = dict(enumerate(numbers)).get
        now = {(it.path, number_of(it.class_label.class_index)) for it in copies if it.class_label}
        pictures = self._run.dataset().pictures if now else ()
        held_out = (it for it in pictures if it.split in (Split.VAL, Split.TEST))
        then = {(it.path, it.class_label.class_index) for it in held_out if it.class_label}
        return {path for path, _ in now & then}

    def _copies(self, paths: list[Path], on_progress: OnProgress) -> set[Path]:
        known, keys = self.signatures(), {path: _state_of(path) for path in paths}
        if wanted := [path for path, key in keys.items() if key not in self._verdicts]:
            new = self._source(wanted, on_progress)
            found = find_originals(known, new, on_progress)
            for path, signature in zip(wanted, new, strict=True):
                self._verdicts[keys[path]] = signature, signature in found
        copies = {path for path, key in keys.items() if self._verdicts[key][1]}
        both = [*(self._verdicts[keys[path]][0] for path in paths), *known]
        files = [signature.file for signature in both]
        for group in roboflow_names.variants(files, lambda index: both[index].fingerprint):
            if group[-1] >= len(paths):
                copies.update(paths[index] for index in group if index < len(paths))
        return copies


def run_of(weights: Path | None) -> Run | None:
    """The run that trained them, if they still lie in its folder."""
    run = Run(weights.parent) if weights else None
    return run if run and run.request_file.is_file() and run.dataset_file.is_file() else None


def without_leaks(
    dataset: Dataset, earlier: TrainedOn, numbers: Sequence[int | None], on_progress: OnProgress
) -> Dataset:
    """Pictures that a run learnt from cannot score its heirs, so they lose their split."""
    held_out = [picture for picture in dataset.pictures if picture.split != Split.TRAIN]
    kept = {picture.file for picture in earlier.leave_out(held_out, on_progress, numbers)[0]}
    pictures = (
        it if it.split == Split.TRAIN or it.file in kept else replace(it, split=None)
        for it in dataset.pictures
    )
    return replace(dataset, pictures=tuple(pictures))


def _parent_of(run: Run) -> Run | None:
    """If it is still there: beside the run, since a project can move, or where it was."""
    request = run.request()
    if request.pretrained is None:
        return None
    weights = PureWindowsPath(request.pretrained.weights)  # It takes either kind of slash.
    was_beside = weights.parent.parent == PureWindowsPath(request.folder).parent
    beside = run.folder.parent / weights.parent.name / weights.name
    parent = run_of(beside if was_beside else Path(request.pretrained.weights))
    return parent if parent and parent.request().created < request.created else None


def _state_of(path: Path) -> Hashable:
    with suppress(OSError):
        status = path.stat()
        return path, status.st_mtime_ns, status.st_size
    return path
