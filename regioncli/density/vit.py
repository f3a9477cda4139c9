"""The forward pass of DINOv2-small. Loading `transformers` for it would take longer than most jobs do."""

from collections.abc import Mapping
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

DIMENSIONS = 384
_LAYERS, _HEADS = 12, 6
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class VisionTransformer:
    """`weights` are named as in the model's own file. It runs on a GPU if there is one, in the quickest precision."""

    patch = 14

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        if torch.cuda.is_available():
            self.device, self.dtype = "cuda", torch.float16
        else:
            self.device, self.dtype = "cpu", torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        self._weights = {name: values.to(self.device, self.dtype) for name, values in weights.items()}
        self._positions = lru_cache(64)(self._scaled_positions)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """From (images, height, width, 3) of 0 to 255 to float32 unit vectors, (images, rows, columns, 384)."""
        pixels = images.to(self.device, torch.float32) / 255
        pixels = ((pixels - pixels.new_tensor(_MEAN)) / pixels.new_tensor(_DEVIATION)).to(self.dtype)
        patches = functional.conv2d(
            pixels.permute(0, 3, 1, 2), *self._pair("embeddings.patch_embeddings.projection"), stride=self.patch
        )
        first = self._weights["embeddings.cls_token"].expand(len(images), -1, -1)
        tokens = torch.cat([first, patches.flatten(2).mT], dim=1) + self._positions(*patches.shape[2:])
        for layer in range(_LAYERS):
            tokens = self._layer(tokens, f"encoder.layer.{layer}.")
        vectors = self._norm(tokens[:, 1:], "layernorm").float()
        return functional.normalize(vectors, dim=2).unflatten(1, patches.shape[2:])

    def _layer(self, tokens: Tensor, layer: str) -> Tensor:
        normed = self._norm(tokens, f"{layer}norm1")
        queries, keys, values = (
            self._linear(normed, f"{layer}attention.attention.{part}").unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        # On a CPU and so few tokens, this is quicker than `scaled_dot_product_attention`.
        attention = (queries * queries.shape[3] ** -0.5 @ keys.mT).softmax(dim=3)
        mixed = (attention @ values).transpose(1, 2).flatten(2)
        change = self._linear(mixed, f"{layer}attention.output.dense")
        tokens = tokens.addcmul(change, self._weights[f"{layer}layer_scale1.lambda1"])
        hidden = functional.gelu(self._linear(self._norm(tokens, f"{layer}norm2"), f"{layer}mlp.fc1"))
        return tokens.addcmul(self._linear(hidden, f"{layer}mlp.fc2"), self._weights[f"{layer}layer_scale2.lambda1"])

    def _scaled_positions(self, rows: int, columns: int) -> Tensor:
        stored = self._weights["embeddings.position_embeddings"]
        side = round((stored.shape[1] - 1) ** 0.5)
        grid = stored[:, 1:].float().mT.unflatten(2, (side, side))
        scaled = functional.interpolate(grid, (rows, columns), mode="bicubic").flatten(2).mT
        return torch.cat([stored[:, :1], scaled.to(self.dtype)], dim=1)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return functional.linear(tokens, *self._pair(name))

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(tokens, (DIMENSIONS,), *self._pair(name), eps=1e-6)
