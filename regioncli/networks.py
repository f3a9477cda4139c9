"""Inference: run the trained int8 networks of `weights/`, or a user's own, on ONNX Runtime."""

import os
import threading
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

CHANNEL_LIMIT = 4.0
"""The networks were trained on inputs within plus and minus this."""
Inputs = Mapping[str, np.ndarray]
"""A network's inputs by name, each float32 (channels, height, width)."""

_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
_loading = threading.Lock()


class Weights:
    """The networks by name: the ONNX models in `replaced`, and the shipped ones for the rest. Threads may share it."""

    def __init__(self, replaced: Mapping[str, bytes] | None = None) -> None:
        self.replaced = dict(replaced or {})
        self._sessions: dict[str, Any] = {}

    def model(self, name: str) -> bytes:
        return self.replaced.get(name) or files("regioncli").joinpath("weights", f"{name}.onnx").read_bytes()

    def session(self, name: str) -> Any:
        if name not in self._sessions:
            with _loading:
                if name not in self._sessions:
                    self._sessions[name] = _start_session(self.model(name))
        return self._sessions[name]

    def run(self, name: str, inputs: Inputs) -> list[np.ndarray]:
        """The network's outputs, each (channels, height, width)."""
        batch = {key: planes[None] for key, planes in inputs.items()}
        return [output[0] for output in self.session(name).run(None, batch)]

    def log_odds(self, name: str, inputs: Inputs) -> np.ndarray:
        """From a U-Net, the float32 log-odds that each pixel is the object's."""
        # The U-Nets work at half size, with a plane for each pixel of a 2 x 2 block.
        blocks = self.run(name, inputs)[0]
        log_odds = np.empty((2 * blocks.shape[1], 2 * blocks.shape[2]), np.float32)
        for index, plane in enumerate(blocks):
            log_odds[index // 2 :: 2, index % 2 :: 2] = plane
        return log_odds


SHIPPED = Weights()


@cache
def runtime() -> Any:
    """ONNX Runtime with its telemetry off. It reads the variable once, so the host's environment is put back."""
    added = _NO_TELEMETRY not in os.environ
    os.environ.setdefault(_NO_TELEMETRY, "1")
    try:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
    finally:
        if added:
            del os.environ[_NO_TELEMETRY]
    return onnxruntime


def _start_session(model: bytes) -> Any:
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    # Views are too small to split; the callers run several at once. With no thread of its own, a session survives fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for each of the countless sizes of view
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + cv2.exp(-log_odds))


def stack(shape: tuple[int, ...], *parts: np.ndarray | float) -> np.ndarray:
    """Gather planes, stacks of planes and constants into one array of channels."""
    counts = [len(part) if isinstance(part, np.ndarray) and part.ndim == 3 else 1 for part in parts]
    channels, start = np.empty((sum(counts), *shape), np.float32), 0
    for part, count in zip(parts, counts, strict=True):
        channels[start : start + count] = part
        start += count
    return channels
