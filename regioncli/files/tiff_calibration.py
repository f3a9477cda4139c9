"""The size of a pixel and the time between frames, as OME, ImageJ, GeoTIFF and plain TIFF state them."""

from dataclasses import replace
from xml.etree import ElementTree

import tifffile

from regioncli.files.geo import Tags, pixel_in_metres
from regioncli.files.planes import Calibration
from regioncli.files.units import METRES, SECONDS, length_unit

_STRAIGHT_LINE = 0  # of ImageJ's calibration functions
# Inches are left out: editors write 72 or 300 dots to the inch into any picture.
_RESOLUTION_UNITS = {3: "cm", 4: "mm", 5: "um"}


def read_calibration(file: tifffile.TiffFile, geo: Tags) -> Calibration:
    if pixel := pixel_in_metres(geo):
        return Calibration(pixel, unit="m")
    if file.is_ome:
        return _from_ome(file.ome_metadata)
    page, notes = file.pages.first, file.imagej_metadata or {}
    unit = length_unit(str(notes["unit"])) if "unit" in notes else _RESOLUTION_UNITS.get(page.resolutionunit)
    across, down = page.resolution
    calibration = Calibration()
    if unit and across and down:
        calibration = Calibration((1 / down, 1 / across), abs(notes.get("spacing", 1)) if notes else None, unit)
    if notes.get("finterval") and (seconds := SECONDS.get(notes.get("tunit", "s"))):
        calibration = replace(calibration, seconds=notes["finterval"] * seconds)
    if notes.get("cf") == _STRAIGHT_LINE:
        calibration = replace(calibration, gain=notes.get("c1", 1), offset=notes.get("c0", 0))
    return calibration


def _from_ome(document: str) -> Calibration:
    pixels = ElementTree.fromstring(document).find(".//{*}Pixels")
    stated = {} if pixels is None else pixels.attrib
    unit = length_unit(stated.get("PhysicalSizeXUnit", "um"))

    def side(axis: str) -> float | None:
        own = length_unit(stated.get(f"PhysicalSize{axis}Unit", "um"))
        scale = METRES[own] / METRES[unit] if own in METRES and unit in METRES else own == unit
        return float(stated.get(f"PhysicalSize{axis}", 0)) * scale or None

    height, width, depth = map(side, "YXZ")
    seconds = float(stated.get("TimeIncrement", 0)) * SECONDS.get(stated.get("TimeIncrementUnit", "s"), 0) or None
    return (
        Calibration((height, width), depth, unit, seconds)
        if height and width and unit
        else Calibration(seconds=seconds)
    )
