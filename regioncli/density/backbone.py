"""The pretrained embedding behind `--features deep`. Nothing heavy is imported until it is loaded."""

import json
import math
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from regioncli.errors import UsageError
from regioncli.geometry import resize

if TYPE_CHECKING:
    from regioncli.density.vit import VisionTransformer

NAME = "facebook/dinov2-small"
FEWEST_TOKENS, MOST_TOKENS = 400, 900
_PIXELS_A_TOKEN = 40
_FILES = ("config.json", "model.safetensors")


def check_available(model: str | None) -> Path:
    """The folder that holds the model, downloaded on first use; else one line that says what to do."""
    if not all(map(find_spec, ("torch", "safetensors", "huggingface_hub"))):
        raise UsageError("--features deep needs the extra `deep`; in the project's folder run: pip install '.[deep]'")
    if model is not None:
        if not all((Path(model) / name).is_file() for name in _FILES):
            raise UsageError(f"--model is {model}; it must be a folder with {' and '.join(_FILES)} of {NAME}")
        return Path(model)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache, utils

    utils.disable_progress_bars()
    utils.logging.set_verbosity_error()
    try:
        # A cached model is used as it is, so that a run never waits for the network.
        cached = [try_to_load_from_cache(NAME, name) for name in _FILES]
        paths = cached if all(isinstance(path, str) for path in cached) else [hf_hub_download(NAME, n) for n in _FILES]
    except Exception as error:  # the hub passes on whatever its HTTP client raises
        raise UsageError(
            f"{NAME} is not cached and cannot be downloaded ({type(error).__name__}); "
            "run once with a network, or give --model a folder that holds it"
        ) from error
    return Path(str(paths[0])).parent


@lru_cache(maxsize=1)
def load(model: str | None) -> "VisionTransformer":
    """The network, loaded once a process."""
    folder = check_available(model)
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    from regioncli.density.vit import DIMENSIONS, VisionTransformer

    try:
        described = json.loads((folder / _FILES[0]).read_bytes())
        if (described["model_type"], described["hidden_size"]) == ("dinov2", DIMENSIONS):
            return VisionTransformer(load_file(folder / _FILES[1]))
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise UsageError(
            f"{folder} does not hold a whole copy of {NAME} ({type(error).__name__}); fetch it again"
        ) from error
    raise UsageError(f"{folder} holds another model than {NAME}, which the fusion was fitted on")


def embed(rgb: np.ndarray, tokens: int, model: str | None) -> np.ndarray:
    """Describe 8-bit RGB by about `tokens` unit vectors, fewer if it is small: (rows, columns, 384) float32."""
    network = load(model)
    import torch

    pixels = rgb.shape[0] * rgb.shape[1]
    zoom = math.sqrt(min(tokens, max(pixels / _PIXELS_A_TOKEN, FEWEST_TOKENS)) / pixels)
    height, width = (network.patch * max(3, round(side * zoom)) for side in rgb.shape[:2])
    torch.set_num_threads(cv2.getNumThreads())
    return network(torch.from_numpy(resize(rgb, (height, width)).copy()[None]))[0].cpu().numpy()
