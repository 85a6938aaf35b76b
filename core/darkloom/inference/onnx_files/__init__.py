"""Predictors that run an ONNX file: an export of ours, or one of Ultralytics'.

The metadata says how to read a file's outputs. Their shapes only confirm it, since one shape can
have several meanings.
"""

from pathlib import Path

from darkloom.inference.onnx_files import exports, ultralytics
from darkloom.inference.onnx_files.graph import OnnxGraph
from darkloom.inference.predictor import Predictor


def open_onnx(path: Path) -> Predictor:
    """It has been tried on one picture. Its manifest's task is for the caller to fill in."""
    graph = OnnxGraph(path)
    if exports.recognises(graph):
        return exports.predictor_of(graph)
    if ultralytics.recognises(graph):
        return ultralytics.predictor_of(graph)
    raise graph.unknown_layout(
        "Its metadata is neither that of Darkloom's exports nor that of Ultralytics'."
    )
