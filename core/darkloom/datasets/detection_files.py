"""The label files and drawn copies that `darkloom detect` writes. None replaces another file."""

import os
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from darkloom.darknet_files.names import read_names
from darkloom.datasets.file_names import folded, portable_name
from darkloom.datasets.records import Annotation, Picture
from darkloom.errors import FileError
from darkloom.files import encode_lines, make_folder, write_bytes
from darkloom.inference.detection import Detection
from darkloom.inference.drawing import draw_detections
from darkloom.inference.videos import Detected
from darkloom.progress import OnProgress
from darkloom.vision.boxes import Box
from darkloom.vision.finding import find_files, is_picture
from darkloom.vision.pictures import Pixels, encode_picture
from darkloom.vision.recording import VideoWriter
from darkloom.vision.video import USUAL_FPS, Source, is_video

CLASS_LIST = "classes.txt"
_DRAWN_FORMATS = {".jpg": ".jpg", ".jpeg": ".jpg", ".png": ".png"}


class Input(NamedTuple):
    source: Source
    place: Path
    """Its name, with any subfolders, below the folders that are written."""

    @property
    def title(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else self.source.name

    @property
    def is_live(self) -> bool:
        return not isinstance(self.source, Path)

    @property
    def is_still(self) -> bool:
        return isinstance(self.source, Path) and not is_video(self.source)


def list_inputs(sources: Sequence[Source], on_progress: OnProgress) -> list[Input]:
    inputs = []
    for source in sources:
        if not isinstance(source, Path):
            inputs.append(Input(source, Path(f"{portable_name(source.name)}.mp4")))
        elif not source.exists():
            raise FileError(source, "does not exist.")
        elif not source.is_dir():
            inputs.append(Input(source, Path(source.name)))
        else:
            paths = [it for it in find_files(source, on_progress) if is_picture(it) or is_video(it)]
            if not paths:
                raise FileError(source, "holds no pictures or videos.")
            top = Path(source.resolve().name if len(sources) > 1 else "")
            inputs += [Input(path, top / path.relative_to(source)) for path in paths]
    return inputs


class DetectionFiles:
    """Every name is checked at the start, so that a clash costs no work and leaves no files."""

    def __init__(
        self, inputs: Sequence[Input], names: Sequence[str], labels: Path | None, drawn: Path | None
    ) -> None:
        self._labels, self._drawn = labels, drawn
        self._done: set[Input] = set()
        owners = {folded(str(labels / CLASS_LIST)): "the list of classes"} if labels else {}
        for each in dict.fromkeys(inputs):
            for path in filter(None, (self._label_path(each), self._drawn_path(each))):
                _require_free(path)
                if (owner := owners.setdefault(folded(str(path)), each.title)) != each.title:
                    problem = f"would be written for both {owner} and {each.title}. Rename one."
                    raise FileError(path, problem)
        if labels:
            _list_classes(labels / CLASS_LIST, names)
        if drawn:
            make_folder(drawn)

    def add_picture(self, source: Input, picture: Pixels, found: Sequence[Detection]) -> None:
        if source in self._done:
            return
        self._done.add(source)
        if path := self._label_path(source):
            _write_labels(path, picture, found)
        if path := self._drawn_path(source):
            drawn = draw_detections(picture, found)
            _write_new(path, encode_picture(drawn, _DRAWN_FORMATS[path.suffix.lower()]))

    def passing(self, source: Input, frames: Iterator[Detected]) -> Generator[Detected]:
        """Writes each frame's files on its way through."""
        if source in self._done:
            yield from frames
            return
        self._done.add(source)
        folder, writer = self._label_path(source), None
        try:
            for detected in frames:
                frame, found, fps = detected
                if folder:
                    _write_labels(folder / f"{frame.number:06}.txt", frame.pixels, found)
                if path := self._drawn_path(source):
                    writer = writer or _new_video(path, USUAL_FPS if source.is_live else fps)
                    if source.is_live:
                        writer.write_at(draw_detections(frame.pixels, found), frame.seconds)
                    else:
                        writer.write(draw_detections(frame.pixels, found))
                yield detected
        finally:
            if writer:
                writer.close()

    def _label_path(self, source: Input) -> Path | None:
        """For a video, a folder with a file for each frame."""
        suffix = ".txt" if source.is_still else ""
        return self._labels and self._labels / source.place.with_suffix(suffix)

    def _drawn_path(self, source: Input) -> Path | None:
        suffixes = (*_DRAWN_FORMATS,) if source.is_still else (".mp4",)
        added = "" if source.place.suffix.lower() in suffixes else suffixes[0]
        return self._drawn and self._drawn / f"{source.place}{added}"


def _require_free(path: Path) -> None:
    if os.path.lexists(path):
        raise FileError(path, "is there already, and nothing is overwritten. Name a new folder.")


def _list_classes(path: Path, names: Sequence[str]) -> None:
    if not path.exists():
        _write_new(path, encode_lines(names))
    elif read_names(path) != list(names):
        raise FileError(path, "lists other classes than the model’s. Name a new folder.")


def _write_labels(path: Path, picture: Pixels, found: Sequence[Detection]) -> None:
    # It brings every label format along, which would slow each start of the command.
    from darkloom.datasets.formats.darknet_lines import format_lines

    boxes = tuple(Annotation(Box(*it.xyxy), it.class_id) for it in found)
    lines = format_lines(Picture("", picture.shape[1], picture.shape[0], annotations=boxes))
    _write_new(path, encode_lines(lines))


def _write_new(path: Path, data: bytes) -> None:
    _require_free(path)
    make_folder(path.parent)
    write_bytes(path, data)


def _new_video(path: Path, fps: float) -> VideoWriter:
    _require_free(path)
    make_folder(path.parent)
    return VideoWriter(path, fps)
