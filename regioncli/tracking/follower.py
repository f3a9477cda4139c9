"""One object of the adaptive tracker: carry it into the next frame, weigh the evidence, lose it and find it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from regioncli import networks
from regioncli.geometry import View, Window, bounds, resize, shape_of, widen
from regioncli.refining.adaptive import expected_iou
from regioncli.refining.colors import Contrast
from regioncli.refining.edges import to_bytes
from regioncli.refining.outline import ColorEvidence
from regioncli.refining.scales import MULTIPLE
from regioncli.settings.track import FollowingSettings
from regioncli.tracking import guesses
from regioncli.tracking.guesses import Estimate, centre_of, window_around
from regioncli.tracking.memory import Look, Memory, descriptors
from regioncli.tracking.motion import Motion, to_frame

_USUAL_SCALE, _FAST_SCALE = (88, 1.5), (62, 1.1)
"""The square root of the object's area on the working scale, and how far the frame may be enlarged to reach it."""
_TINY_SCALE = 40, 2.0
"""The same for tiny objects, which cost little."""
_VIEW_PIXELS = 76_000
_SEARCH_PIXELS = 110_000
_MARGIN = 0.36
_REMEMBER_EVERY = 3
_FOUND_CONFIDENCE = 0.6


@dataclass(frozen=True)
class Sighting(Estimate):
    """An estimate with the descriptors' grids for its view, to be remembered."""

    grids: Sequence[np.ndarray] = ()

    @cached_property
    def confidence(self) -> float:
        return expected_iou(to_bytes(self.probability)) if self.size else 0.0


