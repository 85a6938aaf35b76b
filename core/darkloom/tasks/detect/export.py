"""A detector's part of an export."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from onnx import ModelProto

from darkloom.darknet_files.cfg import Section
from darkloom.inference.detector import MOST_CANDIDATES, suppression_of
from darkloom.inference.manifest import OPENCV_FLOOR
from darkloom.inference.tiling import EDGE_SHARE
from darkloom.layers.region import Region
from darkloom.layers.yolo import Yolo
from darkloom.models.onnx_export import detector_to_onnx
from darkloom.progress import OnProgress
from darkloom.runs.deployment.exporter import Agreement, Exporter
from darkloom.tasks.detect.export_check import BoxCheck
from darkloom.vision.pictures import Pixels


class DetectorExporter(Exporter):
    template = "detect.py"
    check_type: ClassVar[type[BoxCheck]] = BoxCheck

    def onnx_model(self) -> ModelProto:
        return detector_to_onnx(self.predictor.network)

    def settings(self) -> dict[str, object]:
        suppression = suppression_of(self.architecture)
        return {
            "letterbox": self.architecture.net.letter_box,
            "nms": suppression.limit,
            "nms_beta": suppression.beta,
            "most_boxes": MOST_CANDIDATES,
            "tile_margin": EDGE_SHARE,
        }

    def sections(self) -> list[Section]:
        return [
            it.section.changed(thresh=OPENCV_FLOOR) if isinstance(it, Yolo | Region) else it.section
            for it in self.architecture.layers
        ]

    def check(
        self, script: Mapping[str, Any], pictures: Sequence[Pixels], on_progress: OnProgress
    ) -> Agreement:
        return self.check_type(script["Detector"](), self.predictor).run(pictures, on_progress)

    def interface(self) -> Iterator[str]:
        manifest, has_bars = self.predictor.manifest, self.architecture.net.letter_box
        classes = len(manifest.names)
        yield self.input_row("fitted between bars of 0.5" if has_bars else "stretched to fit")
        yield "| `boxes` | 1 × N × 4 | left, top, right and bottom, in pixels of `image` |"
        yield f"| `scores` | 1 × N × {classes} | for each class in `model.names`, 0 to 1 |"
        yield from self.more_outputs()
        if tiling := manifest.tiling:
            tiles = f"tiles, {tiling.across} along its longer side"
            yield f"\nRun it on the whole picture and on {tiles}, as `detect.py` does."
        yield "\n`detect.py` keeps the boxes above the threshold and suppresses those that overlap."

    def more_outputs(self) -> Iterator[str]:
        """Their rows in the report's table, and then how to use them."""
        yield from ()
