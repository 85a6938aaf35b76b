"""Label Studio's JSON, JSON-MIN and CSV, with shapes in percent of the picture's size.

JSON has a task for each picture. The other two have a flat row for each annotation of a task.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from darkloom.datasets.formats.class_lists import classes_in_listed_order
from darkloom.datasets.formats.collector import NAMELESS_CLASS, Collector
from darkloom.datasets.formats.label_studio_shapes import (
    GEOMETRY,
    Item,
    format_value,
    parse_region,
    region_kind,
)
from darkloom.datasets.formats.notes import Place
from darkloom.datasets.formats.output import Output, format_xml, has_labels, labelled_in
from darkloom.datasets.formats.parsing import (
    as_object,
    as_text,
    is_true,
    parse_json,
    read_json,
)
from darkloom.datasets.formats.references import path_in_link
from darkloom.datasets.formats.tables import TableFile, heading
from darkloom.datasets.records import Annotation, Dataset, Origin, Picture, Status
from darkloom.errors import FileError
from darkloom.vision.finding import is_picture

_PICTURE_KEYS = ("image", "img", "imageurl", "ocr", "url")
_HOLDS_JSON = re.compile(r'\A\[\s*\{|"(width|points)"\s*:')
"""Also where its start is damaged, or its picture would be taken for a negative."""
_HOLDS_SHAPES = re.compile(r'"(width|points)"\s*:')
_CONTROLS = {"rectanglelabels": "RectangleLabels", "polygonlabels": "PolygonLabels"}


@dataclass(frozen=True)
class _Annotation:
    """One person's work on a picture. A region is a result's value joined with the result."""

    data: Item
    regions: list[Item]
    is_ground_truth: bool
    place: Place


def read(collector: Collector) -> None:
    by_name = defaultdict(list)
    for file in collector.source.files_of("label-studio"):
        is_json = file.suffix.lower() == ".json"
        for place, item in (_json_items if is_json else _csv_items)(collector, file):
            for annotation in _annotations(collector, item, place):
                if name := _picture_name(collector, annotation):
                    by_name[name, file].append(annotation)
    drawn = {file for (_, file), given in by_name.items() if any(_shapes(a.regions) for a in given)}
    with classes_in_listed_order(collector):
        for (name, file), given in collector.each("Reading labels", list(by_name.items())):
            trusted = [a for a in given if a.is_ground_truth] or given
            _read_picture(collector, name, trusted, file in drawn)


def _json_items(collector: Collector, file: Path) -> Iterator[tuple[Place, Item]]:
    content = read_json(file, object, "Label Studio", collector.source.encoding)
    items = map(as_object, content if isinstance(content, list) else [content])
    for number, item in enumerate(items, 1):
        yield Place(file, item=f"task {as_text(item.get('id')) or number}"), item


def _csv_items(collector: Collector, file: Path) -> Iterator[tuple[Place, Item]]:
    def columns_of(cells: list[str]) -> list[str] | None:
        columns = list(map(heading, cells))
        return columns if len(cells) > 1 and {"annotationid", *_PICTURE_KEYS} & {*columns} else None

    if not (table := TableFile(file, columns_of, collector.source.encoding)).columns:
        raise FileError(file, "has no header row with the column annotation_id or image.")
    shaped = {k for row in table.first_rows() for k, v in row.items() if _HOLDS_SHAPES.search(v)}
    for place, row in table.rows(collector):
        cells = {k for k, v in row.items() if _HOLDS_JSON.search(v) or (v and k in shaped)}
        try:
            yield place, {k: parse_json(v, object) if k in cells else v for k, v in row.items()}
        except ValueError:
            collector.note(place, "has a cell that is not valid JSON. Skipped.")


def _objects(value: object) -> list[Item]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _annotations(collector: Collector, item: Item, place: Place) -> Iterator[_Annotation]:
    if "result" in item:  # Cloud storage has a file for each annotation, with its task inside.
        item = {"data": as_object(as_object(item.get("task")).get("data")), "annotations": [item]}
    if not isinstance(item.get("data"), dict):
        regions = [region for value in item.values() for region in _objects(value)]
        if regions or item.get("annotation_id") or item.get("annotationid"):
            yield _Annotation(item, regions, False, place)
        else:
            collector.tally(place, "has no annotation. Left unlabelled.", labels=0)
        return
    given = _objects(item.get("annotations") or item.get("completions"))
    finished = [annotation for annotation in given if not is_true(annotation.get("was_cancelled"))]
    if not finished and (given or item.get("predictions") or item.get("drafts")):
        collector.tally(place, "has only predictions, drafts or skipped work. Left unlabelled.")
    for annotation in finished:
        if not isinstance(annotation.get("result"), list):
            collector.note(place, "has an annotation with no list of results. Skipped.")
            continue
        regions = [r | as_object(r.get("value")) for r in _objects(annotation["result"])]
        if any("from_name" in r and not isinstance(r.get("value"), dict) for r in regions):
            collector.note(place, 'has a result with no "value". Skipped.')
        yield _Annotation(item["data"], regions, is_true(annotation.get("ground_truth")), place)


def _picture_name(collector: Collector, annotation: _Annotation) -> str | None:
    """The user names the key for the picture, so go by the value first."""
    texts = {heading(k): v.strip() for k, v in annotation.data.items() if isinstance(v, str)}
    pictures = {key: text for key, text in texts.items() if is_picture(Path(path_in_link(text)))}
    usual = [texts[key] for key in _PICTURE_KEYS if key in (pictures or texts)]
    names = usual[:1] or list(pictures.values())
    shapes = [region for region in annotation.regions if _geometry(region)]
    targets = {(as_text(r.get("to_name")), as_text(r.get("item_index"))) for r in shapes}
    if len(names) == 1 and names[0] and len(targets) <= 1:
        return names[0]
    collector.note(annotation.place, "names no picture, or several. Skipped.")
    return None


def _read_picture(
    collector: Collector, name: str, annotations: list[_Annotation], has_shapes: bool
) -> None:
    """Unless its file `has_shapes`, nobody may have been asked to draw any."""
    place = annotations[0].place
    sized = (r for annotation in annotations for r in annotation.regions if "original_width" in r)
    first = next(sized, {})
    size = first.get("original_width"), first.get("original_height")
    count = sum(len(_shapes(annotation.regions)) for annotation in annotations)
    if not (picture := collector.find_picture(name, place, size, labels=count)):
        return
    if not has_shapes and any(annotation.regions for annotation in annotations):
        change = "is labelled only as a whole picture. Left unlabelled."
        collector.tally(place, change, picture, 0)
        return
    is_disputed = len(annotations) > 1
    collector.labels.set_status(picture, Status.SUGGESTED if is_disputed else Status.DONE)
    if is_disputed:
        problem = f"has {len(annotations)} annotations. The boxes of all are kept, for review."
        collector.note(place, problem, picture)
    for annotation in annotations:
        for region in _shapes(annotation.regions):
            _read_region(collector, picture, region, annotation.place)


def _geometry(region: Item) -> str:
    return ",".join(str(region[key]) for key in GEOMETRY if key in region)


def _shapes(regions: list[Item]) -> list[Item]:
    """Each label, choice or text of a shape is a result of its own, which repeats the shape."""
    shapes: dict[str, Item] = {}
    for region in regions:
        if geometry := _geometry(region):
            key = as_text(region.get("id")) or geometry
            shape = shapes.setdefault(key, {})
            shape |= {name: value for name, value in region.items() if name not in shape}
    return list(shapes.values())


def _classes_of(region: Item) -> list[str]:
    keys = (*(key for key in region if key.endswith("labels")), "choices")
    lists = (region[key] for key in keys if isinstance(region.get(key), list))
    return [as_text(name) for name in next(filter(None, lists), [])]


def _read_region(collector: Collector, picture: Path, region: Item, place: Place) -> None:
    name, *others = _classes_of(region) or [""]
    kind, scan = region_kind(region), collector.scan(picture)
    if kind in ("point", "video track"):
        return collector.skip_shape(picture, name, kind, place)
    if not scan.width:
        return None
    try:
        figure = parse_region(region, (scan.width, scan.height))
    except (TypeError, ValueError) as error:
        return collector.skip_shape(picture, name, kind, place, error)
    if others:
        collector.tally(place, "has a shape with several labels. Kept with the first.", picture)
    if not name:
        name = NAMELESS_CLASS
        collector.tally(place, f'has a shape with no label. Kept as "{name}".', picture)
    # A person submitted it, so it is a label even if a model proposed it.
    origin = Origin.MODEL if region.get("origin") == "prediction" else Origin.FILE
    return collector.add_figure(picture, name, figure, place, origin=origin, is_fitted=True)


def write(dataset: Dataset, output: Output) -> None:
    """The tasks name their pictures as Label Studio serves local files."""
    tasks = []
    for picture, name in output.copy_pictures(dataset, labelled_in("images")):
        if has_labels(picture):
            results = [
                {"id": f"r{number}", **_format(it, picture, dataset.classes, output)}
                for number, it in enumerate(picture.annotations, 1)
            ]
            data = {"image": f"/data/local-files/?d={quote(str(name))}"}
            tasks.append({"data": data, "annotations": [{"result": results}]})
    output.write_lines("tasks.json", [json.dumps(tasks)])
    output.write_lines("interface.xml", [_interface(dataset.classes)])
    output.write_lines("classes.txt", dataset.classes)
    output.note_lost_flags(dataset)


def _format(
    annotation: Annotation, picture: Picture, classes: tuple[str, ...], output: Output
) -> Item:
    value = format_value(annotation.shape, (picture.width, picture.height), output)
    kind = "polygonlabels" if "points" in value else "rectanglelabels"
    return {
        "type": kind,
        "from_name": kind,
        "to_name": "image",
        "original_width": picture.width,
        "original_height": picture.height,
        "image_rotation": 0,
        "origin": "prediction" if annotation.origin == Origin.MODEL else "manual",
        "value": value | {kind: [classes[annotation.class_index]]},
    }


def _interface(classes: tuple[str, ...]) -> str:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image")
    for name, tag in _CONTROLS.items():
        control = SubElement(view, tag, name=name, toName="image")
        control.extend(Element("Label", value=it) for it in classes)
    return format_xml(view)
