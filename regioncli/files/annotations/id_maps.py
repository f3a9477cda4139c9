"""Objects as a map of ids, and back."""

import colorsys
from collections.abc import Mapping, Sequence

import numpy as np

from regioncli.files.annotations.model import Size, Tag
from regioncli.files.annotations.objects import Object
from regioncli.results import Patch

VOID = 255
_GOLDEN_RATIO = 0.618034


def paint(objects: Sequence[Object], size: Size) -> np.ndarray:
    """A map where object i has the id i + 1. Within a layer, smaller objects cover larger ones."""
    ids = np.zeros(size, np.uint8 if len(objects) < VOID else np.min_scalar_type(max(len(objects), 256)))
    depths = [(item.tag.layer, -np.count_nonzero(item.patch.values)) for item in objects]
    for index in sorted(range(len(objects)), key=depths.__getitem__):
        patch = objects[index].patch
        ids[patch.window][patch.values] = index + 1
    return ids


def palette() -> list[int]:
    """Black, white, then light colours, so that any object reads as foreground in grey too."""
    hues = (colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.5, 1) for index in range(254))
    return [0, 0, 0, 255, 255, 255, *(round(255 * part) for colour in hues for part in colour)]


def objects_of(ids: np.ndarray, tags: Mapping[int, Tag] | None = None, ignore: int | None = None) -> list[Object]:
    """An object for each id but 0 and `ignore`. Without a tag, id n is of class n - 1 and is named n."""
    from scipy.ndimage import find_objects

    present = np.union1d(ids, np.zeros(1, ids.dtype))
    found = []
    for value, window in zip(present.tolist(), find_objects(np.searchsorted(present, ids) + 1), strict=False):
        if window and value not in (0, ignore):
            tag = (tags or {}).get(value) or Tag(str(value), label=str(value), number=int(value) - 1)
            found.append(Object(tag, Patch(window[0].start, window[1].start, ids[window] == value)))
    return found
