"""The pictures of an item: where they go, and making them in a worker. Planning loads no numeric library."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from os import fsencode
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regioncli.jobs.items import Item
from regioncli.settings.pictures import PictureOptions

if TYPE_CHECKING:
    import numpy as np

    from regioncli.reports.pictures import Regions


def preview_address(page: Path, name: str) -> str:
    """Where the review page finds an item's pictures, from its own folder. A row gives it as "preview"."""
    return f"{page.stem}_files/{sha256(fsencode(name)).hexdigest()[:20]}.js"


def with_previews(items: Sequence[Item], options: PictureOptions) -> list[Item]:
    """The items with one more output, the last, if there is to be a review page."""
    if not (page := options.review):
        return list(items)
    return [
        item
        if item.verdict
        else replace(item, outputs=(*item.outputs, str(page.parent / preview_address(page, item.name))))
        for item in items
    ]


def picture_files(
    item: Item,
    options: PictureOptions,
    image: "np.ndarray",
    before: "Regions | None",
    after: "Regions",
    soft: "Callable[[], np.ndarray] | None",
    views: Callable[[], Sequence[Mapping[str, str]]],
) -> dict[str, bytes]:
    """The item's last outputs: one for each of `options.folders`, then its previews. Only what is wanted is made."""
    if not options.count:
        return {}
    from regioncli.files.png import encode_png
    from regioncli.reports.cutout import cutout
    from regioncli.reports.pictures import overlay
    from regioncli.reports.review.previews import encode_previews

    makers: dict[str, Any] = {
        "overlay": lambda: overlay(image, before, after),
        "cutout": lambda: cutout(image, after),
        "soft": soft,
    }
    contents = [encode_png(makers[kind]()) for kind in options.folders]
    contents += [encode_previews(views())] if options.review else []
    return dict(zip(item.outputs[-options.count :], contents, strict=True))


def preview_keys(item: Item, options: PictureOptions, view: int = 0) -> dict[str, Any]:
    """What a row needs for the review page to find its pictures."""
    return {"preview": [preview_address(options.review, item.name), view]} if options.review else {}
