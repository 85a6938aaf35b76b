"""An ONNX file that takes one picture, with errors that say what is wrong with it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.errors import DarkloomError, FileError
from darkloom.files import MEGABYTE, file_errors, read_bytes
from darkloom.models.onnx_sessions import open_session
from darkloom.vision.bilinear import Floats
from darkloom.wording import some_of

SIZE_LIMIT_MB = 2_148
"""ONNX's own, of 2 GiB."""
MOST_INPUT_PIXELS = 8192 * 8192
"""In a whole batch. A file that asks for more would take all the memory."""

_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxGraph:
    """It runs on the CPU. Several threads may share one."""

    def __init__(self, path: Path) -> None:
        self.path, self._session = path, _open(path)
        try:
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self._inputs, self._outputs = self._session.get_inputs(), self._session.get_outputs()
            self.output_names: list[str] = [it.name for it in self._outputs]
        except UnicodeDecodeError as error:
            raise self.bad_metadata("it is not UTF-8 text") from error

    @property
    def channels(self) -> int:
        return int(self._inputs[0].shape[1])

    def input_size(self, stated: Sequence[int] = ()) -> tuple[int, int]:
        """Width and height. `stated` is height and width, for axes that are dynamic."""
        first = self._inputs[0] if len(self._inputs) == 1 else None
        if not (first and first.type in _INPUT_TYPES and len(first.shape) == 4):
            raise self.unknown_layout("It should take one picture, as floating-point numbers.")
        if first.shape[1] not in (1, 3):
            raise self.unknown_layout("Its picture should have 3 channels, or 1 if grey.")
        sides = zip(first.shape[2:], stated or (0, 0), strict=True)
        height, width = (own if isinstance(own, int) else other for own, other in sides)
        if min(height, width) < 1:
            raise self.bad_metadata("the input's size is dynamic, and no imgsz says which to use")
        if self._batch * height * width > MOST_INPUT_PIXELS:
            asked = f"{self._batch:,} × {height:,} × {width:,} pixels"
            raise FileError(self.path, f"takes {asked} at once, which is too many.")
        return width, height

    def run(self, picture: Floats) -> list[Floats]:
        """From channels last, to each output without its batch. A fixed batch is filled up."""
        (first,), planes = self._inputs, picture.transpose(2, 0, 1)
        batch: NDArray[Any] = np.zeros((self._batch, *planes.shape), _INPUT_TYPES[first.type])
        batch[0] = planes
        try:
            outputs = self._session.run(None, {first.name: batch})
        except Exception as error:  # ONNX Runtime's errors have no common class.
            raise self.fault(f"fails in ONNX Runtime: {_reason(error)}") from error
        if not all(_is_batch(it, len(batch)) for it in outputs):
            raise self.unknown_layout("Each output should be numbers for each picture.")
        return [it[0].astype(np.float32, copy=False) for it in outputs]

    def numbers(self, picture: Floats) -> Floats:
        """Its only output, none of which can be done without."""
        (output,) = self.run(picture)
        if not np.isfinite(output).all():
            raise self.fault("gives scores that are not numbers, so its weights are damaged.")
        return output

    def try_out(self, size: tuple[int, int]) -> list[Floats]:
        """The outputs for a grey picture, which show the lengths of dynamic axes."""
        return self.run(np.full((size[1], size[0], self.channels), 0.5, np.float32))

    def fault(self, problem: str) -> DarkloomError:
        """For when it runs. A `FileError` would then be taken for an unreadable picture."""
        return DarkloomError(f"{self.path}: {problem}")

    def bad_metadata(self, problem: str) -> FileError:
        return FileError(self.path, f"has damaged metadata: {problem}. Export it again.")

    def unknown_layout(self, why: str) -> FileError:
        takes, gives = (some_of([*map(_described, it)]) for it in (self._inputs, self._outputs))
        layout = f"it takes {takes or 'nothing'}, and gives {gives}"
        return FileError(self.path, f"has a layout that Darkloom does not know: {layout}. {why}")

    @property
    def _batch(self) -> int:
        length = self._inputs[0].shape[0]
        return max(length, 1) if isinstance(length, int) else 1


def _open(path: Path) -> Any:
    with file_errors(path, "read"):
        size_mb = path.stat().st_size / MEGABYTE
    if size_mb > SIZE_LIMIT_MB:
        raise FileError(path, f"is {size_mb:,.0f} MB, and an ONNX file cannot be over 2 GB.")
    # By its path it finds weights that lie beside it, but only a path that is valid Unicode.
    is_unicode = not re.search("[\ud800-\udfff]", str(path.absolute()))
    model = path if is_unicode else read_bytes(path, SIZE_LIMIT_MB)
    try:
        return open_session(model)
    except Exception as error:  # ONNX Runtime's errors have no common class.
        raise FileError(path, _diagnosis(path, error)) from error


def _diagnosis(path: Path, error: Exception) -> str:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(read_bytes(path, SIZE_LIMIT_MB))
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        return "is damaged, or is not an ONNX model. Export it, or copy it, again."
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    for name in sorted({str(it.value) for it in entries if it.key == "location"}):
        if not os.path.isfile(path.parent / name):  # noqa: PTH113 - it takes any name.
            return f"keeps its weights in {name[:80]!r}, which is missing. Put that file beside it."
    return f"cannot be loaded by ONNX Runtime: {_reason(error)}"


def _reason(error: Exception) -> str:
    """Without the error's code, and the places in ONNX Runtime's source."""
    noise = r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:|\S+\.(cc|h):\d+ "
    return " ".join(re.sub(noise, "", str(error)).split())[:300]


def _is_batch(output: object, length: int) -> bool:
    if not isinstance(output, np.ndarray):
        return False
    return output.dtype.kind in "fiu" and output.shape[:1] == (length,)


def _described(value: Any) -> str:
    lengths = (str(it) if isinstance(it, int) else "?" for it in value.shape)
    return f"{value.name[:40]} ({' × '.join(lengths)})"
