"""The Mean Shift segmentation that the paper starts from (Comaniciu and Meer, 1999), on OpenCV's filter."""

import cv2
import numpy as np

from regioncli.labels.colors import PerceptualColors
from regioncli.labels.pieces import areas_of, find_pieces
from regioncli.labels.vote import LocalVote

_SPATIAL_RADIUS = 5
_COLOR_RADIUS = 12
_MODE_CELL = 12
_SMALLEST_REGION = 3
_LEVELS_PER_UNIT = 2


def segment_by_mean_shift(colors: PerceptualColors) -> np.ndarray:
    """Number from 1, as int32, the connected areas of `perceptual_colors` that climb to the same mode."""
    planes = colors.planes()
    three = np.zeros((*planes.shape[1:], 3), np.uint8)
    samples = planes.reshape(len(planes), -1).T
    _, axes = cv2.PCACompute(np.ascontiguousarray(samples[:: 1 + len(samples) // 50_000]), None, maxComponents=3)
    for band, axis in enumerate(axes):
        plane = np.tensordot(axis * _LEVELS_PER_UNIT, planes, 1)
        three[..., band] = (plane - (plane.min() + plane.max()) / 2 + 128).clip(0, 255)
    del planes, samples
    modes = cv2.pyrMeanShiftFiltering(three, _SPATIAL_RADIUS, _COLOR_RADIUS, maxLevel=0)

    # Joining neighbours of nearly one mode would leak along gradients; cells of colour cannot.
    cells = modes // _MODE_CELL
    pieces, _ = find_pieces(cells[..., 0].astype(np.int32) << 16 | cells[..., 1].astype(np.int32) << 8 | cells[..., 2])
    crumbs = areas_of(pieces) < _SMALLEST_REGION
    return find_pieces(LocalVote(colors).fill(pieces, crumbs[pieces]))[0] + 1
