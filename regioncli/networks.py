"""Run the small fitted networks that ship in `weights/`. OpenCV runs them, so they cost no further dependency."""

import threading
from pathlib import Path
from typing import Any

import cv2
import numpy as np

CHANNEL_LIMIT = 4.0
"""The networks were fitted on channels within plus and minus this."""


class _Loaded(threading.local):
    """An OpenCV network keeps its buffers, so each thread has its own."""

    def __init__(self) -> None:
        self.networks: dict[Path, Any] = {}


# Freeing one large block teaches glibc to reuse memory for arrays of a view's size, and not to map each afresh,
# which takes a sixth of the time.
np.empty(30 << 20, np.uint8)

_folder = Path(__file__).with_name("weights")
_loaded = _Loaded()


def use_weights(folder: Path) -> None:
    """Take the networks from another folder from now on: for fitting and cross-validation."""
    global _folder, _loaded
    _folder, _loaded = folder, _Loaded()


def run(name: str, channels: np.ndarray) -> np.ndarray:
    """Map float32 (channels, height, width) to the network's output planes."""
    path = _folder / f"{name}.onnx"
    if path not in _loaded.networks:
        _loaded.networks[path] = cv2.dnn.readNetFromONNX(np.fromfile(path, np.uint8))
    network = _loaded.networks[path]
    network.setInput(channels[None])
    return network.forward()[0]


def fuse(name: str, channels: np.ndarray, more_log_odds: np.ndarray | float = 0.0) -> np.ndarray:
    """Fuse channels of evidence into the float32 probability that each pixel is the object's."""
    # The networks work at half size, with a plane for each pixel of a 2 x 2 block.
    log_odds = np.empty(channels.shape[1:], np.float32)
    for index, plane in enumerate(run(name, channels)):
        log_odds[index // 2 :: 2, index % 2 :: 2] = plane
    return 0.5 + 0.5 * np.tanh(0.5 * (log_odds + more_log_odds))


def stack(shape: tuple[int, ...], *parts: np.ndarray | float) -> np.ndarray:
    """Gather planes, stacks of planes and constants into one array of channels."""
    counts = [len(part) if isinstance(part, np.ndarray) and part.ndim == 3 else 1 for part in parts]
    channels, start = np.empty((sum(counts), *shape), np.float32), 0
    for part, count in zip(parts, counts, strict=True):
        channels[start : start + count] = part
        start += count
    return np.clip(channels, -CHANNEL_LIMIT, CHANNEL_LIMIT, out=channels)
