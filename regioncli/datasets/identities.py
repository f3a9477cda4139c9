"""One id for an object in all the frames of a clip, whatever format and coding each keyframe comes in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from regioncli.datasets.patches import cropped
from regioncli.datasets.regions import Object, Regions, paint, palette
from regioncli.errors import InputError
from regioncli.files.codings import Coding
from regioncli.files.masks import VOID, Mask
from regioncli.geometry import bounds_of_ids
from regioncli.mask_kinds import distinct
from regioncli.matching import match_ids
from regioncli.metrics import confusion
from regioncli.results import Patch, TrackedFrame


class Keyed(NamedTuple):
    """A keyframe. `ids` is its map with void, and `objects` without. `numbers` go by position in `regions.objects`."""

    regions: Regions
    ids: np.ndarray
    objects: np.ndarray
    numbers: dict[int, int]


def track_ids(regions: Regions) -> tuple[np.ndarray, bool]:
    """A map of the objects, and whether its ids hold across frames, as those of label maps and of tracks do."""
    if regions.mask is not None:
        return regions.mask.labels, True
    objects = [regions.objects[at] for at in regions.painted()]
    lasting = all(str(item.tag.track).isdecimal() for item in objects)
    # A track may be called 0, which in a map is the background.
    ids = [int(item.tag.track) or np.iinfo(np.int32).max for item in objects] if lasting else range(1, len(objects) + 1)
    return paint(objects, np.array(ids, np.int64), regions.size), lasting


class Identities:
    """Learns keyframes in order. The first that shows an object sets the coding of the outputs.

    A correction often comes back from an editor in another coding: a palette's colours as RGB, or 0/1 as 0/255.
    Annotated objects are numbered from 1 as they are met.
    """

    def __init__(self) -> None:
        self._coding = Coding()
        self._known: list[int] = []
        self._model: Regions | None = None
        self._objects: dict[int, Object] = {}
        self._named: set[int] = set()  # those that the files themselves give a track

    def learn(self, regions: Regions, path: str, boxes: bool, follow: Callable[[], np.ndarray | None]) -> Keyed:
        """Shapes that a tool only interpolated give way to what `follow` has tracked from the keyframe before."""
        if regions.mask is None:
            return self._learn_objects(regions, boxes, cache(follow))
        mask = regions.mask
        if not self._known:
            self._model, self._coding = regions, mask.coding
        ids = self._in_own_ids(mask, path)
        if self._coding.colors and mask.coding.colors and ids is mask.values:
            known, pixels = (np.concatenate(pair) for pair in zip(self._coding.colors, mask.coding.colors, strict=True))
            known, first = np.unique(known, return_index=True)
            self._coding = replace(self._coding, colors=(known, pixels[first]))
        own, other = self._coding.palette, mask.coding.palette
        if own is not None and other is not None and ids.max() >= len(own):
            self._coding = replace(self._coding, palette=np.vstack([own, other[len(own) :]]))
        objects = _without_void(ids, mask)
        self._known = sorted({*self._known, *distinct(objects).tolist()} - {0})
        return Keyed(regions, ids, objects, {})

    def in_own_ids(self, mask: Mask, path: str) -> np.ndarray:
        """A label map of this clip, without its void."""
        return _without_void(self._in_own_ids(mask, path), mask)

    def as_map(self, ids: np.ndarray) -> Regions:
        return Regions.of_ids(ids, self._coding)

    def as_objects(self, ids: np.ndarray) -> tuple[Regions, dict[int, int]]:
        """A frame's objects, each as it was last annotated, and their numbers by position."""
        windows = bounds_of_ids(ids)
        objects = [
            self.object(number).outlined(Patch(rows.start, columns.start, ids[rows, columns] == number))
            for number, (rows, columns) in windows.items()
        ]
        return Regions((ids.shape[0], ids.shape[1]), objects=objects), dict(enumerate(windows))

    def object(self, number: int) -> Object:
        if number in self._objects:
            item = self._objects[number]
            return replace(item, tag=replace(item.tag, group=number))
        assert self._model
        tag = self._model.tag_of(number)
        if str(number) not in self._model.categories:
            tag = replace(tag, id=str(number), label=str(number), number=self._known.index(number))
        return Object(replace(tag, group=int(number), track=int(number)))

    def without(self, tracks: set[str], result: TrackedFrame) -> TrackedFrame:
        """A tracked frame in which the objects of these tracks are lost."""
        ended = [number for number, item in self._objects.items() if str(item.tag.track) in tracks]
        if not ended:
            return result
        kept = ~np.isin(result.mask, ended)
        states = tuple(replace(each, lost=True) if each.id in ended else each for each in result.objects)
        return replace(result, mask=result.mask * kept, probability=result.probability * kept, objects=states)

    def truth(self, regions: Regions, mask: Mask, path: str, result: np.ndarray, objects: Sequence[int]) -> np.ndarray:
        """A frame's truth, whose map is `mask`, in the ids of `objects`. Void counts as background."""
        ids, model = mask.labels, self._model and self._model.mask
        if len(objects) == 1 and (mask.kind != "ids" or (model and model.kind != "ids" and regions.mask)):
            return np.where(ids, objects[0], 0)
        if regions.mask is not None and model:
            return self.in_own_ids(mask, path)
        tracks = {str(self.object(number).tag.track): number for number in objects}
        shown = [regions.objects[at] for at in regions.painted()]
        if shown and all(str(item.tag.track) in tracks for item in shown):
            return paint(shown, np.array([tracks[str(item.tag.track)] for item in shown]), regions.size)
        return match_ids(confusion(result, ids)).renumbered(ids) if result.any() else np.where(ids, objects[0], 0)

    def _learn_objects(self, regions: Regions, boxes: bool, follow: Callable[[], np.ndarray | None]) -> Keyed:
        objects, numbers = list(regions.objects), dict[int, int]()
        for at, item in enumerate(objects):
            if item.is_region(boxes):
                number = numbers[at] = self._identify(item, taken=list(numbers.values()))
                if item.tag.interpolated and number in self._objects and (tracked := follow()) is not None:
                    item = item.outlined(cropped(tracked == number))
                track = item.tag.track
                if track is not None:
                    self._named.add(number)
                elif number in self._objects:
                    track = self._objects[number].tag.track
                else:
                    used = {str(each.tag.track) for each in [*objects, *self._objects.values()]}
                    track = next(each for each in count(number) if str(each) not in used)
                objects[at] = self._objects[number] = replace(item, tag=replace(item.tag, track=track))
        few = len(self._objects) < VOID
        values = np.array(list(numbers.values()), np.uint8 if few else np.uint16)
        ids = paint([objects[at] for at in numbers], values, regions.size)
        self._coding = Coding(palette=palette() if few else None)
        return Keyed(replace(regions, objects=objects), ids, ids, numbers)

    def _identify(self, item: Object, taken: list[int]) -> int:
        """An object's number: by its track, else that of the nearest earlier object with its label."""
        distances = {
            number: math.dist(_centre(known.patch), _centre(item.patch))
            for number, known in self._objects.items()
            if number not in taken
            and known.tag.label == item.tag.label
            and (item.tag.track is None or number not in self._named or str(item.tag.track) == str(known.tag.track))
        }
        return min(distances, key=distances.__getitem__, default=len(self._objects) + 1)

    def _in_own_ids(self, mask: Mask, path: str) -> np.ndarray:
        """A later mask's ids as the first one would have them."""
        model, ids = self._model.mask if self._model else None, mask.ids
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


def _centre(patch: Patch) -> tuple[float, float]:
    return patch.left + patch.values.shape[1] / 2, patch.top + patch.values.shape[0] / 2
