"""PNG masks: a picture whose values are classes, and perhaps another that numbers the objects."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from darkloom.datasets.file_names import folded
from darkloom.datasets.formats.collector import NAMELESS_CLASS, Collector
from darkloom.datasets.formats.mask_classes import (
    LABEL_MAP,
    VOC_COLOURS,
    VOID,
    MaskClasses,
    in_label_map,
)
from darkloom.datasets.formats.mask_files import (
    PictureTwins,
    is_in_voc,
    numbers_objects,
    plain_stem,
)
from darkloom.datasets.formats.mask_pixels import (
    MAX_MASK_OBJECTS,
    Mask,
    MaskKind,
    Values,
    crops_by_value,
    read_mask,
    regions,
    values_in,
)
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, has_labels
from darkloom.datasets.formats.rings import follows_pixel_edges
from darkloom.datasets.formats.run_lengths import traced
from darkloom.datasets.formats.shapes import BadShape, Figure
from darkloom.datasets.formats.voc import read_image_sets
from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.errors import DarkloomError, FileError
from darkloom.grouping import grouped
from darkloom.vision.masks import rasterize, view_around
from darkloom.vision.shapes import Polygon, RotatedBox

_BLURRED = "has blurred edges, whose values are no classes. Save it without smoothing."
_TOO_MANY = f"has more than the limit of {MAX_MASK_OBJECTS:,} objects in a mask."
_SECOND = "is for a picture that has another mask. Skipped."
_PALETTE = [channel for colour in VOC_COLOURS for channel in colour.to_bytes(3)]

Piece = tuple[int, int, NDArray[np.bool_], int, int]
"""An object's number or 0, its class's value, its pixels, and their left and top."""


def read(collector: Collector) -> None:
    source = collector.source
    files = source.files_of("masks")
    classes = MaskClasses(collector, [file for file in files if not numbers_objects(file)])
    for name in classes.names:
        collector.labels.add_class(name, Place(source.folder))
    twins, described = PictureTwins(source.pictures), {}
    for file in files:
        found = twins.of(file)
        if not found and (source.is_labels_only or is_in_voc(file)):
            found = source.pictures_called(file.stem) or source.pictures_called(plain_stem(file))
        if picture := collector.one_of(found, plain_stem(file), Place(file)):
            described[file] = picture
    by_picture = grouped((picture, file) for file, picture in described.items())
    for picture, its in collector.each("Reading labels", list(by_picture.items())):
        try:
            _read_picture(collector, picture, its, classes)
        except FileError as error:
            collector.skip_file(error)
    classes.note_doubts()
    collector.labels.sort_classes(start=len(classes.names))
    read_image_sets(collector, {its[0]: it for it, its in by_picture.items()}, "segmentation")


def _read_picture(
    collector: Collector, picture: Path, files: list[Path], classes: MaskClasses
) -> None:
    by_role = grouped((numbers_objects(file), file) for file in sorted(files, key=_rank))
    for _, *others in by_role.values():
        for other in others:
            collector.tally(Place(other), _SECOND, picture, 0)
    file = by_role.get(False, files)[0]
    objects = _object_numbers(_sharp_mask(by_role[True][0])) if True in by_role else None
    if objects is not None and False not in by_role:
        values, names = (objects > 0).view(np.uint8), {1: NAMELESS_CLASS}
    else:
        values, names = (mask := _sharp_mask(file)).values, classes.names_in(mask, file)
    if objects is not None and objects.shape != values.shape:
        raise FileError(by_role[True][0], f'has another size than "{file.parent.name}" has.')
    pieces = sorted(_pieces(file, values, objects, set(names)), key=lambda piece: piece[0])
    collector.one_of([picture], picture.name, place := Place(file), values.shape[::-1])
    collector.takes_file(file, picture)
    for _, value, pixels, left, top in pieces:
        try:
            collector.add_figure(picture, names[value], Figure(traced(pixels, left, top)), place)
        except BadShape as error:
            collector.skip_shape(picture, names[value], "mask", place, error)


def _rank(file: Path) -> tuple[bool, bool]:
    """Of several for one picture, that in the plainest folder, and then a PNG."""
    plainest = ("segmentationclass", "segmentationobject", "masks")
    return folded(file.parent.name) not in plainest, file.suffix.lower() != ".png"


def _sharp_mask(file: Path) -> Mask:
    if (mask := read_mask(file, is_in_voc(file))).is_blurred:
        raise FileError(file, _BLURRED)
    return mask


def _object_numbers(mask: Mask) -> Values:
    void = {MaskKind.PALETTE: VOID, MaskKind.COLOUR: VOC_COLOURS[VOID]}.get(mask.kind, 0)
    return np.where(mask.values == void, 0, mask.values)


def _pieces(
    file: Path, values: Values, objects: Values | None, wanted: set[int]
) -> Iterator[Piece]:
    """Pixels that are of no numbered object make one of each region."""
    count = 0
    for value, (rows, columns) in crops_by_value(values):
        if value not in wanted:
            continue
        is_set = values[rows, columns] == value
        numbered = np.zeros(is_set.shape, np.uint8) if objects is None else objects[rows, columns]
        for numbers in (numbered * is_set, loose := regions(is_set & (numbered == 0))):
            if (count := count + sum(map(bool, values_in(numbers)))) > MAX_MASK_OBJECTS:
                raise FileError(file, _TOO_MANY)
            for number, (down, across) in crops_by_value(numbers):
                if number:
                    corner = columns.start + across.start, rows.start + down.start
                    pixels = numbers[down, across] == number
                    yield 0 if numbers is loose else number, value, pixels, *corner


def write(dataset: Dataset, output: Output) -> None:
    """As Pascal VOC, and CVAT's "Segmentation mask"."""

    def folder_for(picture: Picture) -> str:
        return "JPEGImages" if has_labels(picture) else f"unlabelled/{picture.split}"

    if len(dataset.classes) >= VOID:
        raise DarkloomError(f"PNG masks hold at most {VOID - 1} classes. Export as coco instead.")
    listed: dict[Split | None, list[str]] = {split: [] for split in Split}
    for picture, name in output.copy_pictures(dataset, folder_for):
        if has_labels(picture):
            objects = _painted(picture, output)
            classes = np.array([0, *(it.class_index + 1 for it in picture.annotations)], np.uint8)
            output.write(f"SegmentationClass/{name.stem}.png", _as_png(classes[objects]))
            output.write(f"SegmentationObject/{name.stem}.png", _as_png(objects))
            listed[picture.split].append(name.stem)
    for split, stems in listed.items():
        output.write_lines(f"ImageSets/Segmentation/{split}.txt", stems)
    names = zip(("background", *map(in_label_map, dataset.classes)), VOC_COLOURS, strict=False)
    lines = (f"{name}:{','.join(map(str, colour.to_bytes(3)))}::" for name, colour in names)
    output.write_lines(LABEL_MAP, lines)
    output.write_lines("classes.txt", dataset.classes)
    output.note_lost_flags(dataset)


