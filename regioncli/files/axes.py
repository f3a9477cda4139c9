"""What the axes of a stored array mean.

T is time, Z depth, C bands, and Y and X a plane's rows and columns. Q stands for pages that the file does not explain.
"""

from regioncli.errors import InputError

PLANE_AXES = "TZQ"
"""The axes along which planes are counted, slowest first."""
_SYNONYMS = {"S": "C", "E": "C"}  # tifffile's samples and wavelengths
_MOST_BANDS_OF_ANY_IMAGE = 16


def name_axes(stated: str, shape: tuple[int, ...], given: str | None = None) -> str:
    """One of T, Z, Q, C, Y and X for each axis, from tifffile's letters and the user's, if `given`.

    The user's letters serve a whole run. So they may name bands that a mask lacks, may leave out the colours of RGB,
    and say nothing about a file that is a single picture.
    """
    axes = "".join(letter if letter in "TZCYX" else _SYNONYMS.get(letter, "Q") for letter in stated)
    if given and axes != "YX":
        colors = "C" if stated.endswith("S") and given.endswith("X") else ""
        for letters in (given + colors, given.replace("C", "") + colors):
            if len(letters) == len(shape):
                return letters
        if axes == "YXC":
            return axes
        raise InputError(f"it has the shape {shape}, which --axes {given} does not fit; give one letter for each axis")
    if axes.endswith("QYX") and _ends_in_bands(*shape[-3:]):
        axes = axes[:-3] + "YXC"  # tifffile saves (height, width, bands) as one page for each row
    if "Q" in axes and sum(letter in PLANE_AXES for letter in axes) > 1:
        example = "TZCYX"[-len(shape) :] if len(shape) > 4 else "ZCYX"
        raise InputError(f"it has the shape {shape} and does not say what its axes are; name them, as --axes {example}")
    return axes


def _ends_in_bands(first: int, second: int, last: int) -> bool:
    side = min(first, second)
    return last < side and (last <= _MOST_BANDS_OF_ANY_IMAGE or 4 * last <= side)
