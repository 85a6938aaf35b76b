"""A segmenter's part of an export."""

from collections.abc import Iterator
from math import isqrt
from types import SimpleNamespace

from onnx import ModelProto

from darkloom.inference.candidates import ViewCandidates
from darkloom.models.onnx_export import segmenter_to_onnx
from darkloom.runs.deployment.exporter import mismatch
from darkloom.tasks.detect.export_shapes import ShapeCheck, ShapeExporter

MASK_TOLERANCE = 0.001
"""For the coefficients and for the prototypes, as a share of the largest of each."""


class MaskCheck(ShapeCheck):
    noun = "mask"
    _mask_gap = 0.0

    def compare(self, ours: ViewCandidates, theirs: SimpleNamespace) -> None:
        super().compare(ours, theirs)
        assert ours.prototypes is not None
        outputs = {"coefficients": ours.vectors, "prototypes": ours.prototypes.transpose(2, 0, 1)}
        for name, own in outputs.items():
            gap = float(abs(getattr(theirs, name) - own).max() / max(abs(own).max(), 1e-6))
            if not gap <= MASK_TOLERANCE:  # Also for NaN.
                raise mismatch(f"its {name} differ by up to {gap:.2%} of the largest")
            self._mask_gap = max(self._mask_gap, gap)

    def details(self) -> str:
        gap = f"by more than {self._mask_gap:.1g} of the largest"
        return f"{super().details()} No coefficient or prototype differed {gap}."


class MaskExporter(ShapeExporter):
    template = "segment.py"
    requirements = (*ShapeExporter.requirements, "contourpy")
    check_type = MaskCheck

    def onnx_model(self) -> ModelProto:
        return segmenter_to_onnx(self.predictor.network)

    def more_outputs(self) -> Iterator[str]:
        architecture, graph = self.architecture, self.architecture.graph
        _, rows, columns, count = graph.outputs[architecture.shape_layers[-1]].shape
        index, head = next(iter(architecture.shape_heads.items()))
        fields = head.fields(graph, index)
        n = isqrt(fields - count)
        weights = f"{count} weights for the prototypes, and then {n} × {n} for cosines"
        yield f"| `coefficients` | 1 × N × {fields} | {weights} |"
        yield f"| `prototypes` | 1 × {count} × {rows} × {columns} | maps that cover `image` |"
        yield (
            "\nAn object's mask is where, within its box, this sum is above 0: the prototypes, "
            "enlarged bilinearly and each times its weight, and cos(π i y) cos(π j x) times "
            f"coefficient {count} + {n} i + j, for i and j from 0 to {n - 1}. There, x and y run "
            "from 0 to 1 across and down the box, once it is clipped to the picture."
        )
        yield (
            "\n`detect.py` traces each mask with contourpy. It gives the `area` in square pixels, "
            "and the `outline` as one ring, in which bridges of no width join any parts and holes."
        )
