"""Reading masks in any coding, and laying them over their image."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from regioncli.errors import InputError
from regioncli.files.codings import Coding
from regioncli.files.decoding import naming
from regioncli.files.fitting import fit
from regioncli.files.geo import check_same_ground
from regioncli.files.images import Picture, turn_upright
from regioncli.files.names import StrPath
from regioncli.files.rasters import Raster, read_raster
from regioncli.mask_kinds import (
    Reading,
    ambiguous,
    distinct,
    has_blended_edges,
    interpret_values,
    is_photograph,
    settle_band,
)
from regioncli.mask_kinds.blends import blended_solids
from regioncli.scaling import proportional
from regioncli.settings.batch import MaskOptions

__all__ = ["VOID", "Mask", "proportional", "read_mask"]

VOID = 255
_VOC_VOID_COLOR = [224, 224, 192, 255]
_WHITE_THEN_BLACK = [[255, 255, 255, 255], [0, 0, 0, 255]]
_LUMA = np.array([0.299, 0.587, 0.114])
_AUTOMATIC = MaskOptions()


@dataclass(frozen=True)
class Mask(Reading):
    """A mask file, upright. `void` is an id to leave alone, and `description` tells a report how the file was read."""

    coding: Coding = field(default_factory=Coding)
    void: int | None = None
    description: str = ""

    @property
    def labels(self) -> np.ndarray:
        """The ids, with the void as background."""
        return self.ids if self.void is None else self.ids * (self.values != self.void)


def read_mask(path: StrPath, over: Picture | None = None, options: MaskOptions = _AUTOMATIC) -> Mask:
    """Read a mask and, given the image that it lies `over`, turn and scale it to fit."""
    raster = read_raster(path, options.axes)
    kind = "ids" if options.ignore is not None and options.kind == "auto" else options.kind
    raster = replace(raster, pixels=turn_upright(raster.pixels, raster.orientation))
    with naming(path):
        mask = _decode_with_gaps(raster, kind, options.ignore) or _decode(raster, kind)
        coding = replace(mask.coding, geo=raster.geo, calibration=raster.calibration)
        if over is not None:
            size = mask.values.shape
            check_same_ground(raster.geo, size, over.geo, over.pixels.shape)
            fitted = fit(mask, over, options, may_turn=raster.orientation == 1)
            mask = replace(mask, values=fitted.values, description=mask.description + fitted.note)
            same_grid = size == mask.values.shape
            coding = replace(
                coding,
                orientation=fitted.orientation,
                geo=raster.geo if raster.geo and same_grid else over.geo,
                calibration=raster.calibration if raster.calibration.pixel and same_grid else over.calibration,
            )
        # In scoring, a band of 128 may stay an id: beside a result of one object, the scorer does not count it.
        is_rough = over is not None and not (options.is_truth or over.is_blank)
        if over and is_rough and kind == "auto" and mask.void is None and _is_grey_scale(raster.palette):
            reading = settle_band(mask, over.pixels)
            if reading is not mask:
                mask = replace(mask, kind=reading.kind, values=reading.values)
                coding = Coding(orientation=coding.orientation, geo=coding.geo, calibration=coding.calibration)
    void = options.ignore if options.ignore is not None and raster.no_data is None else mask.void
    void = options.ignore if void is None else void
    coding = replace(
        coding,
        container=".npy" if Path(path).suffix.lower() == ".npy" else ".tif",
        no_data=raster.no_data if not mask.soft or raster.no_data == 0 else None,
    )
    note = "" if void is None else f", void {void}"
    return replace(mask, coding=coding, void=void, description=f"{mask.kind} ({mask.description}){note}")


def _is_grey_scale(palette: np.ndarray | None) -> bool:
    return palette is None or bool((palette[:, :3] == np.arange(len(palette))[:, None]).all())


def _decode_with_gaps(raster: Raster, kind: str, ignore: int | None) -> Mask | None:
    """A mask whose declared no-data value occurs, with that as its void. None for any other mask."""
    pixels, declared = raster.pixels, raster.no_data
    if declared is None or pixels.ndim > 2:
        return None
    gaps = np.isnan(pixels) if np.isnan(declared) else pixels == declared
    if not gaps.any():
        return None
    known = distinct(pixels[~gaps]) if not gaps.all() else pixels[:0, 0]
    is_soft = kind not in ("auto", "ids") or bool((known % 1).any())
    if declared == 0 and (len(known) <= 1 or is_soft):
        return None  # one class burnt into an empty raster: the rest is its background
    if is_soft:
        raise InputError(f"it holds probabilities with no data ({declared:g}) in places; cut them into classes first")
    void = int(declared) if abs(declared) < 2**31 or pixels.dtype.kind != "f" else -(2**31)
    if ignore not in (None, void) and ignore in known:
        raise InputError(f"it declares {declared:g} as no data, so {ignore} cannot be void too; leave out --ignore")
    coding = Coding(pixels.dtype, palette=raster.palette)
    if pixels.dtype.kind == "f":
        pixels = np.where(gaps, void, pixels).astype(np.int32)
        coding = replace(coding, void_value=(void, declared))
    return Mask("ids", pixels, coding, void, "with no data")


def _mask(reading: Reading, stored_as: str, coding: Coding, void: int | None = None) -> Mask:
    return Mask(reading.kind, reading.values, Coding() if reading.soft else coding, void, stored_as)


def _decode(raster: Raster, kind: str) -> Mask:
    pixels = raster.pixels
    if raster.palette is not None:
        return _decode_palette(pixels, raster.palette, raster.bits, kind)
    if pixels.ndim == 3:
        return _decode_bands(pixels, kind, raster.lossy)
    bits = 1 if pixels.dtype == bool else raster.bits or 8 * pixels.itemsize
    stored_as = "lossy grey" if raster.lossy else "float" if pixels.dtype.kind == "f" else f"{bits}-bit"
    return _mask(interpret_values(pixels, kind, lossy=raster.lossy), stored_as, Coding(pixels.dtype, raster.bits))


def _decode_palette(indices: np.ndarray, palette: np.ndarray, bits: int | None, kind: str) -> Mask:
    """Indices are ids, unless the palette only serves to pack a grey or transparent mask, as PNG optimisers do."""
    used = distinct(indices)
    colors, coding = palette[used], Coding(bits=bits, palette=palette)
    grey = bool((colors[:, :3] == colors[:, :1]).all())
    translucent = bool(((colors[:, 3] > 0) & (colors[:, 3] < 255)).any())
    if kind != "ids" and (kind != "auto" or (len(used) > 2 and (grey or translucent))):
        shades = palette[:, 3] if translucent else palette[:, :3].max(axis=1)
        if (reading := interpret_values(shades[indices], kind)).soft:
            return _mask(reading, "palette", coding)
    if colors.tolist() == _WHITE_THEN_BLACK or colors[:, 3].tolist() == [255, 0]:
        swapped = replace(
            coding, colors=(np.array([0, 255], np.uint8), used[::-1])
        )  # black or clear is background at any index
        return _mask(Reading("binary", (indices == used[0]) * np.uint8(255)), "palette", swapped)
    plain_grey = grey and bool((colors[:, 0] == used).all())
    is_void = VOID in used and not plain_grey and (used.tolist() != [0, VOID] or colors[-1].tolist() == _VOC_VOID_COLOR)
    reading = interpret_values(indices, "ids") if plain_grey else Reading("ids", indices)
    return _mask(reading, "palette", coding, VOID if is_void else None)


def _decode_bands(pixels: np.ndarray, kind: str, lossy: bool) -> Mask:
    if pixels.shape[2] > 4 or pixels.dtype not in (np.uint8, np.uint16):
        if not (pixels == pixels[..., :1]).all():
            raise InputError(
                f"it has {pixels.shape[2]} bands of {pixels.dtype}, where a mask has one or is RGB; "
                "if they are the slices of a TIFF, name its axes, as --axes YXZ"
            )
        return _decode(Raster(np.ascontiguousarray(pixels[..., 0])), kind)
    planes = list(cv2.split(pixels))
    alpha = planes.pop() if len(planes) in (2, 4) else None
    if alpha is not None and _is_even(alpha) and (alpha.any() or not all(map(_is_even, planes))):
        alpha = None
    grey = all(np.array_equal(planes[0], plane) for plane in planes[1:])
    if alpha is not None and grey and _is_even(planes[0][alpha > 0]):
        return _decode_plane(alpha, pixels, "alpha", kind)
    if alpha is None and grey:
        return _decode_plane(planes[0], pixels, "lossy grey" if lossy else "grey in several bands", kind, lossy)
    return _decode_colors(pixels, _pack(planes, alpha), alpha, kind, lossy)


def _is_even(values: np.ndarray) -> bool:
    return not values.size or values.min() == values.max()


def _decode_colors(pixels: np.ndarray, ids: np.ndarray, alpha: np.ndarray | None, kind: str, lossy: bool) -> Mask:
    """Solid colours are ids. Blended ones are one soft object, if alpha or a single hue on black outlines it."""
    blended = lossy or has_blended_edges(ids)
    if kind == "ids":
        if lossy or (blended and is_photograph(ids)):
            raise InputError("it looks like a photograph or was compressed with loss, so its colours are not ids")
    elif alpha is not None:
        reading = interpret_values(alpha, kind)
        if reading.soft or blended:
            return _mask(reading if reading.soft else interpret_values(alpha, "probabilities"), "alpha", Coding())
    elif kind != "auto" or blended or len(distinct(ids)) > 2:
        shades = _shades_of_one_hue(pixels[..., :3], insist=kind != "auto")
        if shades is not None and (reading := interpret_values(shades, kind, lossy=lossy)).soft:
            return _mask(reading, "one colour", Coding())
        solids = None if lossy else blended_solids(ids, pixels)
        if solids is not None and len(solids) == 2:
            ids, pixels = _snapped(ids, pixels, solids)
            return _mask(Reading("ids", ids), "two blended colours", Coding(colors=_color_table(ids, pixels)))
        if blended or solids is not None:
            raise ambiguous("it has blended colours, like a photograph or a smoothed or compressed colour map")
    return _mask(Reading("ids", ids), "colours", Coding(colors=_color_table(ids, pixels)))


def _snapped(ids: np.ndarray, pixels: np.ndarray, pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids and pixels with each blend given to the nearer of two solid colours."""
    colors = pixels.reshape(ids.size, -1)[[np.argmax(ids == number) for number in pair]]
    towards_second = np.diff(colors.astype(np.float32), axis=0)[0]
    is_second = (pixels @ towards_second > colors.mean(axis=0) @ towards_second).view(np.uint8)
    return pair[is_second], colors[is_second]


