"""Label files as each tool writes them, made without our own exporters.

A scene maps each picture's name to its boxes, each a class and four corners in pixels.
"""

import csv
import io
import json
from xml.sax.saxutils import escape, quoteattr

WIDTH, HEIGHT = 200, 100
CLASSES = ("cat", "dog")


def _sized(box):
    left, top, right, bottom = box
    return left, top, right - left, bottom - top


def _centred(box):
    left, top, width, height = _sized(box)
    return left + width / 2, top + height / 2, width, height


def _shares(numbers, whole=1):
    return [whole * n / side for n, side in zip(numbers, (WIDTH, HEIGHT) * 2, strict=True)]


def _stem(picture):
    return picture.rpartition(".")[0]


def _table(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _lines(lines):
    return "".join(f"{line}\n" for line in lines)


def _text_files(scene, spell):
    def line(name, *box):
        return " ".join(map(str, [CLASSES.index(name), *spell(_shares(_centred(box)))]))

    return {f"{_stem(p)}.txt": _lines(line(*box) for box in boxes) for p, boxes in scene.items()}


def darknet(scene, spell):
    data = "classes = 2\ntrain = train.txt\nnames = obj.names\n"
    lists = {"obj.data": data, "obj.names": _lines(CLASSES), "train.txt": _lines(scene)}
    return _text_files(scene, spell) | lists


def yolo(scene, spell):
    settings = "train: train.txt\nnc: 2\nnames:\n  0: cat\n  1: dog\n"
    return _text_files(scene, spell) | {"data.yaml": settings, "train.txt": _lines(scene)}


def dota(scene, spell):
    def line(name, *box):
        left, top, right, bottom = spell(box)
        return " ".join(map(str, [left, top, right, top, right, bottom, left, bottom, name, 0]))

    return {
        f"labelTxt/{_stem(p)}.txt": _lines(["gsd:0.5", *(line(*box) for box in boxes)])
        for p, boxes in scene.items()
    }


def keras(scene, spell):
    def field(name, *box):
        return ",".join(map(str, [*spell(box), CLASSES.index(name)]))

    lines = (" ".join([p, *(field(*box) for box in boxes)]) for p, boxes in scene.items())
    return {"_annotations.txt": _lines(lines), "_classes.txt": _lines(CLASSES)}


def voc(scene, spell):
    def element(name, *box):
        corners = zip(("xmin", "ymin", "xmax", "ymax"), spell(box), strict=True)
        inside = "".join(f"<{tag}>{escape(str(number))}</{tag}>" for tag, number in corners)
        return f"<object><name>{name}</name><bndbox>{inside}</bndbox></object>"

    def file(picture, boxes):
        size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
        parts = [f"<filename>{picture}</filename>", size, *(element(*box) for box in boxes)]
        return _lines(["<annotation>", *parts, "</annotation>"])

    return {f"{_stem(picture)}.xml": file(picture, boxes) for picture, boxes in scene.items()}


def cvat(scene, spell):
    labels = "".join(f"<label><name>{name}</name></label>" for name in CLASSES)
    lines = ["<annotations>", f"<meta><task><labels>{labels}</labels></task></meta>"]
    for id, (picture, boxes) in enumerate(scene.items()):
        lines.append(f'<image id="{id}" name="{picture}" width="{WIDTH}" height="{HEIGHT}">')
        for name, *box in boxes:
            corners = zip(("xtl", "ytl", "xbr", "ybr"), spell(box), strict=True)
            inside = " ".join(f"{key}={quoteattr(str(number))}" for key, number in corners)
            lines.append(f'<box label="{name}" {inside}/>')
        lines.append("</image>")
    return {"annotations.xml": _lines([*lines, "</annotations>"])}


def coco(scene, spell):
    images = [
        {"id": id, "file_name": picture, "width": WIDTH, "height": HEIGHT}
        for id, picture in enumerate(scene)
    ]
    objects = [
        {"image_id": id, "category_id": CLASSES.index(name) + 1, "bbox": spell(_sized(box))}
        for id, boxes in enumerate(scene.values())
        for name, *box in boxes
    ]
    categories = [{"id": id, "name": name} for id, name in enumerate(CLASSES, 1)]
    return {"x.json": {"images": images, "annotations": objects, "categories": categories}}


def labelme(scene, spell):
    def shape(name, *box):
        corners = spell(box)
        return {"label": name, "points": [corners[:2], corners[2:]], "shape_type": "rectangle"}

    return {
        f"{_stem(p)}.json": {"shapes": [shape(*box) for box in boxes], "imagePath": p}
        for p, boxes in scene.items()
    }


def _named(numbers):
    return dict(zip(("x", "y", "width", "height"), numbers, strict=True))


def createml(scene, spell):
    def shape(name, *box):
        return {"label": name, "coordinates": _named(spell(_centred(box)))}

    items = [{"image": p, "annotations": [shape(*b) for b in boxes]} for p, boxes in scene.items()]
    return {"x.json": items}


def _percent(spell, name, *box):
    return {"rectanglelabels": [name], **_named(spell(_shares(_sized(box), 100)))}


def label_studio(scene, spell):
    def task(picture, boxes):
        results = [
            {"id": f"r{n}", "from_name": "label", "value": _percent(spell, *box)}
            for n, box in enumerate(boxes)
        ]
        return {"data": {"image": picture}, "annotations": [{"result": results}]}

    return {"x.json": [task(*item) for item in scene.items()]}


def label_studio_csv(scene, spell):
    rows = [
        (id, picture, json.dumps([_percent(spell, *box) for box in boxes]))
        for id, (picture, boxes) in enumerate(scene.items(), 1)
    ]
    return {"x.csv": _table([("annotation_id", "image", "label"), *rows])}


def _region(spell, name, *box):
    shape = {"name": "rect", **_named(spell(_sized(box)))}
    return {"shape_attributes": shape, "region_attributes": {"class": name}}


def via(scene, spell):
    items = {
        p: {"filename": p, "regions": [_region(spell, *box) for box in boxes]}
        for p, boxes in scene.items()
    }
    return {"x.json": items}


def via_csv(scene, spell):
    rows = [
        (picture, *map(json.dumps, _region(spell, *box).values()))
        for picture, boxes in scene.items()
        for box in boxes
    ]
    return {"x.csv": _table([("filename", "region_shape_attributes", "region_attributes"), *rows])}


def table(scene, spell):
    rows = [(p, name, *spell(box)) for p, boxes in scene.items() for name, *box in boxes]
    return {"x.csv": _table([("filename", "class", "xmin", "ymin", "xmax", "ymax"), *rows])}


WRITERS = {
    "darknet": darknet,
    "yolo": yolo,
    "dota": dota,
    "keras": keras,
    "voc": voc,
    "cvat": cvat,
    "coco": coco,
    "labelme": labelme,
    "createml": createml,
    "label-studio": label_studio,
    "label-studio csv": label_studio_csv,
    "via": via,
    "via csv": via_csv,
    "csv": table,
}


def label_files(flavour, scene, spell=list):
    """Text, or a JSON value, by file name. `spell` may change the four numbers of each box."""
    return WRITERS[flavour](scene, spell)


def as_text(content, **layout):
    return content if isinstance(content, str) else json.dumps(content, **layout)
