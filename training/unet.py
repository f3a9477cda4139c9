"""The one architecture of all the networks, and its export for OpenCV."""

import io
import warnings
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Design:
    """`widths` are the channels at a half, a quarter, ... of the input's size; the output is at level `head`."""

    inputs: int
    widths: tuple[int, ...]
    outputs: int = 4
    head: int = 0
    whole_view: bool = True


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.normal_(layer.weight, std=gain * (2 / (inputs * size * size)) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer


class UNet(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        widths, last = design.widths, design.widths[-1]
        self.design = design
        self.down = nn.ModuleList(
            [_convolution(design.inputs, widths[0], 2, 2), *(_convolution(a, b, 3, 2) for a, b in pairwise(widths))]
        )
        self.mix = nn.ModuleList(_convolution(width, width, gain=0.4) for width in widths)
        if design.whole_view:
            self.summary = _convolution(last, last, 1, gain=0.4)
            self.spread = _convolution(last, last, gain=0.4)
        self.lift = nn.ModuleList(_convolution(b, a, 1, gain=0.5) for a, b in pairwise(widths[design.head :]))
        self.merge = nn.ModuleList(_convolution(width, width, gain=0.4) for width in widths[design.head : -1])
        self.output = _convolution(widths[design.head], design.outputs, 1, gain=0.3)

    def forward(self, planes: Tensor, valid: Tensor | None = None) -> Tensor:
        """`valid` marks each sample's own pixels in a padded batch; the result is that of the sample alone."""

        def masked(values: Tensor) -> Tensor:
            if valid is None:
                return values
            step = valid.shape[-1] // values.shape[-1]
            return values * valid[..., ::step, ::step]

        skips = []
        for down, mix in zip(self.down, self.mix, strict=True):
            planes = masked(down(planes).relu_())
            planes = masked(mix(planes).add_(planes).relu_())
            skips.append(planes)
        if self.design.whole_view:
            mean = functional.adaptive_avg_pool2d(planes, 1)
            if valid is not None:
                mean = mean / valid.mean((2, 3), keepdim=True)
            planes = planes * self.summary(mean).sigmoid()
            planes = masked(self.spread(planes).add_(planes).relu_())
        for lift, merge, skip in reversed(list(zip(self.lift, self.merge, skips[self.design.head :], strict=False))):
            planes = masked(skip + functional.interpolate(lift(planes), scale_factor=2.0))
            planes = merge(planes).add_(planes).relu_()
        return self.output(planes)

    def start_from(self, path: Path) -> None:
        """Take an exported network's numbers. Channels that it lacks start with no say in those that it has."""
        with torch.no_grad():
            for stored in onnx.load(path).graph.initializer:
                values = torch.from_numpy(onnx.numpy_helper.to_array(stored).astype(np.float32))
                parameter = self.get_parameter(stored.name.removesuffix(".half"))
                parameter[: len(values)].zero_()[tuple(map(slice, values.shape))] = values


def export(network: UNet, path: Path) -> None:
    plain = UNet(network.design)
    plain.load_state_dict(network.state_dict())
    export_module(plain, network.design.inputs, path)


def export_module(module: nn.Module, inputs: int, path: Path) -> None:
    """Write ONNX with 16-bit weights, atomically, since rollouts read it while fitting goes on."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            (torch.zeros(1, inputs, 64, 64),),
            buffer,
            dynamo=False,
            opset_version=13,
            input_names=["channels"],
            dynamic_axes={"channels": {2: "height", 3: "width"}},
        )
    model = onnx.load_from_string(buffer.getvalue())
    for stored in model.graph.initializer:
        name = stored.name
        halved = onnx.numpy_helper.to_array(stored).astype(np.float16)
        stored.CopyFrom(onnx.numpy_helper.from_array(halved, f"{name}.half"))
        model.graph.node.insert(0, onnx.helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT))
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    unfinished.write_bytes(model.SerializeToString())
    unfinished.replace(path)
