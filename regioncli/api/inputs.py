"""Tensors, PIL images and arrays in any usual layout, as the algorithms take them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from regioncli.bands import as_bands
from regioncli.errors import InputError, UsageError
from regioncli.mask_kinds import Reading, interpret_values, settle_band
from regioncli.scaling import letterbox_window, proportional, scale_mask, scale_scores

ChannelAxis = int | Literal["auto"] | None
Letterbox = bool | Literal["top-left"]

_MOST_COLOR_CHANNELS = 4
_CODED_COLORS = ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB")  # PIL modes whose arrays would pass for grey or RGB
_LOWEST_PROBABILITY = -0.25  # bicubic enlargement overshoots a little


def as_array(value: Any, name: str) -> np.ndarray:
    """Any array of numbers. The array protocol alone refuses tensors on a GPU, with a gradient or in bfloat16."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"the parts of the {name} differ in shape; give them all one shape") from error
    if array.dtype.kind not in "buif":
        raise InputError(f"the {name} is a {type(value).__name__} that holds no numbers; give an array or a tensor")
    return array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("="), copy=False)


def as_image(value: ArrayLike, channel_axis: ChannelAxis, mask_shape: tuple[int, ...] = ()) -> np.ndarray:
    """A (height, width, channels) array. `mask_shape` tells a strip of many channels from channels first."""
    if getattr(value, "mode", None) in _CODED_COLORS:
        value = value.convert("RGB")  # type: ignore[union-attr]
    given = as_array(value, "image")
    image = given[0] if given.ndim == 4 and len(given) == 1 else given
    if channel_axis == "auto":
        channel_axis = -1 if image.ndim > 2 else None
        if (
            image.ndim == 3
            and image.shape[0] <= _MOST_COLOR_CHANNELS < image.shape[2]
            and mask_shape != image.shape[:2]
        ):
            channel_axis = 0
    elif channel_axis is not None:
        channel_axis = checked_axis("channel_axis", channel_axis, given) - given.ndim
    if image.ndim != 2 + (channel_axis is not None) or channel_axis == -4:
        expected = "height and width" if channel_axis is None else "height, width and channels"
        raise InputError(f"the image has shape {given.shape}; with channel_axis={channel_axis}, give only {expected}")
    return as_bands(image if channel_axis is None else np.ascontiguousarray(np.moveaxis(image, channel_axis, -1)))


def as_volume(value: ArrayLike, channel_axis: ChannelAxis, mask_shape: tuple[int, ...]) -> np.ndarray | None:
    """The image as (slices, height, width[, channels]) if it is the volume of such a mask, else None."""
    if len(mask_shape) != 3 or 1 in mask_shape or 0 in mask_shape:
        return None
    image = as_array(value, "image")
    if channel_axis == "auto":
        if mask_shape in (image.shape[:3], image.shape[-3:]) and min(mask_shape) > _MOST_COLOR_CHANNELS:
            raise InputError(
                f"the image has shape {image.shape} and the mask {mask_shape}; for a grey volume give "
                "channel_axis=None, and otherwise the axis of the image's channels"
            )
        return None
    if channel_axis is not None:
        image = np.moveaxis(image, checked_axis("channel_axis", channel_axis, image), -1)
    return image if image.ndim == 3 + (channel_axis is not None) and image.shape[:3] == mask_shape else None


def checked_axis(name: str, axis: object, array: np.ndarray) -> int:
    """The axis, counted from the front."""
    if not isinstance(axis, int | np.integer) or not -array.ndim <= axis < array.ndim:
        raise UsageError(f"{name} is {axis!r}; it must be an axis of the array, whose shape is {array.shape}")
    return int(axis) % array.ndim


def as_plane(array: np.ndarray, name: str) -> np.ndarray:
    """A (height, width) array, without the axes of length 1 or the three equal colours that it came with."""
    if (plane := only_plane(array)) is None:
        raise InputError(f"the {name} has shape {array.shape}; give one number a pixel, of shape (height, width)")
    return plane


def only_plane(array: np.ndarray) -> np.ndarray | None:
    """As `as_plane`, but None where the array holds more or less than one plane."""
    while array.ndim > 2 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] in (1, 3) and (array == array[..., :1]).all():
        array = array[..., 0]
    return array if array.ndim == 2 and array.size else None


def are_logits(values: np.ndarray) -> bool:
    """Whether they go too far below zero for probabilities, and are not whole, as ids would be."""
    if values.dtype.kind != "f" or not values.size or values.min() >= _LOWEST_PROBABILITY:
        return False
    return bool(np.isfinite(values).all() and (values != np.rint(values)).any())


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return (np.tanh(logits / 2, dtype=np.float32) + 1) / 2


@dataclass(frozen=True)
class Placement:
    """How a model's output lies on an image of `image_shape`."""

    image_shape: tuple[int, ...]
    stretch: bool = False
    letterbox: Letterbox = False

    def __post_init__(self) -> None:
        if self.letterbox not in (False, True, "top-left"):
            raise UsageError(f'letterbox is {self.letterbox!r}; it must be False, True or "top-left"')
        if self.stretch and self.letterbox:
            raise UsageError("a mask is either stretched or padded; give only one of stretch_mask and letterbox")

    @property
    def size(self) -> tuple[int, int]:
        return self.image_shape[0], self.image_shape[1]

    def unpadded(self, plane: np.ndarray) -> np.ndarray:
        """The part of the plane that covers the image."""
        if self.letterbox:
            return plane[letterbox_window(plane.shape, self.size, centred=self.letterbox != "top-left")]
        if not (self.stretch or proportional(plane.shape, self.size)):
            raise self.misfit(plane.shape)
        return plane

    def misfit(self, shape: tuple[int, ...]) -> InputError:
        return InputError(
            f"the mask has shape {shape} and the image {self.image_shape}, which are other proportions; check that "
            "they belong together, then give stretch_mask=True if the model stretched the image, letterbox=True if it "
            'padded both sides, or letterbox="top-left" if it padded the bottom or the right'
        )

    def scores(self, plane: np.ndarray) -> np.ndarray:
        """Probabilities or logits at the image's size."""
        return scale_scores(np.ascontiguousarray(self.unpadded(plane), np.float32), self.size)

    def mask(self, plane: np.ndarray, kind: str, image: np.ndarray | None = None) -> Reading:
        """A mask at the image's size. Its kind is told before scaling blurs the signs."""
        if kind in ("auto", "probabilities") and are_logits(plane):
            return Reading("probabilities", sigmoid(self.scores(plane)))
        reading = interpret_values(self.unpadded(plane), kind)
        reading = Reading(reading.kind, scale_mask(reading.values, reading.kind, self.size))
        return settle_band(reading, image) if kind == "auto" else reading
