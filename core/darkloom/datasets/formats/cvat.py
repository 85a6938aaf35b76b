"""CVAT XML 1.1: one file, with shapes under each <image> or, for video, under each <track>."""

import itertools
import re
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.cvat_frames import CvatTask, read_tasks, whole_number, within
from darkloom.datasets.formats.cvat_shapes import AREAS, format_shape, parse_shape
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import (
    Output,
    add_children,
    format_xml,
    has_labels,
    labelled_in,
)
from darkloom.datasets.formats.parsing import (
    MAX_LIST_MB,
    XmlFile,
    is_true,
    parse_score,
)
from darkloom.datasets.formats.shapes import BadShape, Figure, united
from darkloom.datasets.records import Annotation, Dataset, Origin, Split, Status, clean_class_name
from darkloom.errors import FileError
from darkloom.grouping import grouped
from darkloom.vision.shapes import Polygon

_FRAME = re.compile(r"frame_([0-9]{6,12})", re.IGNORECASE)

Shapes = list[tuple[Element, Element]]
"""Each after its owner, which is its track or else the shape itself."""


def read(collector: Collector) -> None:
    for file in collector.source.files_of("cvat"):
        _File(collector, file).read()


class _File:
    def __init__(self, collector: Collector, file: Path) -> None:
        self._collector, self._file = collector, file
        self._xml = XmlFile(file, MAX_LIST_MB, collector.source.encoding)
        self._images: dict[tuple[str, int | None], Path | None] = {}

    def read(self) -> None:
        root = self._xml.root
        if root.find("image") is None and root.find("meta") is None:
            problem = "is not laid out as CVAT XML: it has no <meta> and no <image>."
            raise FileError(self._file, problem)
        for label in root.iterfind("meta/*/labels/label"):
            name = label.findtext("name", "").strip()
            if name and label.findtext("type") != "tag" and label.find("parent") is None:
                self._collector.labels.add_class(name, self._place(label))
        self._read_images()
        tasks = read_tasks(root)
        by_subset = grouped((track.get("subset", ""), track) for track in root.iterfind("track"))
        for subset, tracks in by_subset.items():
            self._read_tracks(subset, tracks, [t for t in tasks if t.subset in (subset, "")])

    def _place(self, element: Element) -> Place:
        return Place(self._file, self._xml.lines[element])

    def _read_images(self) -> None:
        root, collector = self._xml.root, self._collector
        # CVAT lists every picture, also of a task that nobody has begun, or that only has tags.
        is_begun = any(shape.tag != "tag" for shape in root.iterfind("image/*"))
        is_begun |= root.find("track") is not None
        for image in collector.each("Reading labels", root.findall("image")):
            subset, place = image.get("subset", ""), self._place(image)
            size = image.get("width"), image.get("height")
            picture = self._picture(subset, image.get("name", "").strip(), size, place, len(image))
            self._images[subset, whole_number(image.get("id"))] = picture
            if not picture:
                continue
            if is_begun or image.get("status") == Status.DONE:
                collector.labels.set_status(picture, Status.DONE, self._file)
            else:
                collector.tally(place, "is in a file with no shapes. Left unlabelled.", picture, 0)
            self._read_shapes(picture, [(shape, shape) for shape in image])

    def _picture(
        self, subset: str, name: str, size: tuple[object, object], place: Place, labels: int
    ) -> Path | None:
        """A project keeps the pictures of each subset in a folder of that name."""
        path = f"{subset}/{name}" if subset else name
        return self._collector.find_picture(path, place, size, split_named(subset), labels=labels)

    def _read_tracks(self, subset: str, tracks: list[Element], tasks: list[CvatTask]) -> None:
        frames, spans = self._by_frame(tracks)
        shift, sizes = self._first_number(tasks), {task.id: task.size for task in tasks}
        pictures: dict[int, Path] = {}
        for frame, shapes in self._collector.each("Reading labels", list(frames.items())):
            track, first = shapes[0]
            size = sizes.get(track.get("task_id", "")) or next(iter(sizes.values()), (None, None))
            picture = self._images.get((subset, frame)) or self._picture(
                subset, f"frame_{frame + shift:06}", size, self._place(first), len(shapes)
            )
            if picture:
                pictures[frame] = picture
                self._collector.labels.set_status(picture, Status.DONE, self._file)
                self._read_shapes(picture, shapes)
        for frame in within(pictures, spans):
            self._collector.labels.entries[pictures[frame]].needs_review = True
            change = "has a track that passes over a frame with other boxes. Sent for review."
            self._collector.tally(Place(self._file), change, pictures[frame], 0)
        for folder in {picture.parent for picture in pictures.values()}:
            others = {n - shift: p for n, p in self._frames_in(folder) if n - shift not in frames}
            self._mark_negatives(others, set(within(others, spans)), tasks)

    def _by_frame(self, tracks: list[Element]) -> tuple[dict[int, Shapes], list[tuple[int, int]]]:
        """Also the spans where a track goes on without a shape, as over deleted frames."""
        frames: dict[int, Shapes] = defaultdict(list)
        spans = []
        for track in tracks:
            is_shown = {}
            for shape in track:
                if (frame := whole_number(shape.get("frame"))) is not None:
                    is_shown[frame] = not is_true(shape.get("outside"))
                    if is_shown[frame]:
                        frames[frame].append((track, shape))
                elif shape.tag != "attribute":
                    problem = "has a shape with no frame number. Skipped."
                    self._collector.note(self._place(shape), problem, labels=1)
            spans += [
                (a, b) for a, b in itertools.pairwise(sorted(is_shown)) if is_shown[a] and b > a + 1
            ]
        return frames, spans

    def _frames_in(self, folder: Path) -> list[tuple[int, Path]]:
        pictures = (p for p in self._collector.source.pictures_under(folder) if p.parent == folder)
        return [(int(match[1]), p) for p in pictures if (match := _FRAME.fullmatch(p.stem))]

    def _first_number(self, tasks: list[CvatTask]) -> int:
        """CVAT counts frames from 0, and FFmpeg from 1."""
        if len(tasks) != 1 or (frames := tasks[0].frames).start or frames.step != 1:
            return 0
        called = self._collector.source.pictures_called
        first, second, after = (called(f"frame_{n:06}") for n in (0, 1, frames.stop))
        if first or not (second and after) or called(f"frame_{frames.stop + 1:06}"):
            return 0
        change = "counts frames from 0, and their pictures from 1. Matched in that way."
        self._collector.note(Place(self._file), change)
        return 1

    def _mark_negatives(
        self, empty: dict[int, Path], crossed: set[int], tasks: list[CvatTask]
    ) -> None:
        labels = self._collector.labels
        for frame, picture in empty.items():
            if frame not in crossed and any(frame in task.frames for task in tasks):
                labels.set_status(picture, Status.DONE, self._file)
            elif labels.entries[picture].status != Status.DONE:
                change = "does not cover a frame that is here. Left unlabelled."
                self._collector.tally(Place(self._file), change, picture, 0)

    def _read_shapes(self, picture: Path, shapes: Shapes) -> None:
        """The areas of one label and one group are the parts of one object."""
        objects: dict[object, list[tuple[Element, Element, Figure]]] = defaultdict(list)
        for owner, shape in shapes:
            if figure := self._figure(picture, owner, shape):
                group = isinstance(figure.shape, Polygon) and whole_number(owner.get("group_id"))
                key = (clean_class_name(owner.get("label", "")), group) if group else shape
                objects[key].append((owner, shape, figure))
        for parts in objects.values():
            owner, shape, _ = parts[0]
            try:
                self._add(picture, owner, shape, united([figure for *_, figure in parts]))
            except BadShape as error:
                self._collector.skip_box(picture, self._place(shape), str(error))

    def _figure(self, picture: Path, owner: Element, shape: Element) -> Figure | None:
        collector, place, label = self._collector, self._place(shape), owner.get("label", "")
        if shape.tag == "tag":
            collector.tally(place, "has a tag for a whole picture. Skipped.", picture)
        elif shape.tag not in AREAS:
            collector.skip_shape(picture, label, shape.tag, place)
        else:
            try:
                return parse_shape(shape)
            except ValueError as error:
                collector.skip_shape(picture, label, shape.tag, place, error)
        return None

    def _add(self, picture: Path, owner: Element, shape: Element, figure: Figure) -> None:
        given = {a.get("name", "").lower(): a.text for a in shape.iterfind("attribute")}
        is_auto = owner.get("source") == "auto"
        marks = {
            "crowd": is_true(given.get("iscrowd")) or is_true(given.get("is_crowd")),
            "difficult": is_true(given.get("difficult")),
            "origin": Origin.MODEL if is_auto else Origin.FILE,
            # On a shape that a person drew, it is an attribute like any other.
            "score": parse_score(given.get("score", given.get("confidence")))
            if owner.get("source") not in ("manual", "semi-auto")
            else None,
        }
        label, place = owner.get("label", ""), self._place(shape)
        self._collector.add_figure(picture, label, figure, place, **marks)


