"""One object of the adaptive tracker: carry it into the next frame, weigh the evidence, lose it and find it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import call

import numpy as np

from regioncli import networks
from regioncli.channels import MOTION_CHANNELS, TRACKER_CHANNELS
from regioncli.geometry import View, Window, bounds, resize, shape_of, widen
from regioncli.metrics import iou
from regioncli.refining.colors import Contrast, trunk_features
from regioncli.refining.confidence import expected_iou
from regioncli.refining.edges import to_bytes
from regioncli.refining.outline import ColorEvidence
from regioncli.refining.scales import MULTIPLE
from regioncli.settings.track import FollowingSettings
from regioncli.threads import map_in_threads
from regioncli.tracking import guesses
from regioncli.tracking.camouflage import camouflage, keep_shape, still_camouflaged
from regioncli.tracking.doubt import Doubt, evidence_for
from regioncli.tracking.guesses import Estimate, centre_of, window_around
from regioncli.tracking.memory import Look, Memory, descriptors
from regioncli.tracking.momentum import Momentum
from regioncli.tracking.motion import Motion, to_frame
from regioncli.tracking.search import likeliest_place, was_there
from regioncli.weights_file import load_weights

_USUAL_SCALE, _FAST_SCALE = (88, 1.5), (62, 1.1)
"""The square root of the object's area on the working scale, and how far the frame may be enlarged to reach it."""
_TINY_SCALE = 40, 2.0
"""The same for tiny objects, which cost little."""
_VIEW_PIXELS = 76_000
_SEARCH_PIXELS = 110_000
_MARGIN = 0.36
_REMEMBER_EVERY = 3
_CERTAIN_ENOUGH = 0.6
_SETTLED = 0.75
"""A result that agrees less with what the flow carried is the start of a second pass."""
_NOWHERE = np.full(2, np.inf)
_OWN_LOOKS = [TRACKER_CHANNELS.index(name) for name in ("ratio_whole", "texture_keyframe_ratio")]


@dataclass(frozen=True)
class Sighting(Estimate):
    """An estimate with the descriptors' grids for its view, to be remembered, and the network's `channels`."""

    grids: Sequence[np.ndarray]
    channels: np.ndarray
    momentum: Momentum | None = None
    is_distractor: bool = False

    @cached_property
    def certainty(self) -> float:
        """The IoU that the probabilities imply."""
        return expected_iou(to_bytes(self.probability)) if self.size else 0.0


