"""One image's regions in pixels: a label map, or objects that may overlap. Each can be had as the other."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regioncli.datasets import patches
from regioncli.datasets.model import Categories, Size, Tag
from regioncli.files.codings import Coding
from regioncli.files.masks import VOID, Mask
from regioncli.geometry import bounds_of_ids
from regioncli.results import Patch

_VOID_RGB = (224, 224, 192)
_GOLDEN_RATIO = 0.618034


@dataclass(frozen=True)
class Object:
    """`patch` is boolean, and empty for a shape with no area or with a `problem`. `extras` are its format's own."""

    tag: Tag
    patch: Patch = patches.NOTHING
    problem: str = ""
    extras: Any = None

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.patch.values))

    @property
    def has_area(self) -> bool:
        return self.patch.values.size > 0

    def is_region(self, boxes: bool = False) -> bool:
        """Whether it outlines a thing, to refine, follow or score. A box does only with `boxes`."""
        return self.has_area and not (self.tag.void or self.tag.background) and (boxes or self.tag.kind != "box")

    def outlined(self, patch: Patch) -> "Object":
        """The object with other pixels. A box becomes a polygon."""
        tag = replace(self.tag, kind="polygon", vertices=4) if self.tag.kind == "box" else self.tag
        same = patch.window == self.patch.window and np.array_equal(patch.values, self.patch.values)
        return replace(self, tag=tag, patch=self.patch if same else patch)


@dataclass(frozen=True)
class Regions:
    """A label map `mask`, or else `objects`, on an upright image of `size`.

    `format` names where they were read from, and `extras` is all else that this format needs to write them back.
    `description` tells a report how they were read. `only_boxes` says that their file has no other shapes.
    `categories` number the values of a label map. `verbatim` asks for a copy of the file that they were read from.
    """

    size: Size
    mask: Mask | None = None
    objects: Sequence[Object] = ()
    format: str = ""
    description: str = ""
    only_boxes: bool = False
    categories: Categories = field(default_factory=dict)
    extras: Any = None
    verbatim: bool = False

    @classmethod
    def of_mask(cls, mask: Mask, **fields: Any) -> "Regions":
        return cls((mask.values.shape[0], mask.values.shape[1]), mask, description=mask.description, **fields)

    @classmethod
    def of_ids(cls, ids: np.ndarray, coding: Coding | None = None, void: int | None = None) -> "Regions":
        return cls.of_mask(Mask("ids", ids, coding or Coding(), void))

    def problems(self, path: str) -> list[str]:
        """A message for each annotation of the file `path` that could not be read."""
        return [f"{path}: annotation {item.tag.id}: {item.problem}" for item in self.objects if item.problem]

    def as_objects(self) -> Sequence[Object]:
        """Of a label map, an object for each id. A binary mask is one, named "object"; else id n is of class n - 1."""
        if self.mask is None:
            return self.objects
        ids = self.mask.ids
        return [
            Object(self.tag_of(value), Patch(window[0].start, window[1].start, ids[window] == value))
            for value, window in bounds_of_ids(ids).items()
            if value != self.mask.void
        ]

    def tag_of(self, value: int) -> Tag:
        """What a label map's id stands for."""
        if self.mask and self.mask.kind != "ids":
            return Tag("1", "object")
        number, label = self.categories.get(str(value), (int(value) - 1, str(value)))
        return Tag(str(value), label, number)

    def painted(self) -> list[int]:
        """The positions of the objects that `as_mask` numbers from 1."""
        return [at for at, item in enumerate(self.objects) if item.is_region(self.only_boxes) and not item.tag.crowd]

    def as_mask(self) -> Mask:
        """Of objects, a map of their numbers in a palette. Crowds and void shapes are void."""
        if self.mask is not None:
            return self.mask
        numbers = {at: number for number, at in enumerate(self.painted(), 1)}
        dtype = np.min_scalar_type(len(numbers) + 1)
        void = int(np.iinfo(dtype).max)
        for at, item in enumerate(self.objects):
            if item.has_area and at not in numbers and (item.tag.void or item.tag.crowd or item.tag.background):
                numbers[at] = 0 if item.tag.background else void
        ids = paint([self.objects[at] for at in numbers], np.array([*numbers.values()], dtype), self.size)
        coding = Coding(palette=palette() if void == VOID else None)
        return Mask("ids", ids, coding, void if void in numbers.values() else None, self.description)

    def with_ids(self, ids: np.ndarray) -> "Regions":
        """The same regions with other pixels, numbered as in `as_mask`. What an object had under others stays."""
        if self.mask is not None:
            kind = "binary" if self.mask.soft else self.mask.kind
            return replace(self, mask=replace(self.mask, kind=kind, values=ids))
        before, windows, objects = self.as_mask().values, bounds_of_ids(ids), list(self.objects)
        for number, at in enumerate(self.painted(), 1):
            old, (rows, columns) = objects[at].patch, windows.get(number, patches.NOTHING.window)
            hidden = replace(old, values=old.values & (before[old.window] != number))
            new = Patch(rows.start, columns.start, ids[rows, columns] == number)
            objects[at] = objects[at].outlined(patches.union([hidden, new]))
        return replace(self, objects=objects)


def paint(objects: Sequence[Object], values: np.ndarray, size: Size) -> np.ndarray:
    """A map that gives each object its value. Within a layer, objects cover crowds, and smaller ones larger ones."""
    ids = np.zeros(size, values.dtype)
    depths = [(item.tag.layer, not item.tag.crowd, -item.area) for item in objects]
    for index in sorted(range(len(objects)), key=depths.__getitem__):
        patch = objects[index].patch
        ids[patch.window][patch.values] = values[index]
    return ids


def palette() -> np.ndarray:
    """(256, 4) RGBA: black, white, then light colours, so that any object reads as foreground in grey too."""
    hues = [colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.5, 1) for index in range(253)]
    colours = [(0, 0, 0), (255, 255, 255), *np.rint(255 * np.array(hues)), _VOID_RGB]
    return np.insert(np.array(colours, np.uint8), 3, 255, axis=1)
