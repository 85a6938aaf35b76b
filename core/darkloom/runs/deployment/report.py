"""The page that goes with a deployed detector, for whoever has to build on it."""

import re
from collections.abc import Iterator, Mapping

from darkloom.datasets.records import Split
from darkloom.evaluation.scores import Scores
from darkloom.inference.detector import BoxPredictor
from darkloom.inference.export_check import Agreement
from darkloom.wording import counted

_HEADINGS = {
    Split.TEST: ("Test scores", "Training never saw these pictures."),
    Split.VAL: ("Validation scores", "These pictures chose the weights, so they flatter a little."),
}


def format_report(
    title: str,
    detector: BoxPredictor,
    scores: Mapping[Split, Scores],
    agreement: Agreement,
) -> str:
    parts = [
        f"# {_plain(title)}",
        '```\npip install onnxruntime "opencv-python>=4.12"\npython detect.py photo.jpg\n```',
        f"Threshold: {detector.manifest.threshold:g}. "
        "A lower one misses less, and raises more false alarms.",
        *(part for split in _HEADINGS if split in scores for part in _scores(split, scores[split])),
        *(
            []
            if scores
            else ["There are no scores, as no labelled pictures came with these weights."]
        ),
        "## model.onnx",
        "\n".join(_interface(detector)),
        "`detect.py` keeps the boxes above the threshold and suppresses those that overlap. Its "
        "settings, and the class names, are JSON values in the model's metadata.",
        "## Check",
        agreement_sentence(agreement),
        f"Before any threshold, no score differed by more than {agreement.score_gap:.1g}, and no "
        f"corner by more than {agreement.corner_gap:.1g} of the picture's or the box's size.",
        "`model.cfg`, `model.weights` and `model.names` are the same model as Darknet's files.",
    ]
    return "\n\n".join(parts) + "\n"


def agreement_sentence(agreement: Agreement) -> str:
    pictures = "a picture" if agreement.pictures == 1 else f"{agreement.pictures} pictures"
    start = f"ONNX Runtime agreed with Darkloom on {pictures}"
    if not agreement.boxes:
        return f"{start}, though no box was above the threshold."
    ties = "" if agreement.same_boxes == agreement.boxes else " The rest differ after suppression."
    boxes = counted(agreement.boxes, "box")
    return f"{start}, with {agreement.same_boxes:,} of {boxes} the same.{ties}"


def _interface(detector: BoxPredictor) -> Iterator[str]:
    net = detector.network.architecture.net
    shape = f"1 × {net.channels} × {net.height} × {net.width}"
    colours = "grey" if net.channels == 1 else "RGB"
    fit = "fitted between bars of 0.5" if net.letter_box else "stretched to fit"
    yield "| Name | Shape | Holds |\n|---|---|---|"
    yield f"| `image` | {shape} | {colours}, 0 to 1, {fit} |"
    yield "| `boxes` | 1 × N × 4 | left, top, right and bottom, in pixels of `image` |"
    yield f"| `scores` | 1 × N × {len(detector.names)} | for each class in `model.names`, 0 to 1 |"
    for sample_type, low, high in detector.manifest.pixel_ranges:
        yield f"\nIn {sample_type} pictures, {low:g} is black and {high:g} is white."
    if tiling := detector.manifest.tiling:
        tiles = f"tiles, {tiling.across} along its longer side"
        yield f"\nRun it on the whole picture and on {tiles}, as `detect.py` does."


def _scores(split: Split, scores: Scores) -> Iterator[str]:
    heading, caveat = _HEADINGS[split]
    yield f"## {heading}"
    metrics = " and ".join(f"{it.title} is {it.text()}" for it in scores.metrics)
    metrics = scores.metrics[0].heading + metrics.removeprefix(scores.metrics[0].title)
    yield f"{metrics}. Pictures: {scores.pictures:,}. {caveat} {scores.sentence_with_threshold}"
    headings = ["Class", *(it.heading for it in scores.overall.metrics)]
    rows = [[_plain(one.name), *(it.text() for it in one.metrics)] for one in scores.classes]
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    yield "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])
    yield from map(_plain, scores.warnings)


def _plain(text: str) -> str:
    """So that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", text)
