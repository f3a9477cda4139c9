"""Polygons of few vertices, for people to edit: Douglas-Peucker, with the sides then moved so that no area is lost."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

_TOLERANCES = (0.3, 0.4, 0.5, 0.65, 0.8, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)  # pixels
_VERTICES_PER_GIVEN = 1.5
_CAREFUL = 20  # vertices
_FEWEST = 16  # a box or a triangle says nothing of how many vertices the object needs
_SHORTEST_SMOOTHED = 24
_THIN = 6.0  # pixels of thickness, below which the usual tolerance costs too much
_THICKNESS_PER_TOLERANCE = 40.0
_STIFFNESS = 0.1  # keeps a vertex from sliding along a nearly straight outline


def smoothed(ring: np.ndarray) -> np.ndarray:
    """A closed ring of neighbouring pixels or corners without its stairs, which would draw vertices to them."""
    ring = (ring + _next(ring)) / 2
    return (ring if len(ring) <= _SHORTEST_SMOOTHED else (ring + _next(ring)) / 2).astype(np.float32)


def tolerance_for(rings: Sequence[np.ndarray], thickness: float, given_vertices: int) -> float:
    """The least that comes near the number of vertices given, as far as the object's thickness allows."""
    most = max(0.8 if thickness < _THIN else 1.0, thickness / _THICKNESS_PER_TOLERANCE)
    for tolerance, looser in pairwise(_TOLERANCES):
        growth = sum(len(_douglas_peucker(ring, tolerance)) for ring in rings) / max(given_vertices, _FEWEST)
        # An outline that someone took care over may go one step past the limit to stay editable. A lasso may not.
        is_swamped = given_vertices >= _CAREFUL and growth > 2 * _VERTICES_PER_GIVEN and tolerance <= most
        if growth <= _VERTICES_PER_GIVEN or (looser > most and not is_swamped):
            return tolerance
    return _TOLERANCES[-1]


def simplified(ring: np.ndarray, tolerance: float) -> np.ndarray | None:
    """Fewer vertices for a closed ring of (count, 2) evenly spaced points; None if it is too small for any."""
    corners = _douglas_peucker(ring, tolerance)
    if len(corners) < 4:
        return None
    # The corners come in the ring's order, which tells them apart where it passes a point twice.
    points, start = ring.tolist() * 2, 0
    kept = [start := points.index(corner, start) for corner in corners.tolist()]
    if kept[-1] - kept[0] >= len(ring):
        return corners.astype(float)
    ring = np.roll(ring.astype(float), -kept[0], axis=0)
    starts = np.array(kept) - kept[0]
    corners = ring[starts]
    sides = _next(corners) - corners
    lengths = np.maximum(np.hypot(*sides.T), 1e-6)
    normals = sides[:, ::-1] * (1, -1) / lengths[:, None]
    cut_off = (np.add.reduceat(_cross(ring), starts) - _cross(corners)) / 2
    # Least squares for each vertex: both its sides should move outward by the mean depth of what they cut off.
    weights, pulls = lengths[:, None, None] * normals[:, :, None] * normals[:, None], cut_off[:, None] * normals
    weights, pulls = weights + np.roll(weights, 1, axis=0), pulls + np.roll(pulls, 1, axis=0)
    weights += _STIFFNESS * (lengths + np.roll(lengths, 1))[:, None, None] * np.eye(2)
    return corners + (1 + _STIFFNESS) * np.linalg.solve(weights, pulls[..., None])[..., 0]


def _douglas_peucker(ring: np.ndarray, tolerance: float) -> np.ndarray:
    return cv2.approxPolyDP(ring, tolerance, True)[:, 0]


def _next(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points[1:], points[:1]])


def _cross(points: np.ndarray) -> np.ndarray:
    following = _next(points)
    return points[:, 0] * following[:, 1] - points[:, 1] * following[:, 0]
