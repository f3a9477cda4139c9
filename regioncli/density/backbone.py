"""The pretrained embedding behind `--features deep`. Nothing heavy is imported until it is loaded."""

import json
import math
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from regioncli.errors import UsageError
from regioncli.geometry import Shape, resize

if TYPE_CHECKING:
    from regioncli.density.vit import VisionTransformer

NAME, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FEWEST_TOKENS, MOST_TOKENS = 400, 900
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
        cached = [try_to_load_from_cache(NAME, name, revision=REVISION) for name in _FILES]
        paths = (
            cached
            if all(isinstance(path, str) for path in cached)
            else [hf_hub_download(NAME, name, revision=REVISION) for name in _FILES]
        )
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
    raise UsageError(f"{folder} holds another model than {NAME}, which the networks were trained with")


def embed(rgb: np.ndarray, grid: Shape, model: str | None) -> np.ndarray:
    """Describe 8-bit RGB by a grid of unit vectors, the tokens: (rows, columns, 384) float32."""
    network = load(model)
    import torch

    scaled = resize(rgb, (network.patch * grid[0], network.patch * grid[1]))
    return network(torch.from_numpy(scaled.copy()[None]))[0].cpu().numpy()


def grid_of(shape: tuple[int, ...], tokens: float) -> Shape:
    """About so many tokens, in the proportions of an image."""
    zoom = math.sqrt(tokens / (shape[0] * shape[1]))
    return max(3, round(shape[0] * zoom)), max(3, round(shape[1] * zoom))
