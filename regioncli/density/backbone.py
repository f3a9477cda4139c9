"""The pretrained embedding behind `--features deep`. Nothing heavy is imported until it is loaded."""

import math
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from regioncli.errors import UsageError
from regioncli.geometry import resize

NAME = "facebook/dinov2-small"
_DIMENSIONS = 384
PATCH = 14
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_FILES = ("config.json", "model.safetensors")


def check_available(model: str | None) -> Path:
    """The folder that holds the model, downloaded on first use; else one line that says what to do."""
    if not (find_spec("torch") and find_spec("transformers")):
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
def _load(model: str | None) -> Any:
    folder = check_available(model)
    import torch
    from transformers import Dinov2Config, Dinov2Model, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        described = Dinov2Config.get_config_dict(folder)[0]
        if (described.get("model_type"), described.get("hidden_size")) != ("dinov2", _DIMENSIONS):
            raise UsageError(f"{folder} holds another model than {NAME}, which the fusion was fitted on")
        attention = "sdpa" if torch.cuda.is_available() else "eager"  # on a CPU, eager is quicker for so few tokens
        network = Dinov2Model.from_pretrained(folder, attn_implementation=attention)
    except UsageError:
        raise
    except Exception as error:  # the parsers of both files have error types of their own
        raise UsageError(
            f"{folder} does not hold a whole copy of {NAME} ({type(error).__name__}); fetch it again"
        ) from error
    if torch.cuda.is_available():
        return network.to("cuda", torch.float16)
    return network.to(torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32)


def embed(rgb: np.ndarray, tokens: int, model: str | None) -> np.ndarray:
    """Describe 8-bit RGB by a grid of about `tokens` unit vectors: (rows, columns, 384) float32."""
    _load(model)
    import torch

    zoom = math.sqrt(tokens / (rgb.shape[0] * rgb.shape[1]))
    height, width = (PATCH * max(3, round(side * zoom)) for side in rgb.shape[:2])
    torch.set_num_threads(cv2.getNumThreads())
    return embed_batch(torch.tensor(np.ascontiguousarray(resize(rgb, (height, width)))[None]), model)[0].cpu().numpy()


def embed_batch(images: Any, model: str | None) -> Any:
    """The same for a tensor of (images, height, width, 3) from 0 to 255, with sides that `PATCH` divides."""
    network = _load(model)
    import torch

    with torch.no_grad():
        pixels = images.to(network.device, torch.float32)
        pixels = ((pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_DEVIATION)).permute(0, 3, 1, 2)
        vectors = network(pixels.to(network.dtype)).last_hidden_state[:, 1:].float()
    return torch.nn.functional.normalize(vectors, dim=2).unflatten(1, (images.shape[1] // PATCH, -1))
