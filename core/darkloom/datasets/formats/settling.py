"""What can be decided only when a reader has been through all of its files."""

from collections import Counter, defaultdict
from pathlib import Path

from darkloom.datasets.formats.collector import Collector, FoundBox
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.shapes import Figure
from darkloom.datasets.formats.stated_sizes import Fit, Size, fit_boxes, have_one_shape
from darkloom.datasets.records import Origin, Status
from darkloom.vision.shapes import bounds_of

_PREDICTED = "has a model’s box, known by its score or its file. Kept as a suggestion."
_OUTRANKED = "has a model’s box for a picture that is labelled in another file. Skipped."
_PLACEHOLDER_SCORES = (None, 1, 0, -1)
"""Converters, and Open Images, give one of these to every label that a person drew."""


def settle(collector: Collector) -> None:
    _drop_placeholder_scores(collector)
    predicted = _predicted_sources(collector)
    for picture, file in collector.each("Reading labels", list(collector.deferred)):
        found = collector.deferred.pop((picture, file))
        entry = collector.labels.entries[picture]
        if file in predicted and any(it not in predicted for it in entry.sources - {file.parent}):
            for box in found:
                collector.tally(box.place, _OUTRANKED, picture)
        else:
            _place(collector, picture, file, found)
    for entry in collector.labels.entries.values():
        if entry.sources and entry.sources <= predicted and not entry.annotations:
            entry.status = Status.UNLABELLED  # A model that found nothing makes no negative.
    _review_unboxed_objects(collector)
    _review_stray_files(collector)


def _drop_placeholder_scores(collector: Collector) -> None:
    pictures = Counter(file for _, file in collector.deferred)
    groups = defaultdict(list)  # The files that are each one picture's count as one.
    for (_, file), found in collector.deferred.items():
        groups[file if pictures[file] > 1 else None].append(found)
    for group in groups.values():
        if all(box.score in _PLACEHOLDER_SCORES for found in group for box in found):
            for found in group:
                found[:] = [
                    b if b.origin == Origin.MODEL else b._replace(score=None) for b in found
                ]


def _predicted_sources(collector: Collector) -> set[Path]:
    """The files, and the folders of files, in which every box has a score."""
    scored, unscored = set[Path](), set(collector.unscored_files)
    for (_, file), found in collector.deferred.items():
        for box in found:
            (unscored if box.score is None else scored).add(file)
    folders = {file.parent for file in scored} - {file.parent for file in unscored}
    return (scored - unscored) | folders


def _place(collector: Collector, picture: Path, file: Path, found: list[FoundBox]) -> None:
    if other := collector.other_sizes.get((picture, file)):
        fit = _fitted(collector, picture, found, *other)
        found = [_moved(it, fit) for it in found]
    for it in found:
        if it.score is not None:
            collector.tally(it.place, _PREDICTED, picture)
            it = it._replace(score=_probability(it.score), origin=Origin.MODEL)
        collector.keep_box(picture, it)


def _moved(found: FoundBox, fit: Fit) -> FoundBox:
    former = tuple(bounds_of(fit.move(box)) for box in found.former_boxes)
    return found.with_figure(Figure(fit.move(found.shape), former))


def _fitted(
    collector: Collector, picture: Path, found: list[FoundBox], stated: Size, place: Place
) -> Fit:
    scan, boxes = collector.scan(picture), [it.box for it in found]
    size = scan.width, scan.height
    if not any(it.is_fitted for it in found):
        fit = fit_boxes(boxes, stated, picture, size)
    elif have_one_shape(stated, size):
        return Fit("", needs_review=False)
    else:
        fit = Fit("The shape differs.")
    if fit.needs_review:
        sizes = f'{stated[0]}×{stated[1]}, but "{picture.name}" is {size[0]}×{size[1]} when upright'
        problem = f"gives the size {sizes}. {fit.change} Sent for review."
        collector.note(place, problem, picture, len(found))
        collector.labels.entries[picture].needs_review = True
    elif found:
        change = f"is for the same picture at another size. {fit.change}"
        collector.tally(place, change, picture, len(found))
    return fit


def _probability(score: float) -> float:
    """Some tools write percentages."""
    return min(max(score / 100 if score > 1 else score, 0), 1)


def _review_stray_files(collector: Collector) -> None:
    """A folder that repeats other label files is a backup or a model's output, and all of it is."""
    for picture, file in collector.matched_by_name.items():
        if file.parent in collector.outranked_folders:
            collector.labels.entries[picture].needs_review = True
            change = "lies among backups or predictions. Sent for review."
            collector.tally(Place(file), change, picture, 0)


def _review_unboxed_objects(collector: Collector) -> None:
    """Training would take such an object for background. A class with no box is not learnt."""
    if not collector.unboxed:
        return
    labels, names = collector.labels, list(collector.labels.class_names)
    boxed = {names[a.class_index] for entry in labels.entries.values() for a in entry.annotations}
    for (picture, name), place in collector.unboxed.items():
        if name in boxed and labels.entries[picture].annotations:
            labels.entries[picture].needs_review = True
            collector.tally(place, "leaves an object without a box. Sent for review.", picture, 0)
