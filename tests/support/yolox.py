"""A YOLOX with random weights, in ONNX as its makers export it. It shares no code with ours."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SIDE = 64


class _Builder:
    def __init__(self, width, is_separable):
        self.width, self.is_separable = width, is_separable
        self.nodes, self.tensors, self.channels = [], [], {"images": 3}
        self.random = np.random.default_rng(0)

    def constant(self, values, dtype=np.int64):
        self.tensors.append(
            numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.tensors)}")
        )
        return self.tensors[-1].name

    def node(self, kind, *inputs, channels=None, **attributes):
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def join(self, *parts):
        return self.node("Concat", *parts, axis=1, channels=sum(map(self.channels.get, parts)))

    def linear(self, x, filters, size=1, stride=1, group=1, gain=1.0):
        shape = filters, self.channels[x] // group, size, size
        weights = self.random.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)
        given = (
            self.constant(it, np.float32) for it in (weights, self.random.normal(0, 0.3, filters))
        )
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return self.node("Conv", x, *given, channels=filters, group=group, **window)

    def silu(self, x, *shape, gain=1.55):
        x = self.linear(x, *shape, gain=gain)
        return self.node("Mul", x, self.node("Sigmoid", x))

    def spatial(self, x, filters, stride=1):
        if self.is_separable:
            return self.silu(self.silu(x, self.channels[x], 3, stride, self.channels[x]), filters)
        return self.silu(x, filters, 3, stride)

    def csp(self, x, filters, depth=1, adds=False):
        main, bypass = self.silu(x, filters // 2), self.silu(x, filters // 2)
        for _ in range(depth):
            y = self.spatial(self.silu(main, filters // 2, gain=1), filters // 2)
            main = self.node("Add", y, main) if adds else y
        return self.silu(self.join(main, bypass), filters)

    def backbone(self, corners, gain):
        rest = [self.constant(it) for it in ([SIDE, SIDE], [2, 3], [2, 2])]
        x = self.join(*(self.node("Slice", "images", self.constant(it), *rest) for it in corners))
        x, w, ends = self.silu(x, self.width, 3, gain=gain), self.width, []
        for filters, depth in ((2 * w, 1), (4 * w, 3), (8 * w, 3)):
            ends.append(x := self.csp(self.spatial(x, filters, 2), filters, depth, adds=True))
        x = self.silu(self.spatial(x, 16 * w, 2), 8 * w)
        pools = (
            self.node("MaxPool", x, kernel_shape=[n, n], pads=[n // 2] * 4) for n in (5, 9, 13)
        )
        return ends[1], ends[2], self.csp(self.silu(self.join(x, *pools), 16 * w), 16 * w)

    def doubled(self, x):
        return self.node("Resize", x, "", self.constant([1, 1, 2, 2], np.float32), mode="nearest")

    def level(self, x):
        stem = self.silu(x, filters := 4 * self.width)
        classes, boxes = (self.spatial(self.spatial(stem, filters), filters) for _ in range(2))
        scores = (self.node("Sigmoid", self.linear(*it)) for it in ((boxes, 1), (classes, 80)))
        return self.node(
            "Reshape", self.join(self.linear(boxes, 4), *scores), self.constant([1, 85, -1])
        )


def yolox_onnx(width=16, is_separable=True, corners=((0, 0), (1, 0), (0, 1), (1, 1)), gain=1 / 255):
    """`corners` are the row and column of each part of Focus. `gain` is that of the stem."""
    b, w = _Builder(width, is_separable), width
    c3, c4, c5 = b.backbone(corners, gain)
    f5 = b.silu(c5, 8 * w)
    f4 = b.silu(b.csp(b.join(b.doubled(f5), c4), 8 * w), 4 * w)
    p3 = b.csp(b.join(b.doubled(f4), c3), 4 * w)
    p4 = b.csp(b.join(b.spatial(p3, 4 * w, 2), f4), 8 * w)
    p5 = b.csp(b.join(b.spatial(p4, 8 * w, 2), f5), 16 * w)
    rows = b.node("Concat", *map(b.level, (p3, p4, p5)), axis=2)
    output = helper.make_tensor_value_info(
        b.node("Transpose", rows, perm=[0, 2, 1]), TensorProto.FLOAT, None
    )
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, SIDE, SIDE])
    graph = helper.make_graph(b.nodes, "yolox", [images], [output], b.tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString()
