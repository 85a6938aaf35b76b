"""What a task adds to an export."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from darkloom.darknet_files.cfg import Section
from darkloom.errors import DarkloomError
from darkloom.inference.predictor import EnginePredictor
from darkloom.progress import OnProgress
from darkloom.vision.pictures import Pixels

if TYPE_CHECKING:
    from onnx import ModelProto

SCORE_TOLERANCE = 0.002


class Agreement(NamedTuple):
    """The outcome of an export's check, in words."""

    sentence: str
    details: str


class Exporter(ABC):
    template: ClassVar[str]
    """The example script, among the resources in deploy/."""
    requirements: ClassVar[tuple[str, ...]] = ("onnxruntime", '"opencv-python>=4.12"')
    """The script's, as they are typed after `pip install`."""

    def __init__(self, predictor: EnginePredictor) -> None:
        self.predictor, self.architecture = predictor, predictor.network.architecture

    @abstractmethod
    def onnx_model(self) -> "ModelProto": ...

    def settings(self) -> dict[str, object]:
        """What the script needs to know besides the manifest."""
        return {}

    def sections(self) -> list[Section]:
        """The layers of the exported cfg."""
        return [layer.section for layer in self.architecture.layers]

    @abstractmethod
    def check(
        self, script: Mapping[str, Any], pictures: Sequence[Pixels], on_progress: OnProgress
    ) -> Agreement:
        """Raises unless the script, given as its globals, differs from us only by rounding."""

    @abstractmethod
    def interface(self) -> Iterator[str]:
        """The report's lines on how to use the ONNX model. The first are rows of a table."""

    def input_row(self, fit: str) -> str:
        net = self.architecture.net
        shape = f"1 × {net.channels} × {net.height} × {net.width}"
        return f"| `image` | {shape} | {'grey' if net.channels == 1 else 'RGB'}, 0 to 1, {fit} |"


def agreed_on(pictures: int) -> str:
    counted = "a picture" if pictures == 1 else f"{pictures} pictures"
    return f"ONNX Runtime agreed with Darkloom on {counted}"


def mismatch(how: str) -> DarkloomError:
    return DarkloomError(f"The ONNX model failed its check: {how}. Nothing was exported.")


def damaged_weights() -> DarkloomError:
    return DarkloomError("The model's outputs are not numbers, so its weights are damaged.")