def write(dataset: Dataset, output: Output) -> None:
    """As CVAT exports a project, with a task for each split."""
    root, counts = Element("annotations"), Counter[Split | None]()
    groups = itertools.count(1)
    add_children(root, version="1.1")
    project = SubElement(SubElement(root, "meta"), "project")
    for picture, name in output.copy_pictures(dataset, labelled_in("images")):
        if has_labels(picture):
            image = SubElement(root, "image", id=str(counts[picture.split]), name=name.name)
            image.attrib |= {"subset": str(picture.split), "task_id": _task_id(picture.split)}
            image.attrib |= {"width": str(picture.width), "height": str(picture.height)}
            if not picture.annotations:  # Ours. It tells a negative from work not yet begun.
                image.set("status", Status.DONE)
            for annotation in picture.annotations:
                shapes = format_shape(annotation.shape, output)
                group = {"group_id": str(next(groups))} if len(shapes) > 1 else {}
                image.extend(_labelled(it, annotation, dataset.classes, group) for it in shapes)
            counts[picture.split] += 1
    _add_tasks(project, {split: counts[split] for split in Split if counts[split]})
    _add_labels(project, dataset)
    output.write_lines("annotations.xml", [format_xml(root)])


def _task_id(split: Split | None) -> str:
    return str(list(Split).index(split or Split.TRAIN) + 1)


