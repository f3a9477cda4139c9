"""From pixels to polygons of few vertices.

Each side of a polygon goes as far as one straight line can while passing within a radius of every point of the
outline. Where that would cost too many pixels the radius shrinks, down to a gate between the centre of each edge pixel
and that of its outside neighbour: a polygon through all the gates fills the same pixels, as in Selinger's Potrace.
"""

from collections.abc import Callable, Iterator, Sequence
from math import hypot, sqrt

import cv2
import numpy as np

from regioncli.datasets import patches, rasters
from regioncli.datasets.simplifying import simplified, smoothed, tolerance_for
from regioncli.datasets.splicing import with_holes
from regioncli.results import Patch
from regioncli.settings.annotations import HALF_PIXEL

# Radius and gate, in pixels, from loose to exact. pycocotools rounds to fifths of a pixel, so gates stop at 0.4.
_TIGHTER = ((HALF_PIXEL, 0.4), (0.4, 0.4), (0.0, 0.4), (0.0, 0.0))
_FAITHFUL_IOU = 0.992
_LEAST_LOSS = 0.16  # pixels, for each pixel of outline and of radius: a try that cannot succeed is skipped
_RADIUS_PER_THICKNESS = 0.5
_SHORTEST_SIMPLIFIED = 5  # a ring with fewer corners is as simple as it gets
_INSET = 0.05  # enough to put a vertex in a pixel of the object, too little to matter otherwise
_ROUNDING = 1e-6

Ring = Callable[[np.ndarray, float, float], np.ndarray]  # from a contour, a radius and a gate to vertices


