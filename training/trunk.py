"""The frozen trunk: ResNet-18 up to stride 16, with its batch norms folded in, as an int8 model of RGB levels."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from regioncli.channels import TRUNK_WIDTHS
from regioncli.learning.export import quantized, to_onnx
from regioncli.refining.colors import trunk_input
from training.data import MANIFEST

NAME, REVISION = MANIFEST["start"]["trunk"], MANIFEST["start"]["trunk_revision"]
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
_FEATURE_RMS = 0.3
"""Features are scaled to this, so that their long tails fit within the networks' limit."""


def _folded(weights: Mapping[str, Tensor], convolution: str, norm: str, stride: int = 1) -> nn.Conv2d:
    kernel = weights[f"{convolution}.weight"]
    gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
    layer = nn.Conv2d(kernel.shape[1], len(kernel), kernel.shape[2], stride, kernel.shape[2] // 2)
    layer.weight.data = kernel * gain[:, None, None, None]
    layer.bias.data = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    return layer


class _Block(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], name: str) -> None:
        super().__init__()
        halves = f"{name}.downsample.0.weight" in weights
        self.first = _folded(weights, f"{name}.conv1", f"{name}.bn1", 1 + halves)
        self.second = _folded(weights, f"{name}.conv2", f"{name}.bn2")
        self.skip = _folded(weights, f"{name}.downsample.0", f"{name}.downsample.1", 2) if halves else nn.Identity()

    def forward(self, planes: Tensor) -> Tensor:
        return (self.second(self.first(planes).relu()) + self.skip(planes)).relu()


class _Trunk(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.stem = _folded(weights, "conv1", "bn1", 2)
        # The input is levels about 128, so that padding with zeros is grey.
        kernel = self.stem.weight.data / _DEVIATION[:, None, None]
        self.stem.bias.data += (kernel * (128 / 255 - _MEAN)[:, None, None]).sum((1, 2, 3))
        self.stem.weight.data = kernel / 255
        self.stages = nn.ModuleList(
            nn.Sequential(_Block(weights, f"layer{stage}.0"), _Block(weights, f"layer{stage}.1")) for stage in (1, 2, 3)
        )

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, ...]:
        features = [functional.max_pool2d(self.stem(inputs["rgb"]).relu(), 3, 2, 1)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return tuple(features[1:])

    def scale_stages(self, gains: Sequence[float]) -> None:
        """Multiply each stage's output by its gain. ReLU commutes with a gain, so it folds into the weights."""
        layers = [(self.stem, gains[0], 1.0)]
        for stage, gain, before in zip(self.stages, gains, [gains[0], *gains], strict=False):
            entering = (stage[0].first, stage[0].skip)
            convolutions = [layer for layer in stage.modules() if isinstance(layer, nn.Conv2d)]
            layers += [(layer, gain, before if layer in entering else gain) for layer in convolutions]
        for layer, gain, before in layers:
            layer.weight.data *= gain / before
            layer.bias.data *= gain


def trunk_model(views: Sequence[np.ndarray]) -> bytes:
    """`views` are 8-bit RGB, with sides that 16 divides, and stand for what the trunk will see."""
    trunk = _Trunk(load_file(hf_hub_download(NAME, "model.safetensors", revision=REVISION)))
    examples = [trunk_input(rgb) for rgb in views]
    with torch.no_grad():
        outputs = [trunk({"rgb": torch.from_numpy(inputs["rgb"][None])}) for inputs in examples]
    powers = np.mean([[float(features.square().mean()) for features in output] for output in outputs], axis=0)
    trunk.scale_stages((_FEATURE_RMS / np.sqrt(powers)).tolist())
    return quantized(to_onnx(trunk, examples[0], list(TRUNK_WIDTHS)), examples, typical_ranges=True)
