"""`regioncli.track_roi`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regioncli.api.inputs import ChannelAxis, are_logits, as_array, as_image, as_plane, sigmoid
from regioncli.api.messages import in_python_terms
from regioncli.results import TrackedFrame
from regioncli.tracking import api as tracking


@in_python_terms()
def track_roi(
    frames: Iterable[ArrayLike],
    mask: ArrayLike | Mapping[int, ArrayLike],
    *,
    reference: int | ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    mask_kind: str = "auto",
    slices: bool = False,
    method: str = "adaptive",
    **options: Any,
) -> Iterator[TrackedFrame]:
    """Follow the objects of a mask through frames.

    Parameters
    ----------
    frames : iterable of (H, W[, C]) arrays, tensors or PIL images
        Of one size and any numeric type. They are read a few ahead of the results, so there may be no end to them.
    mask : (H, W) array, or a mapping from frame indices to such
        Booleans, ids with 0 for the background, probabilities or logits. A mapping gives keyframes, each kept exactly.
    reference : int or (H, W[, C]) array, optional
        The frame that the mask belongs to, by default the first, or an image from elsewhere. Earlier frames are
        tracked backward; unless `frames` is a sequence, they wait in a temporary file.
    channel_axis : int, None or "auto"
        The axis of channels in each frame, as in `refine`.
    mask_kind : {"auto", "ids", "probabilities", "trimap"}
        What the mask holds.
    slices : bool
        The frames are the slices of a volume, in which an object is of one piece and does not come back.
    method : {"adaptive", "knn-kl-g", "knn-kl", "parzen"}
        The trained tracker, or an active contour of Boltz, Debreuve and Barlaud (see docs/papers.md).
    **options
        The method's options, named as on the command line, such as ``fast=True``.

    Returns
    -------
    iterator of TrackedFrame
        One for each frame, in order, the reference's too. ``mask`` has the dtype and ids given, and ``objects`` says
        for each id whether it is ``lost``, and with what ``confidence`` it was found.

    Raises
    ------
    regioncli.errors.InputError, regioncli.errors.UsageError
        As in `refine`. A frame of another size raises after the results before it.

    Examples
    --------
    >>> square = np.pad(np.ones((24, 24), bool), 20)
    >>> frames = [np.roll(square, step, axis=1) * np.uint8(200) for step in range(3)]
    >>> [result.objects[0].lost for result in track_roi(frames, square)]
    [False, False, False]
    """
    masks = {index: _plane(each) for index, each in mask.items()} if isinstance(mask, Mapping) else _plane(mask)
    start: Any = reference if isinstance(reference, int | np.integer | None) else as_image(reference, channel_axis)
    images: Iterable[np.ndarray] = (as_image(frame, channel_axis) for frame in frames)
    if isinstance(frames, Sequence) or hasattr(frames, "shape"):
        images = _Images(frames, channel_axis)
    options |= {"method": method, "reference": start, "mask_kind": mask_kind, "slices": slices}
    return _reworded(tracking.track_roi(images, masks, **options))


@dataclass(frozen=True)
class _Images(Sequence[np.ndarray]):
    """Frames converted as they are asked for, so that a sequence stays one."""

    frames: Any
    channel_axis: ChannelAxis

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: Any) -> Any:
        return as_image(self.frames[index], self.channel_axis)


def _plane(mask: ArrayLike) -> np.ndarray:
    plane = as_plane(as_array(mask, "mask"), "mask")
    return sigmoid(plane) if are_logits(plane) else plane


def _reworded(results: Iterator[TrackedFrame]) -> Iterator[TrackedFrame]:
    with in_python_terms():
        yield from results
