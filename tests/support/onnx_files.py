"""Small ONNX files with the layouts and metadata of Ultralytics' exports, and fixed outputs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

NAMES = {0: "nut", 1: "driver's cab"}


def onnx_file(path, *outputs, shape=(1, 3, 640, 640), dtype=np.float32, metadata=None):
    """It gives these outputs, which have no batch axis, whatever the picture."""
    batch = shape[0] if isinstance(shape[0], int) else 1
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    constants, nodes, described = [], [], []
    for number, output in enumerate(outputs):
        values = np.stack([np.asarray(output, dtype)] * batch)
        constants.append(numpy_helper.from_array(values, f"values{number}"))
        nodes.append(helper.make_node("Identity", [f"values{number}"], [f"output{number}"]))
        described.append(helper.make_tensor_value_info(f"output{number}", kind, values.shape))
    inputs = [helper.make_tensor_value_info("images", kind, shape)]
    graph = helper.make_graph(nodes, "main", inputs, described, constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {key: str(it) for key, it in (metadata or {}).items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def ultralytics_file(path, *outputs, shape=(1, 3, 640, 640), dtype=np.float32, **changes):
    """A change of None removes that key of the metadata."""
    metadata = {
        "description": "Ultralytics YOLO11n model trained on parts.yaml",
        "author": "Ultralytics",
        "stride": 32,
        "task": "detect",
        "head": "Detect",
        "imgsz": [*shape[2:]],
        "names": NAMES,
        "args": {"batch": 1, "nms": None},
        "end2end": False,
    }
    kept = {key: it for key, it in (metadata | changes).items() if it is not None}
    return onnx_file(path, *outputs, shape=shape, dtype=dtype, metadata=kept)


def padded(*rows, to=300):
    return np.pad(np.array(rows, float), [(0, to - len(rows)), (0, 0)])


def raw(*rows, to=100):
    """Fields first, as a raw export has them."""
    return padded(*rows, to=to).T


def finder_of(path, rows, **changes):
    """An end-to-end detector for the pictures of `draw_blocks`, which it takes as they are."""
    return ultralytics_file(path, padded(*rows), shape=(1, 3, 90, 120), end2end=True, **changes)


def change_metadata(path, **changes):
    model = onnx.load(path)
    helper.set_model_props(model, {it.key: it.value for it in model.metadata_props} | changes)
    onnx.save(model, path)
    return path
