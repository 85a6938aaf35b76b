"""The one way into ONNX Runtime, which is slow to import and so is imported when first needed."""

import os
from pathlib import Path
from types import ModuleType
from typing import Any

from darkloom.kernels.cores import usable_cores


def onnx_runtime() -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or loading it would report to its maker.
    import onnxruntime

    return onnxruntime  # type: ignore[no-any-return]


def open_session(model: Path | bytes, threads: int | None = None) -> Any:
    """On the CPU, and by default on all its cores. Several threads may run one session."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads or usable_cores()
    # Its threads would spin between runs, on cores that the window and the engine need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
