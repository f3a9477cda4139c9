"""`regioncli.resegment_labels`."""

from typing import Any

from numpy.typing import ArrayLike

from regioncli.api.inputs import ChannelAxis, as_array, as_image, as_plane
from regioncli.api.messages import in_python_terms
from regioncli.labels import api as cleaning


@in_python_terms()
def resegment_labels(
    image: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    ignore: int | None = None,
    relabel: bool = False,
    method: str = "adaptive",
    **options: Any,
) -> cleaning.Resegmentation:
    """Merge superpixels, or take the specks out of a class map, keeping the small regions that stand out.

    Parameters
    ----------
    image : (H, W[, C]) array, tensor or PIL image
        Of any numeric type and range. Three channels are read as RGB.
    labels : (H, W) array, tensor or PIL image, optional
        Ids of superpixels, classes or instances. Without it, the start is a Mean Shift segmentation.
    channel_axis : int, None or "auto"
        As in `refine`.
    ignore : int, optional
        An id whose pixels neither vote nor change.
    relabel : bool
        Renumber the other ids from 1.
    method : {"adaptive", "kde"}
        Merging by a trained score, or the rule of Takeshima, Ida and Kaneko (2007).
    **options
        The method's options, named as on the command line. ``regions=200`` merges to that count, and
        ``labels_kind="regions"`` or ``"classes"`` says whether ids may be merged away.

    Returns
    -------
    Resegmentation
        ``mask`` is (H, W), of the dtype and ids given. The other fields are the columns of the command's report.

    Raises
    ------
    regioncli.errors.InputError, regioncli.errors.UsageError
        As in `refine`.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.zeros((40, 40), np.uint8)
    >>> image[:, 20:] = 200
    >>> superpixels = np.arange(64).reshape(8, 8).repeat(5, axis=0).repeat(5, axis=1)
    >>> resegment_labels(image, superpixels, regions=2, relabel=True).mask[0, 18:22].tolist()
    [1, 1, 2, 2]
    """
    ids = None if labels is None else as_plane(as_array(labels, "label map"), "label map")
    image = as_image(image, channel_axis, () if ids is None else ids.shape)
    return cleaning.resegment_labels(image, ids, method=method, ignore=ignore, relabel=relabel, **options)
