"""A clip's masks as files, in and out, with one id for an object in all of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from regioncli.errors import InputError
from regioncli.files.codings import Coding, encode_mask
from regioncli.files.images import Picture
from regioncli.files.masks import Mask, read_mask
from regioncli.jobs.track.plan import Clip, Marking
from regioncli.jobs.track.task import TrackTask
from regioncli.mask_kinds import distinct
from regioncli.reports.tables import Row
from regioncli.results import Patch

if TYPE_CHECKING:
    from regioncli.files.annotations.model import Page


@dataclass(frozen=True)
class Given:
    """`ids` is what to write for its frame, and `objects` the same without void.

    From an annotation file it also has its `page`, the object of each entry there, and what could not be read.
    """

    ids: np.ndarray
    objects: np.ndarray
    description: str
    page: "Page | None" = None
    owners: Mapping[int, int] = field(default_factory=dict)
    problems: Sequence[str] = ()


class MaskFiles:
    """Reads keyframes in order, and encodes results. The first that shows an object sets the coding of the outputs.

    A correction often comes back from an editor in another coding: a palette's colours as RGB, or 0/1 as 0/255.
    """

    def __init__(self, clip: Clip, task: TrackTask) -> None:
        self.coding = Coding()
        self._clip, self._task = clip, task
        self._known: list[int] = []
        self._model: Mask | None = None

    def read(self, marking: Marking, picture: Picture) -> Given:
        mask = read_mask(marking.path, picture, self._task.masks)
        if not self._known:
            self._model, self.coding = mask, mask.coding
        ids = self._in_own_ids(mask, marking.path)
        if self.coding.colors and mask.coding.colors and ids is mask.values:
            known, pixels = (np.concatenate(pair) for pair in zip(self.coding.colors, mask.coding.colors, strict=True))
            known, first = np.unique(known, return_index=True)
            self.coding = replace(self.coding, colors=(known, pixels[first]))
        palette, other = self.coding.palette, mask.coding.palette
        if palette is not None and other is not None and ids.max() >= len(palette):
            self.coding = replace(self.coding, palette=np.vstack([palette, other[len(palette) :]]))
        objects = _without_void(ids, mask)
        self._known = sorted({*self._known, *distinct(objects).tolist()} - {0})
        return Given(ids, objects, mask.description)

    def read_truth(self, index: int, image: np.ndarray, objects: Sequence[int]) -> np.ndarray:
        """A frame's truth in the ids of `objects`. Void counts as background."""
        path = self._clip.truth[index]
        truth = read_mask(path, Picture(image, self._clip.path(index)), self._task.masks.for_truth)
        if len(objects) == 1 and not (self._model and self._model.kind == truth.kind == "ids"):
            return np.where(_without_void(truth.ids, truth), objects[0], 0)
        return _without_void(self._in_own_ids(truth, path), truth)

    def encode(self, index: int, ids: np.ndarray, rows: list[Row], given: Given | None) -> dict[str, bytes]:
        """The file that holds a frame's regions. It may add to the frame's `rows`."""
        return dict(
            [encode_mask(given.ids if given else ids, self.coding, self._task.outputs.masks(self._clip.stem(index)))]
        )

    def written(self, index: int, picture: Picture, rows: list[Row]) -> np.ndarray | Sequence[Patch]:
        """A finished frame's regions, corrections included."""
        path = next(filter(os.path.exists, self._task.outputs.masks(self._clip.stem(index))), None)
        return read_mask(path, picture).ids if path else []

    def _in_own_ids(self, mask: Mask, path: str) -> np.ndarray:
        """A later mask's ids as the first one would have them."""
        model, ids = self._model, mask.ids
        if model is None or model is mask:
            return ids
        values = distinct(ids).tolist()
        shown = [value for value in values if value not in (0, mask.void)]
        alike = _form(mask, shown) == _form(model, shown)
        if len(self._known) == 1 and len(shown) <= 1 and (not alike or 255 in (*shown, *self._known)):
            names = dict.fromkeys(shown, self._known[0])
        elif alike:
            return ids
        else:
            names = self._by_color(model, mask, shown, path)
        return np.array([names.get(value, 0) for value in values], model.ids.dtype)[np.searchsorted(values, ids)]

    def _by_color(self, model: Mask, mask: Mask, shown: list[int], path: str) -> dict[int, int]:
        """Match objects by how they look, else by their numbers."""
        spare = range(len(model.coding.palette[:255]) - 1, 0, -1) if model.coding.palette is not None else ()
        numbers = {_color(model, number): number for number in (*spare, *self._known)}
        if all(_color(mask, value) in numbers for value in shown):
            return {value: numbers[_color(mask, value)] for value in shown}
        if (
            mask.coding.colors
            or model.coding.colors
            or not np.can_cast(np.min_scalar_type(max(shown)), model.ids.dtype)
        ):
            raise InputError(
                f"{path}: it is {mask.description} and the first mask {model.description}, so their objects "
                "cannot be matched; save them alike"
            )
        return {value: value for value in shown}


def _without_void(ids: np.ndarray, mask: Mask) -> np.ndarray:
    return ids if mask.void is None else ids * (mask.values != mask.void)


def _form(mask: Mask, values: list[int]) -> tuple[object, ...]:
    """What must agree for `values` to mean the same in two masks."""
    colors, palette = mask.coding.colors, mask.coding.palette
    looks = None if palette is None else palette.take(values, axis=0, mode="clip").tolist()
    return mask.ids.dtype, colors and colors[1].shape[1:], looks


def _color(mask: Mask, value: int) -> tuple[int, ...]:
    """How a value looks, as RGB."""
    if mask.coding.palette is not None:
        return tuple(mask.coding.palette[value, :3].tolist())
    return (value >> 16 & 255, value >> 8 & 255, value & 255) if mask.ids.dtype == np.uint32 else (value,) * 3
