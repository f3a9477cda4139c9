"""Objects as a map of ids, and back."""

import colorsys
from collections.abc import Mapping, Sequence

import numpy as np

from regioncli.files.annotations.model import Size, Tag
from regioncli.files.annotations.objects import Object
from regioncli.files.masks import VOID
from regioncli.geometry import bounds_of_ids
from regioncli.results import Patch

_VOID_RGB = (224, 224, 192)
_GOLDEN_RATIO = 0.618034


def paint(objects: Sequence[Object], size: Size) -> np.ndarray:
    """A map where object i has the id i + 1. Within a layer, smaller objects cover larger ones."""
    ids = np.zeros(size, np.uint8 if len(objects) < VOID else np.min_scalar_type(max(len(objects), 256)))
    depths = [(item.tag.layer, -np.count_nonzero(item.patch.values)) for item in objects]
    for index in sorted(range(len(objects)), key=depths.__getitem__):
        patch = objects[index].patch
        ids[patch.window][patch.values] = index + 1
    return ids


def paint_with_void(objects: Sequence[Object], size: Size) -> np.ndarray:
    """As `paint`, with void objects as 255 while the map has 8 bits."""
    ids = paint(objects, size)
    if ids.itemsize == 1:
        return np.array([0, *(VOID if item.tag.void else at for at, item in enumerate(objects, 1))], np.uint8)[ids]
    return ids


def palette() -> np.ndarray:
    """(256, 4) RGBA: black, white, then light colours, so that any object reads as foreground in grey too."""
    hues = [colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.5, 1) for index in range(253)]
    colours = [(0, 0, 0), (255, 255, 255), *np.rint(255 * np.array(hues)), _VOID_RGB]
    return np.insert(np.array(colours, np.uint8), 3, 255, axis=1)


def objects_of(ids: np.ndarray, tags: Mapping[int, Tag] | None = None, ignore: int | None = None) -> list[Object]:
    """An object for each id but 0 and `ignore`. Without a tag, id n is of class n - 1 and is named n."""
    return [
        Object(
            (tags or {}).get(value) or Tag(str(value), label=str(value), number=int(value) - 1),
            Patch(window[0].start, window[1].start, ids[window] == value),
        )
        for value, window in bounds_of_ids(ids).items()
        if value != ignore
    ]