def _decode_plane(plane: np.ndarray, pixels: np.ndarray, stored_as: str, kind: str, lossy: bool = False) -> Mask:
    reading = interpret_values(plane, kind, lossy=lossy)
    return _mask(reading, stored_as, Coding() if reading.soft else Coding(colors=_color_table(plane, pixels)))


def _pack(planes: list[np.ndarray], alpha: np.ndarray | None) -> np.ndarray:
    """Number colours as 0xRRGGBB, so that a colour has one id in every file. Clear pixels, else black ones, are 0."""
    depth = 8 * planes[0].itemsize
    ids = np.zeros(planes[0].shape, np.uint32 if depth == 8 else np.uint64)
    for plane in planes:
        ids <<= depth
        ids |= plane
    if alpha is not None:
        ids[ids == 0] = 1 << 3 * depth
        ids[alpha == 0] = 0
    return ids


def _color_table(ids: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each id with its first pixel. Background is always listed, since a tracked object may leave."""
    flat = ids.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    known, first = np.unique(flat[starts], return_index=True)
    colors = pixels.reshape(flat.size, -1)[starts[first]]
    if known[0] == 0:
        return known, colors
    background = np.zeros_like(colors[:1])
    if colors.shape[1] in (2, 4) and not np.array_equal(known, colors[:, -1]):
        background[0, -1] = colors[0, -1]
    return np.insert(known, 0, 0), np.vstack([background, colors])


def _shades_of_one_hue(colors: np.ndarray, insist: bool) -> np.ndarray | None:
    """A picture of a single colour on black as grey, 255 at that colour. None for other pictures, unless `insist`."""
    step = int(np.sqrt(colors.size / 2**18)) + 1
    sample = colors[::step, ::step].reshape(-1, 3).astype(np.float32)
    brightness = sample.max(axis=1)
    lit = sample[brightness >= brightness.max() / 2]
    color = np.median(lit, axis=0)
    stray = np.abs(lit / (lit.max(axis=1, keepdims=True) + 1) - color / (color.max() + 1)).max(axis=1) > 0.3
    if not insist and (stray.mean() > 0.03 or np.mean(brightness <= brightness.max() / 16) < 0.2):
        return None
    return cv2.convertScaleAbs(cv2.cvtColor(colors, cv2.COLOR_RGB2GRAY), alpha=255 / max(float(color @ _LUMA), 1))
