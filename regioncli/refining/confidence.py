"""Do no harm, and say how good the result is: a small trained network judges what the U-Nets propose.

It sees only summary figures of the probabilities. For each degree of caution it predicts the IoU with the ground truth
and the risk of making the mask worse.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.geometry import View, outline_length
from regioncli.networks import Weights, sigmoid
from regioncli.refining.edges import in_bytes
from regioncli.refining.outline import Prompt

CAUTIONS = (0.0, 0.4, 0.9, 1.7, 3.0, np.inf)
"""The log-odds that a pixel needs to change sides. The last keeps the mask as given."""
HARM = 0.01
"""A loss of more IoU than this makes a mask worse."""
UNKNOWN = 0.5
"""The confidence in a mask too small to look at."""
_USUAL_ERROR = 0.12
"""Of a rough mask. Where it is more, as with thin regions, gains come easily, and harm must count for more too."""

_SHARES = np.linspace(0, 1, 256)
_LOG_ODDS = np.log((np.arange(256) + 0.5) / (255.5 - np.arange(256)))
_SIDES = np.array([[-1], [1]])
_INSIDE = np.array([_LOG_ODDS + _SIDES * min(caution, 99) > 0 for caution in CAUTIONS])
"""(caution, side of the given mask, probability): whether such a pixel ends inside."""


@dataclass(frozen=True)
class Proposal:
    """What the U-Nets make of a prompt, as uint8 probabilities in a window. `support` is `Outline.support`."""

    view: View
    prompt: Prompt
    support: np.ndarray
    probability: np.ndarray


@dataclass(frozen=True)
class Verdict:
    caution: float
    confidence: float
    given_confidence: float


def judge(proposal: Proposal, weights: Weights, cost_of_harm: float) -> Verdict:
    """Choose the caution that promises most, harm counted. A box is never an answer, and cannot be harmed."""
    inputs = {"figures": figures(proposal)[:, None, None]}
    ious, risks = sigmoid(weights.run("quality", inputs)[0].reshape(2, -1))
    cost_of_harm *= max((1 - ious[-1]) / _USUAL_ERROR, 1)
    chosen = int(np.argmax(ious[:-2] if proposal.prompt.is_box else ious - cost_of_harm * np.append(risks[:-1], 0)))
    return Verdict(CAUTIONS[chosen], float(ious[chosen]), float(ious[-1]))


def figures(proposal: Proposal) -> np.ndarray:
    """What the quality network takes. The first are the log-odds of the IoUs that the probabilities imply."""
    prompt, probability = proposal.prompt, proposal.probability
    given, inside = prompt.rough > 127, probability > 127
    counts = histogram(probability, given)
    area, length = counts[1].sum(), outline_length(given) + 1
    implied = ious(counts, counts * _SHARES).clip(1e-3, 1 - 1e-3)
    changes = (counts * (_INSIDE[-1] != _INSIDE)).sum(axis=(1, 2))[:-1]
    smooth = cv2.blur(prompt.rough, (5, 5)) > 127
    ratios = [
        *((changes + 0.5) / (area + 0.5) + 1e-3),
        (counts[0, 128:].sum() + 1) / (counts[1, :128].sum() + 1),  # grown over shrunk
        np.sqrt(area) / 100,
        area / length / 10,  # thickness
        (changes[0] + 0.5) / length,  # how far the outline moved
        (counts * _SHARES * (1 - _SHARES)).sum() / length + 0.01,  # how wide the doubt is
        np.count_nonzero(smooth != given) / length + 0.01,  # fine detail in the mask
        ((outline_length(inside) + 1) / length) ** 4,
        proposal.view.zoom,
    ]
    is_soft = cv2.countNonZero(cv2.inRange(prompt.rough, 8, 247)) > length / 4
    flags = [is_soft, prompt.is_box, prompt.neighbors is not None]
    return np.concatenate(
        [np.log(implied / (1 - implied)), np.log(ratios).clip(-7, 7), proposal.support, flags]
    ).astype(np.float32)


def histogram(probability: np.ndarray, given: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
    """(2, 256): how many pixels have each probability, outside and inside the boolean mask `given`."""
    counted = None if where is None else where.view(np.uint8)
    return cv2.calcHist([given.view(np.uint8), probability], [0, 1], counted, [2, 256], [0, 2, 0, 256]).astype(float)


def ious(counts: np.ndarray, true_counts: np.ndarray) -> np.ndarray:
    """The IoU with each caution, from the histograms of all pixels and of those that are truly the object's."""
    shared, areas = ((each * _INSIDE).sum(axis=(1, 2)) for each in (true_counts, counts))
    return shared / np.maximum(areas + true_counts.sum() - shared, 1e-9)


def with_caution(probability: np.ndarray, given: np.ndarray, caution: float) -> np.ndarray:
    """uint8 probabilities, moved toward the boolean mask `given` by so many log-odds."""
    if not caution:
        return probability
    finite = min(caution, CAUTIONS[-2])
    tables = np.rint(255 / (1 + np.exp(-_LOG_ODDS - _SIDES * finite))).astype(np.uint8)
    if caution > finite:
        tables = np.stack([tables[0].clip(0, 127), tables[1].clip(128, 255)])
    return cv2.copyTo(cv2.LUT(probability, tables[1]), in_bytes(given), cv2.LUT(probability, tables[0]))


def expected_iou(probability: np.ndarray, mask: np.ndarray | None = None) -> float:
    """The IoU with the ground truth that uint8 probabilities imply for a boolean mask, by default their own."""
    inside = (probability > 127 if mask is None else mask).view(np.uint8)
    area = cv2.countNonZero(inside)
    shared = cv2.mean(probability, inside)[0] * area / 255
    union = area + cv2.sumElems(probability)[0] / 255 - shared
    return shared / union if union else 1.0
