"""Ultralytics' background pictures: negatives that have no label file."""

from pathlib import Path

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.labels import PictureLabels
from darkloom.datasets.records import Status
from darkloom.vision.finding import LABEL_SUFFIXES


def take_backgrounds(collector: Collector) -> frozenset[Path]:
    """In a split that is under half labelled, they are more likely still to be labelled."""
    source, entries, found = collector.source, collector.labels.entries, set[Path]()
    for pictures in collector.yaml_splits.values():
        if 2 * sum(_is_labelled(entries[picture]) for picture in pictures) >= len(pictures):
            found.update(it for it in pictures if _is_untouched(entries[it]))
    # A file that could not be read may well have had boxes.
    names = {folded(name) for picture in found for name in (picture.stem, picture.name)}
    for file in source.with_suffix(*LABEL_SUFFIXES) if found else ():
        if folded(file.stem) in names:
            found.difference_update(source.pictures_for(file))
    found = {picture for picture in found if collector.scan(picture).width}
    for picture in found:
        entries[picture].status = Status.DONE
    return frozenset(found)


def _is_labelled(entry: PictureLabels) -> bool:
    return entry.status == Status.DONE and all(it.score is None for it in entry.annotations)


def _is_untouched(entry: PictureLabels) -> bool:
    return entry.status == Status.UNLABELLED and not (entry.sources or entry.annotations)
