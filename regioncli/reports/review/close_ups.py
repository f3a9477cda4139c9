"""The places of an item that are worth seeing pixel by pixel."""

import cv2
import numpy as np

from regioncli.geometry import Window, any_in_cells, resize, widen
from regioncli.reports.pictures import outline

_SIDES_PER_VIEW = 8
_SMALLEST_SIDE, _LARGEST_SIDE = 80, 320
_CELLS_PER_SIDE = 8
_PIXELS_PER_CLOSE_UP = 400  # of the view's longer side
_MOST = 3
_SHARE_OF_THE_FIRST = 0.05


def close_up_windows(old: np.ndarray | None, new: np.ndarray) -> list[Window]:
    """Squares on the outline of `new` where it differs most from `old`, most first. A small view needs none."""
    longest = max(new.shape)
    if longest < 2 * _SMALLEST_SIDE:
        return []
    side = int(np.clip(longest / _SIDES_PER_VIEW, _SMALLEST_SIDE, _LARGEST_SIDE))
    cell = side // _CELLS_PER_SIDE
    lines = outline(new if old is None or new.any() else old)
    changed = lines if old is None or np.array_equal(old, new) else old != new
    on_outline = any_in_cells(lines, cell)
    amounts = resize(changed.astype(np.float32), on_outline.shape)
    gain = cv2.GaussianBlur(amounts, (0, 0), _CELLS_PER_SIDE / 4, borderType=cv2.BORDER_CONSTANT) * on_outline
    windows: list[Window] = []
    floor = _SHARE_OF_THE_FIRST * gain.max()
    while len(windows) < min(_MOST, 1 + longest // _PIXELS_PER_CLOSE_UP) and gain.max() > floor:
        row, column = divmod(int(gain.argmax()), gain.shape[1])
        gain[widen(np.s_[row : row + 1, column : column + 1], _CELLS_PER_SIDE, gain.shape)] = 0
        top, left = (
            max(0, min(at * cell + (cell - side) // 2, end - side))
            for at, end in zip((row, column), new.shape, strict=True)
        )
        windows.append(widen(np.s_[top : top + side, left : left + side], 0, new.shape))
    return windows
