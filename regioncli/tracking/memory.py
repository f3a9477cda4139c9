"""What an object looks like: samples of it and of its surroundings, from keyframes and from a few tracked frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from regioncli import networks
from regioncli.density import backbone
from regioncli.density.ratios import NeighborRatio, sure_places
from regioncli.geometry import Shape, View, resize, resize_planes
from regioncli.refining.colors import Contrast
from regioncli.settings.track import FollowingSettings
from regioncli.tracking.motion import places_in_frame

_MOST_KEYFRAMES = 3
_MOST_RECENT = 8
_SAMPLES = 96
"""Kept of each class from a tracked frame; three times as many from a keyframe, and from the last frame."""
_POSITION_WEIGHT = 0.9
_LAST_POSITION_WEIGHT = 1.3
_PIXELS_A_TOKEN = 40


@dataclass(frozen=True)
class Look:
    """A view of 8-bit RGB, with the object's expected centre (x, y) and size in it, and as `detail` unscaled."""

    rgb: np.ndarray
    detail: np.ndarray
    contrast: Contrast
    centre_xy: np.ndarray
    size: float


@dataclass(frozen=True)
class Descriptor:
    """One kind of evidence: a grid of vectors for a view, and a floor for their distances.

    With `by_place`, the vectors are also matched against the last frame's, near where each was.
    """

    describe: Callable[[Look], np.ndarray]
    floor: float
    by_place: bool = True


def _color_and_position(look: Look) -> np.ndarray:
    """The paper's five dimensions, with position counted from the object's centre in units of its size."""
    height, width = look.rgb.shape[:2]
    shape = height // 6, width // 6
    grid = np.empty((*shape, 5), np.float32)
    grid[..., :3] = look.contrast(cv2.resize(cv2.blur(look.rgb, (3, 3)), shape[::-1])).transpose(1, 2, 0)
    grid[..., 3] = (np.arange(shape[1]) + 0.5) * width / shape[1] - look.centre_xy[0]
    grid[..., 4] = (np.arange(shape[0])[:, None] + 0.5) * height / shape[0] - look.centre_xy[1]
    grid[..., 3:] *= _POSITION_WEIGHT / look.size
    return grid


def _texture(weights: networks.Weights, look: Look) -> np.ndarray:
    """A few learnt numbers for colour and texture, on every fourth pixel."""
    vectors = weights.run("embedding", {"channels": look.contrast(look.rgb)})[0]
    vectors = vectors / np.sqrt(np.square(vectors).sum(axis=0) + 1e-12)
    return np.ascontiguousarray(vectors.transpose(1, 2, 0))


def _tokens(settings: FollowingSettings, look: Look) -> np.ndarray:
    most = backbone.FEWEST_TOKENS if settings.fast else backbone.MOST_TOKENS
    count = min(most, max(look.detail[..., 0].size / _PIXELS_A_TOKEN, backbone.FEWEST_TOKENS))
    return backbone.embed(look.detail, backbone.grid_of(look.detail.shape, count), settings.model)


def descriptors(settings: FollowingSettings, weights: networks.Weights) -> list[Descriptor]:
    """The kinds of evidence in use, the most telling last."""
    chosen = [
        Descriptor(_color_and_position, floor=0.08, by_place=False),
        Descriptor(partial(_texture, weights), floor=0.05),
    ]
    if settings.features == "deep":
        chosen.append(Descriptor(partial(_tokens, settings), floor=0.05))
    return chosen