def trace(patch: Patch, tolerance: float | None, truncated: bool = False, vertices: int = 0) -> list[np.ndarray]:
    """A polygon of (count, 2) x and y for each piece, largest first, where pixel (0, 0) spans 0 to 1.

    Holes hang on their piece by a cut of no width. With `truncated` the polygons also suit Ultralytics, which
    fills from the pixels that the vertices lie in. With no `tolerance`, polygons that replace one of so many `vertices`
    stay about as simple as that, and others keep within half a pixel.
    """
    inset = _INSET * truncated

    def ring(contour: np.ndarray, radius: float, gate: float) -> np.ndarray:
        corners = _corners(contour)
        if not inset and (not gate or len(corners) < _SHORTEST_SIMPLIFIED):
            return corners.astype(float)
        sides = np.roll(corners, -1, axis=0) - corners
        along = np.sign(sides)
        inward = along[:, ::-1] * (1, -1)
        # On each side: its first corner, then the gates of its first and last pixel.
        points = np.stack([corners, corners + along / 2, corners + sides - along / 2], axis=1)
        gates = np.stack([0 * inward, inward, inward], axis=1)
        nudges = np.stack([inward + np.roll(inward, 1, axis=0), inward, inward], axis=1)
        distinct = np.ones((len(corners), 3), bool)
        distinct[:, 2] = np.abs(sides).sum(axis=1) > 1
        if not gate or len(corners) < _SHORTEST_SIMPLIFIED:
            return corners + inset * nudges[:, 0]
        return (points + inset * nudges)[distinct][_simplify(points[distinct], gates[distinct], radius, gate)]

    doubled = cv2.resize(patch.values.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    if tolerance is None and vertices:
        pieces = [[_corners(contour) for contour in piece] for piece in _pieces(doubled, cv2.CHAIN_APPROX_NONE)]
        return _editable(patch, pieces, vertices, inclusive=False)
    return _loosest(patch, doubled, ring, [rasters.fill_polygons, *[rasters.fill_truncated] * truncated], tolerance)


def trace_inclusive(patch: Patch, tolerance: float | None, vertices: int = 0) -> list[np.ndarray]:
    """As `trace`, for Pillow's rule: vertices are pixel indices, and each row is filled between rounded crossings."""
    padded = np.pad(patch.values, 1)
    flanked = padded[1:-1, :-2] & padded[1:-1, 2:]

    def ring(contour: np.ndarray, radius: float, gate: float) -> np.ndarray:
        if gate:
            # Of a stair's tread, only the end where the row stops matters.
            inner, rows = flanked[contour[:, 1], contour[:, 0]], contour[:, 1]
            tread = [(np.roll(rows, step) == rows) & ~np.roll(inner, step) for step in (1, -1)]
            contour = contour[~(inner & (tread[0] | tread[1]))]
            contour = contour[_simplify(contour, np.broadcast_to((1, 0), contour.shape), radius, gate)]
        return np.resize(contour, (max(len(contour), 3), 2))

    def fill(polygons: Sequence[np.ndarray], size: tuple[int, int]) -> Patch:
        return patches.union([rasters.draw_with_pillow("polygon", polygon, size) for polygon in polygons])

    if tolerance is None and vertices:
        return _editable(patch, list(_pieces(patch.values.view(np.uint8), cv2.CHAIN_APPROX_NONE)), vertices, True)
    return _loosest(patch, patch.values.view(np.uint8), ring, [fill], tolerance)


def _corners(contour: np.ndarray) -> np.ndarray:
    """The corners of pixels that the contour of a doubled patch passes."""
    corners = (contour + 1) // 2
    return corners[(corners != np.concatenate([corners[-1:], corners[:-1]])).any(axis=1)]


def _editable(patch: Patch, pieces: list[list[np.ndarray]], vertices: int, inclusive: bool) -> list[np.ndarray]:
    """Polygons of about as many vertices as were given, from rings of the pixels' corners, or `inclusive` centres."""
    outlines = [list(map(smoothed, piece)) for piece in pieces]
    rings = [ring for piece in outlines for ring in piece]
    tolerance = tolerance_for(rings, 2 * np.count_nonzero(patch.values) / sum(map(len, rings)), vertices)
    farthest = np.array(patch.values.shape[::-1]) - inclusive

    def polygon(exact: np.ndarray, outline: np.ndarray) -> np.ndarray:
        if (found := simplified(outline, tolerance)) is None:
            found = cv2.approxPolyDP(exact, 0, True)[:, 0]
            found = np.resize(found, (max(len(found), 3), 2)).astype(float)
        return found.clip(0, farthest).round().astype(int) if inclusive else found.clip(0, farthest)

    polygons = (with_holes(*map(polygon, *pair)) for pair in zip(pieces, outlines, strict=True))
    return [(each + np.array([patch.left, patch.top])).round(2) for each in polygons]


def _loosest(
    patch: Patch,
    pixels: np.ndarray,
    ring: Ring,
    fills: Sequence[Callable[..., Patch]],
    tolerance: float | None,
) -> list[np.ndarray]:
    """The first try that all `fills` turn back into the patch; above half a pixel, simply the first."""
    pieces = list(_pieces(pixels))
    length = (
        sum(cv2.arcLength(contour, True) for piece in pieces for contour in piece) * len(patch.values) / len(pixels)
    )
    thickness = 2 * np.count_nonzero(patch.values) / max(length, 1)

    def polygons(radius: float, gate: float) -> list[np.ndarray]:
        rings = ([ring(contour, radius, gate) for contour in piece] for piece in pieces)
        return [with_holes(*piece) + np.array([patch.left, patch.top]) for piece in rings]

    tolerance = HALF_PIXEL if tolerance is None else tolerance
    if (radius := min(tolerance, _RADIUS_PER_THICKNESS * thickness)) > HALF_PIXEL:
        return polygons(radius, _TIGHTER[0][1])
    size = (patch.window[0].stop + 1, patch.window[1].stop + 1)
    for radius, gate in _TIGHTER:
        if radius <= tolerance and 2 * _LEAST_LOSS * radius / thickness < 1 - _FAITHFUL_IOU:
            found = polygons(radius, min(gate, tolerance))
            if all(patches.iou(fill(found, size), patch) >= _FAITHFUL_IOU for fill in fills):
                break
    return found


def _pieces(pixels: np.ndarray, points: int = cv2.CHAIN_APPROX_SIMPLE) -> Iterator[list[np.ndarray]]:
    """The contours of each piece: its outline, then its holes."""
    contours, hierarchy = cv2.findContours(pixels, cv2.RETR_CCOMP, points)
    parents = hierarchy.reshape(-1, 4)[:, 3].tolist()
    pieces = {index: [index] for index, parent in enumerate(parents) if parent < 0}
    for index, parent in enumerate(parents):
        if parent >= 0:
            pieces[parent].append(index)
    for members in sorted(pieces.values(), key=lambda members: -cv2.contourArea(contours[members[0]])):
        yield [contours[index].reshape(-1, 2) for index in members]


def _simplify(points: np.ndarray, gates: np.ndarray, radius: float, gate: float) -> list[int]:
    """The indices to keep of a closed ring. `gates` holds unit vectors, or zeros at points that need not be passed."""
    if len(points) < _SHORTEST_SIMPLIFIED:
        return list(range(len(points)))
    nodes = np.column_stack([points, gates * gate]).tolist()
    nodes.append(nodes[0])
    kept = [0]
    while (reached := _farthest(nodes, kept[-1], radius and radius + _ROUNDING)) < len(points):
        kept.append(reached)
    return kept if len(kept) >= 3 else list(range(len(points)))


def _farthest(nodes: list[list[float]], start: int, radius: float) -> int:
    """The last node that a straight line from `start` reaches past all the nodes before it."""
    start_x, start_y = nodes[start][:2]
    # The directions still open lie between `low` and `high`; zero vectors leave all of them open.
    low_x = low_y = high_x = high_y = longest = 0.0
    best = start + 1
    for index in range(start + 1, len(nodes)):
        x, y, gate_x, gate_y = nodes[index]
        x -= start_x
        y -= start_y
        distance = hypot(x, y)
        if distance >= longest:
            longest = distance
            if low_x * y >= low_y * x and high_x * y <= high_y * x:
                best = index
        elif distance < longest - 2 * radius - 1:
            break
        if distance <= radius or not (gate_x or gate_y):
            continue
        across = x * gate_y - y * gate_x
        if abs(across) < radius * distance:
            scale = radius / sqrt(distance * distance - radius * radius)
            gate_x, gate_y = -y * scale, x * scale
        elif across < 0:
            gate_x, gate_y = -gate_x, -gate_y
        if low_x * (y - gate_y) >= low_y * (x - gate_x):
            low_x, low_y = x - gate_x, y - gate_y
        if high_x * (y + gate_y) <= high_y * (x + gate_x):
            high_x, high_y = x + gate_x, y + gate_y
        if low_x * high_y < low_y * high_x:
            break
    return best
