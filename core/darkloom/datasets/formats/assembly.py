"""From what a reader has collected to the finished dataset."""

from darkloom.datasets.file_names import is_storable
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.records import Dataset, Picture, Status


def assemble(collector: Collector) -> Dataset:
    collector.notes.sum_up()
    pictures = []
    for path, entry in collector.each("Reading pictures", list(collector.labels.entries.items())):
        scan = collector.scan(path)
        if not is_storable(path):
            collector.note(Place(path), "has a name that is not valid text. Rename it. Skipped.")
            continue
        if scan.problem:
            kept = " Its boxes are kept." if entry.annotations else ""
            collector.note(Place(path), f"{scan.problem}{kept} It is left out of training.")
        status = entry.final_status if scan.width or entry.class_label else Status.UNLABELLED
        details = scan.width, scan.height, entry.split, status, tuple(entry.annotations)
        pictures.append(Picture(str(path), *details, class_label=entry.class_label))
    return Dataset(tuple(collector.labels.class_names), tuple(pictures))


def take_splits_from_folders(collector: Collector) -> None:
    """One folder called `train` among `car` and `bus` is not a split."""
    waiting = [
        (entry.embedded_in or path, entry)
        for path, entry in collector.labels.entries.items()
        if not entry.split and (entry.embedded_in or not collector.source.is_labels_only)
    ]
    by_folder = {path.parent: path for path, _ in waiting}
    named = {folder: collector.source.split_of(path) for folder, path in by_folder.items()}
    splits = set(named.values())
    if None not in splits or len(splits) > 2:
        for path, entry in waiting:
            entry.split = named[path.parent]
