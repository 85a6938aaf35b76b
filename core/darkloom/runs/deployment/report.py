"""The page that goes with a deployed model, for whoever has to build on it."""

import re
from collections.abc import Iterator, Mapping

from darkloom.datasets.records import Split
from darkloom.evaluation.scores import Scores
from darkloom.layers.architecture import Architecture
from darkloom.runs.deployment.exporter import Agreement, Exporter
from darkloom.wording import listed

_HEADINGS = {
    Split.TEST: ("Test scores", "Training never saw these pictures."),
    Split.VAL: ("Validation scores", "These pictures chose the weights, so they flatter a little."),
}


def report_paragraphs(
    title: str, exporter: Exporter, scores: Mapping[Split, Scores], agreement: Agreement
) -> Iterator[str]:
    manifest = exporter.predictor.manifest
    yield f"# {_plain(title)}"
    yield f"```\npip install {' '.join(exporter.requirements)}\npython detect.py photo.jpg\n```"
    if threshold := manifest.threshold:
        yield f"Threshold: {threshold:g}. A lower one misses less, and raises more false alarms."
    for split, of_split in scores.items():
        yield from _scores(split, of_split)
    if not scores:
        yield "There are no scores, as no labelled pictures came with these weights."
    yield "## model.onnx"
    yield "\n".join(["| Name | Shape | Holds |", "|---|---|---|", *exporter.interface()])
    for sample_type, low, high in manifest.pixel_ranges:
        yield f"In {sample_type} pictures, {low:g} is black and {high:g} is white."
    yield "The script's settings, and the class names, are JSON values in the model's metadata."
    yield from ("## Check", *agreement)
    yield _darknet_files(exporter.architecture)


def _darknet_files(architecture: Architecture) -> str:
    files = "`model.cfg`, `model.weights` and `model.names` are the same model"
    if head := next(iter(architecture.shape_heads.values()), None):
        refusal = f"Darknet and OpenCV cannot load them, as they have no `[{head.names[0]}]`."
        return f"{files} for Darkloom. {refusal}"
    return f"{files} as Darknet's files."


def _scores(split: Split, scores: Scores) -> Iterator[str]:
    heading, caveat = _HEADINGS[split]
    yield f"## {heading}"
    metrics = listed([f"{it.title} is {it.text()}" for it in scores.metrics])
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