class Follower:
    """`last` is where the object was last seen, `missed` frames ago; `size` follows it, but falls only slowly."""

    def __init__(self, rgb: np.ndarray, mask: np.ndarray, settings: FollowingSettings) -> None:
        self.network, self.time = "tracker-deep" if settings.features == "deep" else "tracker", 0
        self.scales = _FAST_SCALE if settings.fast else _USUAL_SCALE, _TINY_SCALE
        self.weights = load_weights(settings.weights)
        self.memories = [Memory(descriptor) for descriptor in descriptors(settings, self.weights)]
        margin = round(_MARGIN * np.sqrt(np.count_nonzero(mask))) + 8
        self.contrast = Contrast.fit(resize(rgb[widen(bounds(mask), margin, mask.shape)], (96, 96)))
        self.correct(rgb, mask)

    def correct(self, rgb: np.ndarray, mask: np.ndarray) -> None:
        """Go on from an exact boolean mask, and remember it for good."""
        self.distractor_xy = _NOWHERE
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
        self.camouflage = camouflage(looks[0][0].rgb, seen[0].probability)
        self.last, self.doubt, self.momentum = seen[0], Doubt(self.size), Momentum(seen[0])

    def relight(self, motion: Motion) -> None:
        """Before anything else in a new frame: see it as if the light were still that of the memories."""
        if motion.light and not motion.cut:
            self.contrast = self.contrast.after(motion.light.gains, motion.light.offsets)

    def sight(self, motion: Motion) -> Sighting | None:
        """Find the object in the new frame, without changing anything here."""
        if not (self.missed or motion.cut):
            start, shift_xy = self._follow(motion)
            followed = self._weigh(motion, start, shift_xy)
            if followed.size and iou(followed.probability > 0.5, start.probability > 0.5) < _SETTLED:
                followed = self._weigh(motion, followed, shift_xy)
            momentum, probability = self.momentum.after(followed, followed.channels[_OWN_LOOKS].min(axis=0) > 0)
            followed = replace(followed, probability=probability, momentum=momentum)
            if followed.size:
                return followed
        searched = self._search(motion)
        found = self._weigh(motion, searched, None) if searched else None
        if not found or found.certainty <= _CERTAIN_ENOUGH:
            return None
        return replace(found, is_distractor=not motion.cut and self._is_another(found, motion))

    def _is_another(self, found: Sighting, motion: Motion) -> bool:
        """A look-alike that was already there while the object was still elsewhere is not the object."""
        if self.missed:
            return bool(np.hypot(*found.centre_xy - self.distractor_xy) < max(found.size, self.size))
        return np.hypot(*found.centre_xy - self.last.centre_xy) > 1.5 * self.size and was_there(found, motion)

    def accept(self, sighting: Sighting | None, motion: Motion) -> None:
        """Move on to the new frame."""
        self.time += 1
        if sighting or motion.cut:
            self.distractor_xy = sighting.centre_xy if sighting and sighting.is_distractor else _NOWHERE
        if sighting is None or sighting.is_distractor or not sighting.size:
            self.missed += 1
            return
        evidence = evidence_for(sighting.probability, sighting.channels)
        self.doubt = self.doubt.after(evidence)
        self.figures = self.doubt.figures(evidence, sighting.size)
        was_xy = self.last.centre_xy
        own_step = sighting.centre_xy - was_xy - guesses.drift_of_scenery(motion, was_xy)
        self.velocity_xy = np.zeros(2) if self.missed or motion.cut else 0.6 * own_step + 0.3 * self.velocity_xy
        self.size = max(sighting.size, 0.97 * self.size)
        self.last, self.missed = Estimate(sighting.view, sighting.probability), 0
        self.momentum = sighting.momentum or Momentum(self.last)
        for memory, grid in zip(self.memories, sighting.grids, strict=True):
            memory.see(grid, sighting.probability, sighting.view)
            if self.time % _REMEMBER_EVERY == 1 and sighting.certainty > _CERTAIN_ENOUGH and not self.momentum.hidden:
                memory.add(grid, sighting.probability, self.time)

    def _follow(self, motion: Motion) -> tuple[Estimate, np.ndarray]:
        """The object as the flow carries it, and its (x, y) shift as a whole."""
        expected = guesses.drift_of_scenery(motion, self.last.centre_xy) + self.velocity_xy
        shift = guesses.best_shift(self.last, motion, self.size, expected)
        shifted = self.last.corners_xy + shift
        corners = np.vstack([shifted, guesses.carried_corners(self.last, motion, shifted, self.size)])
        view = self._view(window_around(corners, self._margin(), motion.current.rgb.shape), _VIEW_PIXELS)
        return guesses.carried(self.last, motion, view), shift

    def _search(self, motion: Motion) -> Estimate | None:
        rgb, memory = motion.current.rgb, self.memories[-1]
        whole = self._view((slice(0, rgb.shape[0]), slice(0, rgb.shape[1])), _SEARCH_PIXELS)
        grid = memory.descriptor.describe(Look(whole.sample(rgb), rgb, self.contrast, np.zeros(2), 1))
        reach = np.inf if motion.cut else self.size * (1.5 + 0.25 * self.missed)
        place = likeliest_place(memory.log_radii(grid), whole, self.size, self.last.centre_xy, reach)
        if not place.size:
            return None
        view = self._view(window_around(place.corners_xy, 1.5 * self._margin(), rgb.shape), _VIEW_PIXELS)
        return Estimate(view, place.placed.along(to_frame(view), view.shape))

    def _weigh(self, motion: Motion, start: Estimate, shift_xy: np.ndarray | None) -> Sighting:
        """Fuse all the evidence in the view of `start`. With no shift, that came from a search."""
        view, look = start.view, self._look(motion.current.rgb, start)

        def seen() -> tuple:
            moving = [0.0] * len(MOTION_CHANNELS)
            if shift_xy is not None:
                moving = guesses.motion_evidence(self.last, motion, start, shift_xy)
            colors = ColorEvidence(look.rgb, start.probability).planes(None, view.zoom)
            return colors, moving, trunk_features(look.rgb, self.weights)

        def remembered() -> tuple:
            grids, planes = [memory.descriptor.describe(look) for memory in self.memories], []
            for memory, grid in zip(self.memories, grids, strict=True):
                planes += [memory.evidence(grid, view.shape), memory.evidence_by_place(grid, view, shift_xy, self.size)]
            return grids, planes

        (colors, moving, features), (grids, recalled) = map_in_threads(call, [seen, remembered])
        inputs = {
            "channels": networks.stack(view.shape, *colors, *moving, 2.0 * (shift_xy is None), *recalled),
            **features,
        }
        log_odds = self.fuse(view, inputs)
        strength = self.camouflage and self.camouflage * still_camouflaged(inputs["channels"], start.probability)
        if strength and shift_xy is not None and start.size:
            still = self.refine_still(inputs | {"channels": networks.stack(view.shape, *colors, 0.0, 0.0)})
            log_odds = keep_shape(log_odds, still, start, self.doubt.first_size, strength)
        return Sighting(view, networks.sigmoid(log_odds), grids, inputs["channels"])

    def fuse(self, view: View, inputs: networks.Inputs) -> np.ndarray:
        """The tracker's log-odds. Training overrides this and the next, to record what the network is shown."""
        return self.weights.log_odds(self.network, inputs)

    def refine_still(self, inputs: networks.Inputs) -> np.ndarray:
        return self.weights.log_odds("outline", inputs)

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
            "distractor": self.distractor_xy,
            "doubt": self.doubt.as_array(),
            "probability": self.last.probability,
            "contrast": np.hstack([self.contrast.matrix, self.contrast.offset]),
        }
        rows, columns = self.momentum.clear.view.window
        state["momentum"] = np.array([rows.start, rows.stop, columns.start, columns.stop, *self.momentum.numbers()])
        state["clear"] = self.momentum.clear.probability
        for index, memory in enumerate(self.memories):
            state |= {f"memory{index}.{name}": values for name, values in memory.state().items()}
        return state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.time, self.missed, *window = state["counts"].tolist()
        self.size, self.velocity_xy = float(state["course"][0]), state["course"][1:]
        self.last = _estimate(window, state["probability"])
        self.momentum = Momentum(self.last)
        if "doubt" in state:  # release 0.1.0 kept none of these
            self.distractor_xy = state["distractor"]
            self.doubt, numbers = Doubt.from_array(state["doubt"]), state["momentum"]
            self.momentum = Momentum.from_numbers(_estimate(numbers[:4], state["clear"]), numbers[4:])
        self.contrast = Contrast(state["contrast"][:, :3].copy(), state["contrast"][:, 3:].copy())
        for index, memory in enumerate(self.memories):
            memory.restore(part_of(state, f"memory{index}."))


def _estimate(ends: Sequence[float] | np.ndarray, probability: np.ndarray) -> Estimate:
    top, bottom, left, right = map(int, ends)
    return Estimate(View((slice(top, bottom), slice(left, right)), probability.shape), probability)


def part_of(state: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): values for name, values in state.items() if name.startswith(prefix)}