class Follower:
    """`last` is where the object was last seen, `missed` frames ago; `size` follows it, but falls only slowly."""

    def __init__(self, rgb: np.ndarray, mask: np.ndarray, settings: FollowingSettings) -> None:
        self.network, self.time = "tracker-deep" if settings.features == "deep" else "tracker", 0
        self.scales = _FAST_SCALE if settings.fast else _USUAL_SCALE, _TINY_SCALE
        self.memories = [Memory(descriptor) for descriptor in descriptors(settings)]
        margin = round(_MARGIN * np.sqrt(np.count_nonzero(mask))) + 8
        self.contrast = Contrast.fit(resize(rgb[widen(bounds(mask), margin, mask.shape)], (96, 96)))
        self.correct(rgb, mask)

    def correct(self, rgb: np.ndarray, mask: np.ndarray) -> None:
        """Go on from an exact boolean mask, and remember it for good."""
        if not mask.any():
            self.missed = 1
            return
        self.size, self.velocity_xy, self.missed = float(np.sqrt(np.count_nonzero(mask))), np.zeros(2), 0
        close = self._view(widen(bounds(mask), round(self._margin()), mask.shape), _VIEW_PIXELS)
        wide = self._view(widen(bounds(mask), round(2 * self.size) + 32, mask.shape), _SEARCH_PIXELS)
        coverage = mask.view(np.uint8) * np.uint8(255)
        seen = [Estimate(view, view.sample(coverage) * np.float32(1 / 255)) for view in (close, wide)]
        looks = [(self._look(rgb, estimate), estimate.probability) for estimate in seen]
        for memory in self.memories:
            views = [(memory.descriptor.describe(look), inside) for look, inside in looks]
            memory.add_keyframe(views, self.time)
            memory.see(*views[0], close)
        self.last = seen[0]

    def sight(self, motion: Motion) -> Sighting | None:
        """Find the object in the new frame, without changing anything here."""
        if not (self.missed or motion.cut):
            followed = self._weigh(motion, *self._follow(motion))
            if followed.size:
                return followed
        start = self._search(motion.current.rgb, anywhere=motion.cut)
        found = self._weigh(motion, start, None) if start else None
        return found if found and found.confidence > _FOUND_CONFIDENCE else None

    def accept(self, sighting: Sighting | None, motion: Motion) -> None:
        """Move on to the new frame."""
        self.time += 1
        if sighting is None or not sighting.size:
            self.missed += 1
            return
        was_xy = self.last.centre_xy
        own_step = sighting.centre_xy - was_xy - guesses.drift_of_scenery(motion, was_xy)
        self.velocity_xy = np.zeros(2) if self.missed or motion.cut else 0.6 * own_step + 0.3 * self.velocity_xy
        self.size = max(sighting.size, 0.97 * self.size)
        self.last, self.missed = Estimate(sighting.view, sighting.probability), 0
        for memory, grid in zip(self.memories, sighting.grids, strict=True):
            memory.see(grid, sighting.probability, sighting.view)
            if self.time % _REMEMBER_EVERY == 1 and sighting.confidence > _FOUND_CONFIDENCE:
                memory.add(grid, sighting.probability, self.time)

    def _follow(self, motion: Motion) -> tuple[Estimate, np.ndarray]:
        """The object as the flow carries it, and its (x, y) shift as a whole."""
        expected = guesses.drift_of_scenery(motion, self.last.centre_xy) + self.velocity_xy
        shift = guesses.best_shift(self.last, motion, self.size, expected)
        shifted = self.last.corners_xy + shift
        corners = np.vstack([shifted, guesses.carried_corners(self.last, motion, shifted, self.size)])
        view = self._view(window_around(corners, self._margin(), motion.current.rgb.shape), _VIEW_PIXELS)
        return guesses.carried(self.last, motion, view), shift

    def _search(self, rgb: np.ndarray, anywhere: bool) -> Estimate | None:
        """The place in the whole frame that looks most like the object, preferring where it was last seen."""
        whole = self._view((slice(0, rgb.shape[0]), slice(0, rgb.shape[1])), _SEARCH_PIXELS)
        memory = self.memories[-1]
        radii = memory.log_radii(
            memory.descriptor.describe(Look(whole.sample(rgb), rgb, self.contrast, np.zeros(2), 1))
        )
        inside, outside = radii.min(axis=0)
        grid = View(whole.window, inside.shape)
        likely = 0.5 + 0.5 * np.tanh(3 * (outside - inside))
        score = cv2.GaussianBlur(likely * np.exp(-inside), (0, 0), max(0.2 * self.size * grid.zoom, 0.5))
        if not anywhere:
            was = np.linalg.solve(to_frame(grid), (*self.last.centre_xy, 1))
            rows, columns = np.ogrid[: score.shape[0], : score.shape[1]]
            reach = self.size * grid.zoom * (1.5 + 0.25 * self.missed)
            score *= 1 + np.exp(-0.5 * np.square(np.hypot(columns - was[0], rows - was[1]) / reach))
        column, row = cv2.minMaxLoc(score)[3]
        pieces = cv2.connectedComponents((score > 0.45 * score[row, column]).view(np.uint8))[1]
        blob = Estimate(grid, likely * (pieces == pieces[row, column]))
        if not blob.size:
            return None
        view = self._view(window_around(blob.corners_xy, 1.5 * self._margin(), rgb.shape), _VIEW_PIXELS)
        return Estimate(view, blob.placed.along(to_frame(view), view.shape))

    def _weigh(self, motion: Motion, start: Estimate, shift_xy: np.ndarray | None) -> Sighting:
        """Fuse all the evidence in the view of `start`. With no shift, that came from a search."""
        view, look = start.view, self._look(motion.current.rgb, start)
        planes = [*ColorEvidence(look.rgb, start.probability).planes(None), float(np.log(max(view.zoom, 0.3)))]
        if shift_xy is None:
            planes += [*[0.0] * guesses.MOTION_PLANES, 2.0]
        else:
            planes += [*guesses.motion_evidence(self.last, motion, start, shift_xy), 0.0]
        grids = [memory.descriptor.describe(look) for memory in self.memories]
        for memory, grid in zip(self.memories, grids, strict=True):
            planes += [memory.evidence(grid, view.shape), memory.evidence_by_place(grid, view, shift_xy, self.size)]
        return Sighting(view, self.fuse(view, networks.stack(view.shape, *planes)), grids)

    def fuse(self, view: View, channels: np.ndarray) -> np.ndarray:
        """Fitting overrides this, to record what the network is shown in each view."""
        return networks.fuse(self.network, channels)

    def _look(self, rgb: np.ndarray, estimate: Estimate) -> Look:
        view, centre_xy = estimate.view, centre_of(estimate.probability)
        return Look(view.sample(rgb), rgb[view.window], self.contrast, centre_xy, self.size * view.zoom)

    def _margin(self) -> float:
        return _MARGIN * self.size + 6

    def _view(self, window: Window, most_pixels: int) -> View:
        affordable = np.sqrt(most_pixels / np.prod(shape_of(window)))
        wanted = max(min(size / self.size, most_zoom) for size, most_zoom in self.scales)
        return View.scaled(window, min(wanted, affordable), MULTIPLE)

    def state(self) -> dict[str, np.ndarray]:
        rows, columns = self.last.view.window
        state = {
            "counts": np.array([self.time, self.missed, rows.start, rows.stop, columns.start, columns.stop]),
            "course": np.array([self.size, *self.velocity_xy]),
            "probability": self.last.probability,
            "contrast": np.hstack([self.contrast.matrix, self.contrast.offset]),
        }
        for index, memory in enumerate(self.memories):
            state |= {f"memory{index}.{name}": values for name, values in memory.state().items()}
        return state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.time, self.missed, top, bottom, left, right = state["counts"].tolist()
        self.size, self.velocity_xy = float(state["course"][0]), state["course"][1:]
        probability = state["probability"]
        self.last = Estimate(View((slice(top, bottom), slice(left, right)), probability.shape), probability)
        self.contrast = Contrast(state["contrast"][:, :3].copy(), state["contrast"][:, 3:].copy())
        for index, memory in enumerate(self.memories):
            memory.restore(part_of(state, f"memory{index}."))


def yield_to_rivals(sightings: dict[int, Sighting]) -> dict[int, Sighting]:
    """Let each object give up the pixels that others claim more strongly."""
    settled = {}
    for number, sighting in sightings.items():
        matrix, own = to_frame(sighting.view), sighting.probability
        rivals = [
            other for other in sightings.values() if other is not sighting and _overlap(other.view, sighting.view)
        ]
        if rivals:
            claimed = np.max([rival.placed.along(matrix, sighting.view.shape) for rival in rivals], axis=0)
            odds, rival_odds = (share / (1.02 - share) for share in (own, claimed))
            sighting = replace(sighting, probability=own * (1 + odds) / (1 + odds + rival_odds))
        settled[number] = sighting
    return settled


def _overlap(first: View, second: View) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(first.window, second.window, strict=True))


def part_of(state: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): values for name, values in state.items() if name.startswith(prefix)}