class Memory:
    """One descriptor's samples of one object. Its size is bounded, however long the clip."""

    def __init__(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor
        self.keyframes: list[np.ndarray] = []
        self.recent: list[np.ndarray] = []
        self.times: list[int] = []
        self.last = np.empty(0, np.float32)
        self._ratios: dict[str, NeighborRatio] = {}

    def add_keyframe(self, views: Sequence[tuple[np.ndarray, np.ndarray]], time: int) -> None:
        """Remember (grid, probability) of a close and a wide view. What was tracked so far may be wrong, and goes."""
        samples = np.concatenate([_sample(grid, probability, 3 * _SAMPLES) for grid, probability in views], axis=1)
        self.keyframes = [*self.keyframes[:1], *self.keyframes[1:][2 - _MOST_KEYFRAMES :], samples]
        self.recent, self.times, self._ratios = [], [], {}
        self.add(*views[0], time)

    def add(self, grid: np.ndarray, probability: np.ndarray, time: int) -> None:
        """Remember a tracked frame. When full, forget so that the rest lie ever further apart with their age."""
        self.recent.append(_sample(grid, probability, _SAMPLES))
        self.times.append(time)
        if len(self.times) > _MOST_RECENT:
            ages = np.log(time + 4 - np.array(self.times))
            least_missed = int(np.argmin(np.r_[7 - ages[1], ages[:-2] - ages[2:]]))
            del self.recent[least_missed], self.times[least_missed]
        self._ratios.pop("recent", None)

    def see(self, grid: np.ndarray, probability: np.ndarray, view: View) -> None:
        """Remember until the next frame, each vector with its place in the frame."""
        if self.descriptor.by_place:
            self.last = _sample(_with_places(grid, view), probability, 3 * _SAMPLES)

    def log_radii(self, grid: np.ndarray) -> np.ndarray:
        """(keyframes or recent, object or surroundings, height, width): log-distances to the nearest samples."""
        for name, kept in (("keyframes", self.keyframes), ("recent", self.recent)):
            if name not in self._ratios:
                self._ratios[name] = NeighborRatio(*np.concatenate(kept, axis=1))
        return np.stack([self._ratios[name].log_radii(grid, self.descriptor.floor) for name in ("keyframes", "recent")])

    def evidence(self, grid: np.ndarray, shape: Shape) -> np.ndarray:
        """Four planes: the log-ratios against keyframes and recent frames, and how near the object's samples are."""
        return _planes(self.log_radii(grid), shape)

    def evidence_by_place(self, grid: np.ndarray, view: View, shift_xy: np.ndarray | None, size: float) -> np.ndarray:
        """Two planes like those, against the last frame, given how far the object has moved; else zero."""
        if shift_xy is None or not self.descriptor.by_place:
            return np.zeros((2 * self.descriptor.by_place, *view.shape), np.float32)
        now, before = _with_places(grid, view), self.last.copy()
        for vectors, origin in ((now, self.last[0, 0, -2:] + shift_xy), (before, self.last[0, 0, -2:])):
            vectors[..., -2:] = (vectors[..., -2:] - origin) * (_LAST_POSITION_WEIGHT / size)
        return _planes(NeighborRatio(*before).log_radii(now, self.descriptor.floor)[None], view.shape)

    def state(self) -> dict[str, np.ndarray]:
        kept = {"keyframes": self.keyframes, "recent": self.recent, "times": self.times, "last": self.last}
        return {name: np.array(values) for name, values in kept.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.keyframes, self.recent = list(state["keyframes"]), list(state["recent"])
        self.times, self.last, self._ratios = state["times"].tolist(), state["last"], {}


def _planes(radii: np.ndarray, shape: Shape) -> np.ndarray:
    return resize_planes(1.5 * np.concatenate([radii[:, 1] - radii[:, 0], radii[:, 0] + 0.7]), shape)


def _with_places(grid: np.ndarray, view: View) -> np.ndarray:
    return np.dstack([grid, places_in_frame(View(view.window, (grid.shape[0], grid.shape[1])))])


def _sample(grid: np.ndarray, probability: np.ndarray, count: int) -> np.ndarray:
    """(2, count, dimensions): vectors spread evenly over what is surely the object, and over what surely is not."""
    sides = sure_places(resize(probability, (grid.shape[0], grid.shape[1])))
    chosen = [places[np.arange(count) * len(places) // count] for places in sides]
    return grid.reshape(-1, grid.shape[2])[np.stack(chosen)]
