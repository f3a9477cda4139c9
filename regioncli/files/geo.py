"""Where a GeoTIFF lies on the map. Its tags travel as tifffile writes them: (code, type, count, value, True)."""

from typing import Any

import numpy as np

from regioncli.errors import InputError

_SCALE, _TIEPOINT, _MATRIX, _KEYS = 33550, 33922, 34264, 34735
GEO_TAGS = (_SCALE, _TIEPOINT, _MATRIX, _KEYS, 34736, 34737, 50844)
_RASTER_TYPE, _GEOGRAPHIC, _PROJECTED, _LINEAR_UNIT = 1025, 2048, 3072, 3076
_PIXEL_IS_POINT, _USER_DEFINED, _METRE = 2, 32767, 9001

Tags = tuple[Any, ...]


def map_transform(geo: Tags) -> np.ndarray | None:
    """The 2 x 3 matrix from (column, row, 1), counted from the first pixel's corner, to the map's (x, y)."""
    tags = {tag[0]: tag[3] for tag in geo}
    if _MATRIX in tags:
        matrix = np.reshape(tags[_MATRIX], (4, 4))[:2, [0, 1, 3]].astype(float)
    elif _SCALE in tags and _TIEPOINT in tags:
        (across, down), (column, row, _, x, y) = tags[_SCALE][:2], np.ravel(tags[_TIEPOINT])[:5]
        matrix = np.array([[across, 0, x - column * across], [0, -down, y + row * down]], float)
    else:
        return None
    if _keys(geo).get(_RASTER_TYPE) == _PIXEL_IS_POINT:
        matrix[:, 2] -= matrix[:, :2].sum(axis=1) / 2
    return matrix


def epsg_code(geo: Tags) -> int | None:
    """The coordinate system's number, if it has one."""
    keys = _keys(geo)
    code = keys.get(_PROJECTED, keys.get(_GEOGRAPHIC))
    return code if code and code != _USER_DEFINED else None


def pixel_in_metres(geo: Tags) -> tuple[float, float] | None:
    matrix = map_transform(geo)
    if matrix is None or _keys(geo).get(_LINEAR_UNIT) != _METRE:
        return None
    width, height = np.linalg.norm(matrix[:, :2], axis=0).tolist()
    return height, width


def check_same_ground(geo: Tags, shape: tuple[int, ...], image_geo: Tags, image_shape: tuple[int, ...]) -> None:
    """Refuse a mask whose georeferencing puts it elsewhere than its image."""
    way_out = "check that they belong together, or put the mask on the image's grid with `gdalwarp -r near`"
    own, other = epsg_code(geo), epsg_code(image_geo)
    if own and other and own != other:
        raise InputError(f"its georeferencing is in EPSG:{own}, but its image's is in EPSG:{other}; {way_out}")
    first, second = map_transform(geo), map_transform(image_geo)
    if first is None or second is None:
        return
    corners, image_corners = (
        matrix @ [[0, width, 0], [0, 0, height], [1, 1, 1]]
        for matrix, (height, width) in ((first, shape[:2]), (second, image_shape[:2]))
    )
    pixel = max(np.abs(first[:, :2]).max(), np.abs(second[:, :2]).max())
    apart = np.abs(corners - image_corners).max()
    if apart > pixel * (0.25 if shape[:2] == image_shape[:2] else 1):
        raise InputError(f"its georeferencing puts it {apart:.6g} map units from its image; {way_out}")


def _keys(geo: Tags) -> dict[int, int]:
    """The GeoKeys whose values are plain numbers."""
    directory = next((tag[3] for tag in geo if tag[0] == _KEYS), ())
    entries = zip(*[iter(directory[4:])] * 4, strict=False)
    return {int(key): int(value) for key, location, _, value in entries if location == 0}
