"""`regioncli.learn`."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from regioncli.api.inputs import ChannelAxis, Placement, as_array, as_image, as_plane
from regioncli.api.messages import in_python_terms
from regioncli.errors import UsageError
from regioncli.learning import check_available
from regioncli.learning.examples import Example, regions_of
from regioncli.networks import Weights
from regioncli.results import Patch
from regioncli.settings import require
from regioncli.weights_file import encode_weights

if TYPE_CHECKING:
    from regioncli.learning.finetuning import Lesson


@in_python_terms()
def learn(
    images: Sequence[ArrayLike],
    masks: Sequence[ArrayLike],
    *,
    rough: Sequence[ArrayLike] | None = None,
    channel_axis: ChannelAxis = "auto",
    mask_kind: str = "auto",
    effort: float = 1.0,
    seed: int = 0,
    progress: Callable[[float], object] | None = None,
) -> "Lesson":
    """Fine-tune the refiner on corrected examples, so that it draws outlines as they do. It needs the extra `learn`.

    Parameters
    ----------
    images : sequence of (H, W[, C]) arrays, tensors or PIL images
        From five to a few hundred. A quarter are held back, to score the result.
    masks : sequence of (H, W) arrays
        The ground truth of each image: booleans, or ids of classes or instances.
    rough : sequence of (h, w) arrays, optional
        The real rough mask of each image, in any form that `refine` takes as one plane. They teach more than the
        generated ones that are used otherwise.
    channel_axis, mask_kind
        As in `refine`.
    effort : float
        Times as many training steps. At 1 it takes under three minutes on two cores.
    seed : int
        Chooses the held-back examples and the generated masks.
    progress : callable, optional
        Is called with each further share of the work that is done; the shares add up to 1.

    Returns
    -------
    Lesson
        ``weights`` go to `refine` as ``weights=``, or to `save_weights`. ``given``, ``default`` and ``learnt`` each
        have the mean ``iou`` on the held-back examples and the share ``made_worse``. If ``helped`` is false, the
        weights are the default ones.

    Examples
    --------
    >>> lesson = learn(images, corrected)  # doctest: +SKIP
    >>> refine(image, mask, weights=lesson.weights)  # doctest: +SKIP
    """
    check_available()
    require(0 < effort < np.inf, "effort", effort, "above 0")
    if len(masks) != len(images) or (rough is not None and len(rough) != len(images)):
        raise UsageError(f"there are {len(images)} images; give as many masks, and as many rough ones or none")
    from regioncli.learning.finetuning import finetune

    def example(index: int) -> Example:
        image = as_image(images[index], channel_axis, np.shape(masks[index]))

        def regions(mask: ArrayLike) -> list[Patch]:
            reading = Placement(image.shape).mask(as_plane(as_array(mask, "mask"), "mask"), mask_kind, image)
            return regions_of(reading.values, reading.soft)

        return Example(image, regions(masks[index]), () if rough is None else regions(rough[index]))

    return finetune(map(example, range(len(images))), len(images), seed, effort, progress or (lambda _: None))


def save_weights(weights: Weights, path: str | PathLike[str]) -> None:
    """Write the weights of `learn` to a file, for ``refine(..., weights=path)`` and ``regioncli refine --weights``."""
    Path(path).write_bytes(encode_weights(weights))
