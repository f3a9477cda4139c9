"""An image's or a frame's pictures: where they go, and making them in a worker. Planning loads no numeric library."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from os import fsencode
from os.path import relpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regioncli.reports.tables import Row
from regioncli.settings.pictures import PictureOptions

if TYPE_CHECKING:
    import numpy as np

    from regioncli.reports.pictures import Regions

_NAME_LENGTH = 20


@dataclass(frozen=True)
class Drawing:
    """What pictures are made of. `views` are for the review page; `viewed` has each one's row, by its position."""

    before: "Regions | None"
    after: "Regions"
    soft: "Callable[[], np.ndarray] | None"
    views: Callable[[], Sequence[Any]]
    viewed: Sequence[int] = (0,)


def picture_paths(options: PictureOptions, stem: str) -> dict[str, str]:
    return {kind: f"{folder / stem}.png" for kind, folder in options.folders.items()}


def pictures_recipe(options: PictureOptions, beside: Path) -> str:
    """Which pictures go where, in terms that hold when they are moved together with the output."""
    return str({kind: relpath(path, beside) for kind, path in vars(options).items() if path})


def draw_pictures(options: PictureOptions, stem: str, image: "np.ndarray", drawing: Drawing) -> dict[str, bytes]:
    if not options.folders:
        return {}
    from regioncli.files.png import encode_png
    from regioncli.reports.cutout import cutout
    from regioncli.reports.pictures import overlay

    makers: dict[str, Any] = {
        "overlay": lambda: overlay(image, drawing.before, drawing.after),
        "cutout": lambda: cutout(image, drawing.after),
        "soft": drawing.soft,
    }
    return {path: encode_png(makers[kind]()) for kind, path in picture_paths(options, stem).items()}


def draw_previews(options: PictureOptions, key: str, drawing: Drawing, rows: list[Row]) -> dict[str, bytes]:
    """The review page's file, if one is wanted. Each row with a view learns its address from the page's folder."""
    if not (options.review and drawing.viewed):
        return {}
    from regioncli.reports.review.previews import encode_previews

    address = f"{options.review.stem}_files/{sha256(fsencode(key)).hexdigest()[:_NAME_LENGTH]}.js"
    for view, row in enumerate(drawing.viewed):
        rows[row]["preview"] = [address, view]
    return {str(options.review.parent / address): encode_previews(drawing.views())}


def remove_other_previews(page: Path, rows: Iterable[Row]) -> None:
    """A page's folder gets sent to others, so it holds no picture of what the page does not show."""
    shown = {page.parent / row["preview"][0] for row in rows if row.get("preview")}
    for path in set(page.parent.joinpath(f"{page.stem}_files").glob("[0-9a-f]" * _NAME_LENGTH + ".js")) - shown:
        path.unlink()
