"""`detector test` and `detect`."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from darkloom.darknet_commands.arguments import Fraction
from darkloom.darknet_commands.box_labels import label_path
from darkloom.darknet_commands.data_file import DataFile, as_typed
from darkloom.darknet_commands.finder import HIERARCHY_THRESHOLD, Finder, Search
from darkloom.darknet_commands.host import Host, say, tell
from darkloom.darknet_commands.prompt import asked_pictures
from darkloom.darknet_commands.replacing import back_up_file, is_same_file
from darkloom.darknet_commands.reports import (
    Object,
    as_prediction,
    frame_json,
    json_array,
    objects_in,
    place_text,
)
from darkloom.datasets.formats.parsing import MAX_LABEL_FILE_MB
from darkloom.datasets.predictions import PredictedBox, PredictionRecords, record_prediction
from darkloom.errors import FileError
from darkloom.files import encode_lines, read_bytes, write_bytes
from darkloom.inference.decoding import Candidates
from darkloom.inference.detector import NMS_LIMIT
from darkloom.inference.drawing import draw_prediction
from darkloom.models.files import find_model
from darkloom.vision.pictures import Pixels, encode_picture

PREDICTIONS = Path("predictions.jpg")
COCO_DATA = Path("cfg/coco.data")


def test(
    host: Host,
    data: Path,
    cfg: Path,
    weights: Path,
    picture: str | None = None,
    *,
    thresh: Fraction = 0.25,
    hier: Fraction = HIERARCHY_THRESHOLD,
    nms: Fraction = NMS_LIMIT,
    skip_classes: str = "",
    letter_box: bool = False,
    ext_output: bool = False,
    out: Path | None = None,
    save_labels: bool = False,
    dont_show: bool = False,
) -> None:
    finder = Finder.load(host, DataFile(data).names_file(), cfg, weights)
    search = Search(nms, letter_box, hier, skipped=finder.classes_in(skip_classes))
    find = partial(finder.find, threshold=thresh, search=search)
    labeller = weights.name if save_labels else None
    _test(find, finder.names, picture, ext_output, out, labeller, dont_show)


def detect(
    host: Host,
    cfg: Path,
    weights: Path,
    picture: str | None = None,
    *,
    thresh: Fraction = 0.24,
    nms: Fraction = NMS_LIMIT,
    skip_classes: str = "",
    ext_output: bool = False,
    out: Path | None = None,
    dont_show: bool = False,
) -> None:
    """With COCO's names or, outside Darknet's own folder, those beside the cfg."""
    has_coco = COCO_DATA.exists()
    names = DataFile(COCO_DATA).names_file() if has_coco else find_model(cfg, weights).names
    finder = Finder.load(host, names, cfg, weights)
    search = Search(nms, skipped=finder.classes_in(skip_classes))
    find = partial(finder.find, threshold=thresh, search=search)
    _test(find, finder.names, picture, ext_output, out, None, dont_show)


def _test(
    find: Callable[[Pixels], Candidates],
    names: Sequence[str],
    picture: str | None,
    ext_output: bool,
    out: Path | None,
    labeller: str | None,
    dont_show: bool,
) -> None:
    """`labeller` is the model's name, if labels are to be saved."""
    records = PredictionRecords()
    with json_array(out) as results:
        for number, (name, pixels) in enumerate(asked_pictures(picture), start=1):
            size, start = (pixels.shape[1], pixels.shape[0]), time.perf_counter()
            found = find(pixels)
            elapsed_ms, shown = (time.perf_counter() - start) * 1000, objects_in(found, names)
            # The files first: a program that reads our output may open them at once.
            drawn = draw_prediction(pixels, as_prediction(shown, names, size))
            if is_same_file(as_typed(name), PREDICTIONS):
                back_up_file(PREDICTIONS)
            write_bytes(PREDICTIONS, encode_picture(drawn, ".jpg"))
            if labeller:
                file = label_path(as_typed(name))
                _save_labels(file, objects_in(found), names, labeller, records)
            results.add(frame_json(number, name, shown, names))
            say(f"{name}: Predicted in {elapsed_ms:f} milli-seconds.")
            for it in shown:
                place = place_text(it.in_pixels(size)) if ext_output else ""
                say("\n".join(f"{names[n]}: {score:.0%}{place}" for n, score in it.scores.items()))
            if not dont_show:
                tell(f"The boxes are drawn in {PREDICTIONS}.")


def _save_labels(
    file: Path,
    objects: Sequence[Object],
    names: Sequence[str],
    model: str,
    records: PredictionRecords,
) -> None:
    lines, boxes = [], []
    for it in objects:
        class_id, score = next(iter(it.scores.items()))
        lines.append(f"{class_id} " + " ".join(f"{n:.4f}" for n in it.box))
        boxes.append(PredictedBox(names[class_id], *it.box, score))
    content = encode_lines(lines)
    with suppress(FileError):
        # A person may have said the same, as of an empty picture, and that stays their word.
        if read_bytes(file, MAX_LABEL_FILE_MB).split() == content.split():
            return
    if not records.is_unchanged(file):
        back_up_file(file)
    record_prediction(file, content, boxes, model)
    write_bytes(file, content)
