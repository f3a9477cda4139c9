"""The adaptive refiner: a U-Net on each object's own scale, exact edges, and then only the changes worth their risk."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import cv2
import numpy as np

from regioncli.bands import fill_no_data, no_data
from regioncli.geometry import Shape, View, Window, cover, painted, resize, trimmed, union, widen, within
from regioncli.refining import confidence
from regioncli.refining.colors import RgbReading
from regioncli.refining.confidence import Proposal
from regioncli.refining.deep import Tokens
from regioncli.refining.edges import sharpen, to_bytes
from regioncli.refining.outline import MOST_PASSES, Outline, Prompt
from regioncli.refining.scales import MULTIPLE, OBJECT_SIZE, groups, margin_around, working_view
from regioncli.refining.shapes import clean, take_back_leaks
from regioncli.results import Patch, RefinedObject
from regioncli.settings.adaptive import AdaptiveSettings
from regioncli.weights_file import load_weights

Neighbors = Callable[[Window], np.ndarray | None]
"""The other regions within a window of the image, as uint8 probabilities."""
_FEWEST_PIXELS = 6
_LONGEST_TILE = 640
_TILE_MARGIN = 3 * MULTIPLE


@dataclass(frozen=True)
class Care:
    """How closely a region is looked at, and how warily it is changed."""

    object_size: float = OBJECT_SIZE
    passes: int = MOST_PASSES
    reaches: tuple[float, ...] = (1, 2.5)
    """How many margins around a mask are searched: at first, and again if the result runs into the window's end."""
    cost_of_harm: float = 0.1
    """In IoU: what is given up, on average, to avoid making one mask worse."""


class Refiner:
    """Refines regions of one image, which is (height, width, bands) of any type."""

    def __init__(self, image: np.ndarray, settings: AdaptiveSettings, care: Care | None = None) -> None:
        self.gaps, self.image = no_data(image), fill_no_data(image)
        self.settings, self.weights, self.care = settings, load_weights(settings.weights), care or Care()

    def refine(self, rough: Patch, neighbors: Neighbors | None = None, is_box: bool = False) -> RefinedObject:
        """Refine uint8 probabilities. An empty mask, or one that fills the image, comes back as given."""
        area = np.count_nonzero(rough.values > 127)
        if not area or (area == self.image[..., 0].size and not is_box):
            return RefinedObject(rough, 1.0, 1.0)
        parts = [self._refine_group(group, neighbors, is_box) for group in groups(rough)]
        if len(parts) == 1:
            return parts[0]
        patches = [part.probability for part in parts]
        window = union(patch.window for patch in patches)
        areas = [np.count_nonzero(patch.values > 127) + 1 for patch in patches]
        after, before = np.average([(part.confidence, part.given_confidence) for part in parts], 0, areas).tolist()
        return RefinedObject(Patch.at(window, painted(patches, window)), after, before)

    def _refine_group(self, rough: Patch, neighbors: Neighbors | None, is_box: bool) -> RefinedObject:
        if np.count_nonzero(rough.values > 127) < _FEWEST_PIXELS:
            return RefinedObject(rough, confidence.UNKNOWN, confidence.UNKNOWN)
        proposal = self.propose(rough, neighbors, is_box)
        verdict = confidence.judge(proposal, self.weights, self.care.cost_of_harm)
        given = proposal.prompt.rough > 127
        probability = clean(confidence.with_caution(proposal.probability, given, verdict.caution), given, is_box)
        if self.gaps is not None:
            np.copyto(probability, proposal.prompt.rough, where=self.gaps[proposal.view.window])
        return RefinedObject(Patch.at(proposal.view.window, probability), verdict.confidence, verdict.given_confidence)

    def propose(self, rough: Patch, neighbors: Neighbors | None, is_box: bool) -> Proposal:
        """Run the networks on one group of pieces."""
        box, margin = trimmed(rough), margin_around(rough.values > 127)
        for reach in self.care.reaches:
            window = widen(box.window, round(reach * margin), self.image.shape)
            prompt = Prompt(painted([rough], window), neighbors(window) if neighbors else None, is_box)
            given = prompt.rough > 127
            view = View(window, working_view(given, self.care.object_size, reach).shape)
            rgb = RgbReading.fit(self.image[window], given)(self.image[window])
            estimate, support = self._estimate(rgb, prompt, view.shape)
            leaks = (estimate[_rim(estimate.shape, window, self.image.shape)] > 127).any()
            if not leaks:
                break
        probability = sharpen(rgb, estimate, prompt.rough, self.weights)
        if leaks:
            probability = take_back_leaks(probability, given, _rim(given.shape, window, self.image.shape))
        return Proposal(view, prompt, support, probability)

    def _estimate(self, rgb: np.ndarray, prompt: Prompt, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        """The first stage, tile by tile, and the support that the image gives the rough outline."""
        small_rgb, small, steps = resize(rgb, shape), prompt.resized(shape), np.divide(rgb.shape[:2], shape)
        estimate, zoom, supports = small.rough.copy(), float(np.prod(steps) ** -0.5), []
        for core in _cores(small.rough):
            tile, tokens = widen(core, _TILE_MARGIN, shape), None
            if self.settings.features == "deep":
                detail = rgb[
                    tuple(slice(int(s.start * step), ceil(s.stop * step)) for s, step in zip(tile, steps, strict=True))
                ]
                whole = View(Patch(0, 0, detail).window, small.rough[tile].shape)
                tokens = Tokens(detail, whole.shape, self.settings.model)(whole)
            outline = Outline(small_rgb[tile], small[tile], zoom, self.weights, tokens)
            estimate[core] = to_bytes(outline.solve(self.care.passes))[within(core, tile)]
            supports.append(outline.support)
        return estimate, np.mean(supports, axis=0)


def _rim(shape: tuple[int, ...], window: Window, image_shape: tuple[int, ...]) -> np.ndarray:
    """The outermost pixels of a window that is scaled to `shape`, on the sides where the image goes on."""
    rim, (rows, columns) = np.zeros(shape, bool), window
    rim[0] |= rows.start > 0
    rim[-1] |= rows.stop < image_shape[0]
    rim[:, 0] |= columns.start > 0
    rim[:, -1] |= columns.stop < image_shape[1]
    return rim


def _cores(start: np.ndarray) -> list[Window]:
    """The whole view or, where thin or countless pieces make it huge, the parts of it near the outline."""
    whole = [Patch(0, 0, start).window]
    if max(start.shape) <= _LONGEST_TILE:
        return whole
    near = cv2.morphologyEx((start > 127).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((25, 25), np.uint8))
    return cover(near.view(bool), MULTIPLE, _LONGEST_TILE, gap=2 * _TILE_MARGIN) or whole
