"""The two methods that Takeshima, Ida and Kaneko (2007) compare their rule with, on scikit-learn and scikit-image."""

import warnings
from importlib.util import find_spec

import cv2
import numpy as np

from regioncli.bands import to_levels
from regioncli.errors import UsageError
from regioncli.refining.ranks import rank_ids
from regioncli.settings.refine import GmmSettings, SnakesSettings

_LIBRARIES = {"gmm": "sklearn", "snakes": "skimage"}
_FITTED_PIXELS = 5000
_SCORED_AT_ONCE = 1 << 18
_EDGE_BLUR = 1.0
_MARGIN = 24
_SNAKE_SPACING, _FEWEST_POINTS, _MOST_POINTS = 2, 12, 500
_SNAKE = {"alpha": 0.003, "beta": 0.01, "gamma": 0.1, "max_px_move": 0.25, "max_num_iter": 200}


def check_available(method: str) -> None:
    """Refuse a rival whose library is missing. Other methods pass."""
    if method in _LIBRARIES and find_spec(_LIBRARIES[method]) is None:
        raise UsageError(f"--method {method} needs an extra; in the project's folder run: pip install '.[rivals]'")


def refine_by_gmm(
    image: np.ndarray, labels: np.ndarray, settings: GmmSettings, frozen: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Equation 7 with one colour mixture for each class, over the whole image, in place of equation 5.

    Arguments and results are those of `refine_by_kde`; the support is the posterior probability.
    """
    check_available("gmm")
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    free = np.ones(labels.shape, bool) if frozen is None else ~frozen
    colors, given = to_levels(image)[free], labels[free]
    chosen = given.copy()
    best, total = np.full((2, len(given)), -np.inf, np.float32)
    for label in np.unique(given):
        members = colors[given == label]
        sample = members[np.linspace(0, len(members) - 1, np.clip(len(members), 2, _FITTED_PIXELS), dtype=int)]
        mixture = GaussianMixture(min(settings.components, len(sample)), reg_covar=1.0, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(sample.astype(np.float64))
        for start in range(0, len(given), _SCORED_AT_ONCE):
            some = slice(start, start + _SCORED_AT_ONCE)
            joint = (mixture.score_samples(colors[some].astype(np.float64)) + np.log(len(members))).astype(np.float32)
            chosen[some][(joint > best[some]) | ((joint == best[some]) & (given[some] == label))] = label
            best[some], total[some] = np.maximum(best[some], joint), np.logaddexp(total[some], joint)
    result, support = labels.copy(), np.ones(labels.shape, np.float32)
    result[free], support[free] = chosen, np.exp(best - total)
    return result, support


def refine_by_snakes(
    image: np.ndarray, labels: np.ndarray, settings: SnakesSettings, frozen: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Let every outline of every id but 0 settle on the image's edges (Kass, Witkin and Terzopoulos, 1988).

    Arguments and results are those of `refine_by_kde`. A snake has no density: the support is 1 where the label
    stayed and a half where it changed.
    """
    check_available("snakes")
    from skimage.measure import regionprops

    free = np.ones(labels.shape, bool) if frozen is None else ~frozen
    ids, ranks = rank_ids(labels)
    # Continued past the border, so that an object cut by it is not pulled away from it.
    regions = np.pad(np.where(free & (labels != 0), ranks.astype(np.int32) + 1, 0), _MARGIN // 2, "edge")
    regions, edges = np.pad(regions, _MARGIN), np.pad(_edge_strength(image), _MARGIN + _MARGIN // 2, "edge")
    settled = np.zeros_like(regions)
    for region in sorted(regionprops(regions), key=lambda region: -region.area):
        window = tuple(slice(side.start - _MARGIN, side.stop + _MARGIN) for side in region.slice)
        settled[window][_settle(regions[window] == region.label, edges[window])] = region.label
    settled = settled[(slice(_MARGIN + _MARGIN // 2, -_MARGIN - _MARGIN // 2),) * 2]
    unclaimed = np.zeros_like(labels) if (labels[free] == 0).any() else labels
    result = np.where(free, np.where(settled > 0, ids[settled - 1], unclaimed), labels)
    return result, np.where(result == labels, np.float32(1), np.float32(0.5))


def _edge_strength(image: np.ndarray) -> np.ndarray:
    squares = np.zeros(image.shape[:2], np.float32)
    for band in np.moveaxis(to_levels(image), 2, 0):
        smooth = cv2.GaussianBlur(band.astype(np.float32), (0, 0), _EDGE_BLUR)
        squares += cv2.Sobel(smooth, -1, 1, 0) ** 2 + cv2.Sobel(smooth, -1, 0, 1) ** 2
    return np.sqrt(squares / max(squares.max(), 1))


def _settle(mask: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Move each outline of a mask, those of its holes too. One too short to be a snake stays."""
    from skimage.draw import polygon
    from skimage.measure import find_contours
    from skimage.segmentation import active_contour

    settled = np.zeros_like(mask)
    for outline in find_contours(mask, 0.5):
        points = outline[: -1 : max(_SNAKE_SPACING, len(outline) // _MOST_POINTS)]
        if len(points) >= _FEWEST_POINTS:
            outline = active_contour(edges, points, w_line=1, w_edge=0, **_SNAKE)
        settled[polygon(*outline.T, mask.shape)] ^= True
    return settled
