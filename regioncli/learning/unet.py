"""The U-Net that all the segmentation networks share, with its optional inputs from pretrained encoders."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from regioncli.channels import DEEP_TRACKER_CHANNELS, EDGE_CHANNELS, OUTLINE_CHANNELS, TRACKER_CHANNELS, TRUNK_WIDTHS

_TOKEN_WIDTH = 384
_ESTIMATE = OUTLINE_CHANNELS.index("estimate")
_AFFINITY_PLANES = 4


@dataclass(frozen=True)
class Architecture:
    """`widths` are the channels at a half, a quarter, ... of the input's size; the output is at level `head`."""

    channels: int
    widths: tuple[int, ...]
    outputs: int = 4
    head: int = 0
    global_context: bool = True
    trunk: bool = False
    tokens: bool = False

    def input_shapes(self) -> dict[str, tuple[int, int]]:
        """The width and the stride of each input."""
        shapes = {"channels": (self.channels, 1)}
        if self.trunk:
            shapes |= {name: (width, 4 << level) for level, (name, width) in enumerate(TRUNK_WIDTHS.items())}
        return shapes | ({"tokens": (_TOKEN_WIDTH, 8)} if self.tokens else {})


_OUTLINE = Architecture(len(OUTLINE_CHANNELS), (24, 48, 96, 128), trunk=True)
_TRACKER = Architecture(len(TRACKER_CHANNELS), (32, 48, 96, 96), trunk=True)
ARCHITECTURES = {
    "outline": _OUTLINE,
    "outline-deep": replace(_OUTLINE, tokens=True),
    "edge": Architecture(len(EDGE_CHANNELS), (16, 32, 48), global_context=False),
    "embedding": Architecture(3, (16, 32, 80, 128), outputs=24, head=1, global_context=False),
    "tracker": _TRACKER,
    "tracker-deep": replace(_TRACKER, channels=len(DEEP_TRACKER_CHANNELS)),
}


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
    nn.init.normal_(layer.weight, std=gain * (2 / (inputs * size * size)) ** 0.5)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type, unused-ignore]
    return layer


def _doubled(planes: Tensor) -> Tensor:
    return functional.interpolate(planes, scale_factor=2.0)


class UNet(nn.Module):
    """Layers that bring in an encoder start at zero, so that a network trained without it goes on from where it was."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, widths, last = architecture, architecture.widths, architecture.widths[-1]
        first = convolution(architecture.channels, widths[0], 2, 2)
        self.down = nn.ModuleList([first, *(convolution(a, b, 3, 2) for a, b in pairwise(widths))])
        self.mix = nn.ModuleList(convolution(width, width, gain=0.4) for width in widths)
        if architecture.global_context:
            self.summary = convolution(last, last, 1, gain=0.4)
            self.spread = convolution(last, last, gain=0.4)
        decoded = widths[architecture.head :]
        self.lift = nn.ModuleList(convolution(b, a, 1, gain=0.5) for a, b in pairwise(decoded))
        self.merge = nn.ModuleList(convolution(width, width, gain=0.4) for width in decoded[:-1])
        self.output = convolution(decoded[0], architecture.outputs, 1, gain=0.3)
        if architecture.trunk:
            taken = list(TRUNK_WIDTHS.values())
            self.take = nn.ModuleList(convolution(a, b, 1, gain=0) for a, b in zip(taken, widths[1:], strict=True))
            self.embed = nn.ModuleList(convolution(width, 64, 1, gain=3) for width in taken[1:])
            self.take_affinity = convolution(_AFFINITY_PLANES, widths[2], 1, gain=0)
            self.deepen = nn.ModuleList([convolution(last, last), convolution(last, last, gain=0)])
        if architecture.tokens:
            self.embed_tokens = convolution(_TOKEN_WIDTH, 96, 1)
            self.read_tokens = convolution(_TOKEN_WIDTH, 128, 1, gain=1.5)
            self.take_tokens = convolution(128, widths[2], 1, gain=0)
            self.take_token_affinity = convolution(_AFFINITY_PLANES, widths[2], 1, gain=0)

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        planes, skips = inputs["channels"], []
        encoded = self._from_encoders(inputs) if self.architecture.trunk else {}
        for level, (down, mix) in enumerate(zip(self.down, self.mix, strict=True)):
            planes = (down(planes).add_(encoded[level]) if level in encoded else down(planes)).relu_()
            planes = mix(planes).add_(planes).relu_()
            skips.append(planes)
        if self.architecture.trunk:
            planes = self.deepen[1](self.deepen[0](planes).relu_()).add_(planes).relu_()
        if self.architecture.global_context:
            planes = planes * self.summary(functional.adaptive_avg_pool2d(planes, 1)).sigmoid()
            planes = self.spread(planes).add_(planes).relu_()
        decoder = zip(self.lift, self.merge, skips[self.architecture.head :], strict=False)
        for lift, merge, skip in reversed(list(decoder)):
            planes = skip + _doubled(lift(planes))
            planes = merge(planes).add_(planes).relu_()
        return self.output(planes)

    def _from_encoders(self, inputs: Mapping[str, Tensor]) -> dict[int, Tensor]:
        """What the encoders add at each level but the first."""
        features = [inputs[name] for name in TRUNK_WIDTHS]
        added = {level: take(each) for level, (take, each) in enumerate(zip(self.take, features, strict=True), 1)}
        inside = functional.avg_pool2d(inputs["channels"][:, _ESTIMATE : _ESTIMATE + 1], 8) / 4 + 0.5
        embedding = self.embed[0](features[1]) + _doubled(self.embed[1](features[2]))
        added[2] = added[2] + self.take_affinity(affinity(embedding, inside))
        if self.architecture.tokens:
            tokens = inputs["tokens"]
            added[2] = added[2] + self.take_tokens(self.read_tokens(tokens).relu_())
            added[2] = added[2] + self.take_token_affinity(affinity(self.embed_tokens(tokens), inside))
        return added


def affinity(embedding: Tensor, inside: Tensor) -> Tensor:
    """What each place's look-alikes say: its likeness to the means inside and outside the mask, and their vote.

    A missed part votes for the object from wherever its like lies, which is farther than convolutions see.
    """
    unit = functional.normalize(embedding - embedding.mean((2, 3), keepdim=True), dim=1, eps=1e-3)
    queries, sides = unit.flatten(2).transpose(1, 2), torch.cat([inside, 1 - inside], dim=1).flatten(2)
    means = functional.normalize((sides @ queries).transpose(1, 2), dim=1, eps=1e-3)
    keys, shares = (functional.avg_pool2d(planes, 2).flatten(2) for planes in (unit, inside))
    votes = (queries @ (12 * keys)).softmax(dim=2) @ shares.transpose(1, 2) - 0.5
    planes = torch.cat([4 * (queries @ means), 8 * votes, 4 * (votes + 0.5 - sides[:, :1].transpose(1, 2))], dim=2)
    return planes.reshape(-1, inside.shape[2], inside.shape[3], _AFFINITY_PLANES).permute(0, 3, 1, 2)
