"""Real mistakes: what a weak segmenter answers for each photograph before it has learnt from it."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from regioncli.channels import TRUNK_WIDTHS
from regioncli.geometry import resize, signed_distance
from regioncli.learning.randomness import between, blur, field
from regioncli.learning.rough_masks import displaced, wrong_parts
from regioncli.metrics import iou
from regioncli.networks import Weights, sigmoid
from regioncli.refining.colors import trunk_input
from training.data import Corpus, Pair

_BATCH, _WIDTH, _WARM_UP = 8, 32, 0.1
_STEPS_A_UNIT = 10
"""Log-odds are stored as bytes about 128."""


def stored(log_odds: np.ndarray) -> np.ndarray:
    return (log_odds * _STEPS_A_UNIT + 128).clip(0, 255).astype(np.uint8)


def log_odds_of(levels: np.ndarray) -> np.ndarray:
    return (levels - np.float32(127.5)) / _STEPS_A_UNIT


class _Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.take = nn.ModuleList(nn.Conv2d(width, _WIDTH, 1) for width in TRUNK_WIDTHS.values())
        self.mix = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1) for _ in range(4))
        self.output = nn.Conv2d(_WIDTH, 1, 1)

    def forward(self, features: list[Tensor]) -> Tensor:
        planes = self.mix[3](self.take[2](3 * features[2]).relu()).relu()
        planes = self.mix[2](planes + planes.mean((2, 3), keepdim=True)).relu()
        for level in (1, 0):
            planes = functional.interpolate(planes, scale_factor=2, mode="bilinear")
            planes = self.mix[level](planes + self.take[level](3 * features[level])).relu()
        return self.output(planes)


def write_answers(corpus: Corpus, held_back: Corpus, weights: Weights, seed: int) -> None:
    """The first photographs, which a beginner answered, come again at the end; then all that it does not learn from."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    decoder = _Decoder().to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(decoder.parameters(), 3e-3, fused=True)
    learnt = [corpus.photographs.pairs[index] for index in rng.permutation(len(corpus.photographs))]
    frames = [pair for each in (*corpus.sequences, *held_back.sequences) for pair in each.pairs[::2]]
    pairs = learnt + learnt[: int(_WARM_UP * len(learnt))] + held_back.photographs.pairs + frames
    corpus.answer_path(pairs[0]).parent.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(pairs), _BATCH):
        batch, side = pairs[start : start + _BATCH], int(rng.choice([128, 160, 192] if start < len(learnt) else [224]))
        images, truths = zip(*(pair.read() for pair in batch), strict=True)
        outputs = [weights.run("trunk", trunk_input(resize(image, (side, side)))) for image in images]
        features = [
            torch.from_numpy(np.stack(level)).to(memory_format=torch.channels_last)
            for level in zip(*outputs, strict=True)
        ]
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            log_odds = decoder(features)[:, 0].float()
        for pair, answer in zip(batch, log_odds.detach().numpy(), strict=True):
            cv2.imwrite(str(corpus.answer_path(pair)), stored(answer))
        if start < len(learnt):
            shares = np.stack([resize(truth, (side // 4, side // 4)) for truth in truths]) / np.float32(255)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(log_odds, torch.from_numpy(shares)).backward()
            optimiser.step()


def real_rough(rng: Generator, corpus: Corpus, pair: Pair, image: np.ndarray, truth: np.ndarray) -> np.ndarray | None:
    """Probabilities as a network gives them. A better network is the weak one nudged, unevenly, toward the truth."""
    path, size = corpus.answer_path(pair), float(np.sqrt(np.count_nonzero(truth)))
    if size < 10 or not path.exists():
        return None
    answer = log_odds_of(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    answer = cv2.resize(answer, truth.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(-5, 5)
    aim = wrong_parts(rng, image, truth, size) > 0.5 if rng.random() < 0.25 else truth
    aim = displaced(rng, aim, size * between(rng, 0.002, 0.014), size * between(rng, 0.05, 0.2)) > 0.5
    aim = blur(signed_distance(aim).clip(-size, size), max(0.5, size * between(rng, 0.003, 0.02))) + size * rng.normal(
        0.002, 0.005
    )
    toward = np.tanh(aim / (size * between(rng, 0.008, 0.08)))
    toward *= np.exp(rng.uniform(0, 0.7) * field(rng, truth.shape, size * between(rng, 0.3, 1)))
    answer += rng.normal(0, 0.7) + rng.uniform(0, 1.2) * field(rng, truth.shape, size * between(rng, 0.1, 0.6))
    nudge, least = between(rng, 0.3, 4), rng.uniform(0.55, 0.8)
    while iou((answer + nudge * toward)[::3, ::3] > 0, truth[::3, ::3]) < least and nudge < 8:
        nudge = 1.4 * nudge + 0.3
    log_odds = (answer + nudge * toward).astype(np.float32)
    if rng.random() < 0.15:  # a decoder that upsamples by learnt kernels frays wherever it is unsure
        log_odds += between(rng, 0.3, 1.5) * field(rng, truth.shape, between(rng, 1.3, 4))
    return sigmoid(log_odds * between(rng, 0.8, 3)) if rng.random() < 0.35 else np.float32(log_odds > 0)
