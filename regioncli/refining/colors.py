"""Present any image to the networks as three bands of like contrast."""

from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.bands import to_levels, value_range
from regioncli.channels import TRUNK_WIDTHS
from regioncli.networks import Weights

_LUMA_CHROMA = np.array([[0.299, 0.587, 0.114], [0.75, -0.63, -0.12], [-0.25, -0.5, 0.75]], np.float32)
_SAMPLES = 20_000
_PHOTOGRAPH_DEVIATION, _MOST_GAIN = 40, 5.0


@dataclass(frozen=True)
class RgbReading:
    """How to turn (height, width, bands) of any dtype into 8-bit RGB with the object as visible as it can be."""

    bands: int
    mixing: np.ndarray | None
    span: tuple[float, float]

    @classmethod
    def fit(cls, image: np.ndarray, inside: np.ndarray) -> "RgbReading":
        """Grey and RGB stay as they are. Other bands are mixed so that brightness tells `inside` from the rest."""
        count = image.shape[2]
        if count in (1, 3):
            return cls(count, None, value_range(image))
        step = max(1, int(np.sqrt(inside.size / _SAMPLES)))
        sample = np.nan_to_num(image[::step, ::step].astype(np.float64), posinf=0, neginf=0)
        colour_count = count - 1 if count in (2, 4) and np.ptp(sample[..., -1]) == 0 else count
        if colour_count in (1, 3):  # an opaque alpha band
            return cls(colour_count, None, value_range(image[..., :colour_count]))
        mixing = _telling_mixture(sample.reshape(-1, count), inside[::step, ::step].ravel())
        return cls(count, mixing, value_range(sample @ mixing))

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = image[..., : self.bands]
        if self.mixing is not None:
            image = np.nan_to_num(image.astype(np.float32), copy=False, posinf=0, neginf=0) @ self.mixing
        levels = to_levels(image, self.span)
        return levels if levels.shape[2] == 3 else cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB)


def _telling_mixture(samples: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """(bands, 3): Fisher's discriminant as brightness, and the two main components of the rest as hue."""
    spread = samples.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    standard = (samples - samples.mean(axis=0)) * scale
    covariance = standard.T @ standard / len(standard) + 0.01 * np.eye(len(scale))
    telling = np.linalg.solve(covariance, standard[inside].sum(axis=0) + 1e-6)
    telling /= np.sqrt(telling @ covariance @ telling)
    rest = np.eye(len(scale)) - np.outer(telling, covariance @ telling)
    variances, components = np.linalg.eigh(rest.T @ covariance @ rest)
    hues = rest @ components[:, -2:] * 0.5 / np.sqrt(max(variances[-1], 1))
    axes = np.column_stack([telling, hues]) * scale[:, None]
    return (axes @ np.linalg.inv(_LUMA_CHROMA).T).astype(np.float32)


@dataclass(frozen=True)
class Contrast:
    """Maps 8-bit RGB to (3, height, width) of brightness and hue, centred and scaled as suits one view."""

    matrix: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, rgb: np.ndarray) -> "Contrast":
        sample = _LUMA_CHROMA @ rgb[::3, ::3].reshape(-1, 3).T.astype(np.float32)
        mean = sample.mean(axis=1, keepdims=True)
        gain = 1 / (float(np.sqrt(np.square(sample - mean).sum(axis=0)).mean()) + 2)
        return cls(_LUMA_CHROMA * gain, mean * gain)

    def after(self, gains: np.ndarray, offsets: np.ndarray) -> "Contrast":
        """What gives the same planes for RGB that has been multiplied by `gains`, and had `offsets` added."""
        matrix = (self.matrix / gains).astype(np.float32)
        return Contrast(matrix, (self.offset + matrix @ offsets[:, None]).astype(np.float32))

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        planes = self.matrix @ rgb.astype(np.float32).reshape(-1, 3).T
        planes -= self.offset
        return planes.reshape(3, *rgb.shape[:2])


def edge_strength(colors: np.ndarray) -> np.ndarray:
    """The root of the gradient's length over (3, height, width), centred for the networks."""
    across, down = np.zeros_like(colors), np.zeros_like(colors)
    np.subtract(colors[:, :, 2:], colors[:, :, :-2], out=across[:, :, 1:-1])
    np.subtract(colors[:, 2:], colors[:, :-2], out=down[:, 1:-1])
    return 2.5 * np.sqrt(np.sqrt((across * across + down * down).sum(axis=0))) - 1.5


def trunk_input(rgb: np.ndarray) -> dict[str, np.ndarray]:
    """8-bit RGB as the pretrained trunk takes it. A view of little contrast is stretched, as photographs have more."""
    mean, deviation = (np.mean(each) for each in cv2.meanStdDev(rgb[::4, ::4]))
    gain = min(max(_PHOTOGRAPH_DEVIATION / (deviation + 1), 1.0), _MOST_GAIN)
    if gain > 1:
        rgb = cv2.addWeighted(rgb, gain, rgb, 0, 116 + (mean - 116) / gain - gain * mean)
    return {"rgb": np.subtract(rgb.transpose(2, 0, 1), 128, dtype=np.float32, order="C")}


def trunk_features(rgb: np.ndarray, weights: Weights) -> dict[str, np.ndarray]:
    return dict(zip(TRUNK_WIDTHS, weights.run("trunk", trunk_input(rgb)), strict=True))
