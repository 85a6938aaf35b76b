"""Small datasets on disk, and projects made from them."""

import zlib
from pathlib import Path

import cv2
import numpy as np

from darkloom.datasets.formats import export_formats
from darkloom.datasets.records import LabelKind, Origin
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.rows import assign
from darkloom.project.schema import BoxRow

BOX_FORMATS = export_formats(LabelKind.SHAPES)


def picture_bytes(seed, suffix=".jpg", size=(640, 480)):
    blocks = np.random.default_rng(zlib.crc32(seed.encode())).integers(0, 255, (3, 4, 3), np.uint8)
    pixels = cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST)
    return cv2.imencode(suffix, pixels)[1].tobytes()


def lay_out(folder, *pictures, files=None):
    """Write a different 640×480 picture for each name, and `files` as given."""
    contents = {name: picture_bytes(name, Path(name).suffix) for name in pictures} | (files or {})
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def project_of(folder, source):
    project = Project.create(folder)
    import_source(project, source)
    return project


def mark_proposed(project, picture_ids):
    """As if their labels had been accepted from a model."""
    ids = [box.id for picture_id in picture_ids for box in project.boxes(picture_id)]
    with project.database.writing() as session:
        assign(session, BoxRow, ids, origin=Origin.MODEL)


def numbered(count, start=0):
    return [f"{n}.jpg" for n in range(start, start + count)]


def boxes_of(dataset):
    """For each picture's name, its boxes as (class, left, top, right, bottom)."""
    return {
        picture.path.name: [
            (dataset.classes[a.class_index], *(round(x, 2) for x in a.box))
            for a in picture.annotations
        ]
        for picture in dataset.pictures
    }


def splits_of(dataset):
    return {picture.path.name: picture.split for picture in dataset.pictures}


def notes_of(result):
    """Each as `name:line: problem`, without the folder."""
    return [str(note).replace(str(note.path), note.path.name, 1) for note in result.notes]


def voc_xml(*objects, filename="a.jpg", size=(640, 480)):
    lines = [
        f"<object><name>{name}</name><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for name, left, top, right, bottom in objects
    ]
    head = f"<filename>{filename}</filename>"
    head += f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return "\n".join([f"<annotation>{head}", *lines, "</annotation>"])