def _flags(annotation: Annotation) -> list[str]:
    return ["difficult"] * annotation.difficult + ["iscrowd"] * annotation.crowd


def _labelled(
    shape: Element, annotation: Annotation, classes: tuple[str, ...], group: dict[str, str]
) -> Element:
    source = "auto" if annotation.origin == Origin.MODEL else "manual"
    names = {"label": classes[annotation.class_index], "source": source}
    shape.attrib = names | shape.attrib | {"occluded": "0", "z_order": "0"} | group
    for flag in _flags(annotation):
        SubElement(shape, "attribute", name=flag).text = "true"
    return shape


def _add_tasks(project: Element, counts: dict[Split, int]) -> None:
    tasks = SubElement(project, "tasks")
    for split, count in counts.items():
        task = SubElement(tasks, "task")
        add_children(task, id=_task_id(split), name=split, size=count, mode="annotation")
        add_children(task, subset=split, start_frame=0, stop_frame=count - 1, frame_filter="")
    add_children(project, subsets="\n".join(counts))


def _add_labels(project: Element, dataset: Dataset) -> None:
    flags = sorted({flag for p in dataset.pictures for a in p.annotations for flag in _flags(a)})
    shapes = (a.outline for p in dataset.pictures for a in p.annotations)
    kind = "any" if any(isinstance(it, Polygon) for it in shapes) else "rectangle"
    labels = SubElement(project, "labels")
    for name in dataset.classes:
        add_children(label := SubElement(labels, "label"), name=name, type=kind)
        attributes = SubElement(label, "attributes")
        for flag in flags:
            attribute = SubElement(attributes, "attribute")
            add_children(attribute, name=flag, mutable=False, input_type="checkbox")
            add_children(attribute, default_value="false", values="false")
