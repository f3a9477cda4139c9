"""What reports measure of a region, in the file's own values and units."""

import cv2
import numpy as np

from regioncli.bands import as_bands, no_data
from regioncli.files.planes import Calibration
from regioncli.geometry import bounds, bounds_of_ids
from regioncli.reports.tables import Row


def physical_size(pixels: int | None, scale: Calibration, is_volume: bool = False) -> Row:
    """The area, or the volume, of so many pixels. Nothing where the file has no calibration."""
    if pixels is None or scale.pixel is None or (is_volume and not scale.depth):
        return {}
    size = pixels * scale.pixel[0] * scale.pixel[1] * (scale.depth if is_volume and scale.depth else 1)
    return {"physical_size": _rounded(size), "physical_unit": f"{scale.unit}^{3 if is_volume else 2}"}


def placement(region: np.ndarray) -> Row:
    """The area, centroid and box of a boolean mask that is not empty."""
    rows, columns = window = bounds(region)
    moments = cv2.moments(region[window].view(np.uint8), binaryImage=True)
    return {
        "area": int(moments["m00"]),
        "centroid_x": round(columns.start + moments["m10"] / moments["m00"], 2),
        "centroid_y": round(rows.start + moments["m01"] / moments["m00"], 2),
        "box_x": columns.start,
        "box_y": rows.start,
        "box_width": columns.stop - columns.start,
        "box_height": rows.stop - rows.start,
    }


def mean_intensities(image: np.ndarray, ids: np.ndarray, scale: Calibration) -> dict[int, Row]:
    """For each id but 0, the mean of each band. Pixels with no data do not count."""
    image, gaps = as_bands(image), no_data(image)
    count = image.shape[2]
    names = [f"mean_intensity_{band + 1}" for band in range(count)] if count > 1 else ["mean_intensity"]
    rows: dict[int, Row] = {}
    for number, window in bounds_of_ids(ids).items():
        inside, rows[number] = (ids[window] == number) & (True if gaps is None else ~gaps[window]), {}
        for name, band in zip(names, np.moveaxis(image[window], 2, 0), strict=True):
            values = band[inside]
            if (values := values[np.isfinite(values)]).size:
                rows[number][name] = _rounded(values.mean(dtype=np.float64) * scale.gain + scale.offset)
    return rows


def _rounded(value: float) -> float:
    return float(f"{value:.8g}")