def _painted(picture: Picture, output: Output) -> Values:
    """Each object's pixels have its number, from 1. The smaller of two lies on top."""
    count, size = len(picture.annotations), (picture.width, picture.height)
    objects = np.zeros(size[::-1], np.uint8 if count < VOID else np.uint16)
    areas = np.zeros(count + 1, np.int64)
    for number, it in sorted(enumerate(picture.annotations, 1), key=lambda it: -it[1].shape.area):
        outline = it.outline or RotatedBox.around(it.box)
        left, top, right, bottom = np.clip(view_around(outline), 0, [*size, *size]).tolist()
        pixels = rasterize(outline, (left, top, right, bottom))
        objects[top:bottom, left:right][pixels], areas[number] = number, pixels.sum()
        if not isinstance(outline, Polygon):
            output.tally("has no boxes, so each is filled in, to whole pixels")
        elif not follows_pixel_edges(outline):
            output.tally("has only whole pixels, so polygons are rounded to those")
    shown = np.bincount(objects.ravel(), minlength=count + 1)
    for whole, seen in zip(areas[1:].tolist(), shown[1:].tolist(), strict=True):
        if not seen:
            output.tally("has no place for an object that is hidden or under a pixel wide")
        elif seen < whole:
            output.tally("has no overlaps, so the larger object loses the pixels that are shared")
    return objects


def _as_png(values: Values) -> bytes:
    image, data = Image.fromarray(values), io.BytesIO()
    if values.dtype == np.uint8:
        image.putpalette(_PALETTE)
    image.save(data, "PNG")
    return data.getvalue()
