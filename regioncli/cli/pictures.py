"""The options that ask for pictures."""

from typing import Any

import click

from regioncli.cli.options import Decorator, SharedPath, bundle
from regioncli.errors import UsageError
from regioncli.files.names import IMAGE_SUFFIXES, suffix_of
from regioncli.settings.pictures import PictureOptions

_HELP = {
    "overlay": "Folder for images with the old outlines in pink and the new in yellow.",
    "cutout": "Folder for transparent PNGs of the objects, with soft edges.",
    "soft": "Folder for the probabilities, as grey PNGs.",
}


def picture_options(*kinds: str) -> Decorator:
    """--overlay, --cutout and --soft, or those named. Gives `pictures`. Declare it above `batch_options`."""
    kinds = kinds or tuple(_HELP)

    def gather(arguments: dict[str, Any]) -> dict[str, Any]:
        for path in filter(None, map(arguments.get, kinds)):
            if suffix_of(path.name) in IMAGE_SUFFIXES and not path.is_dir():
                raise UsageError(f"{path} names a file, but pictures go into a folder, each under its image's stem")
        review, *others = [path for path in arguments["reports"] if path.suffix.lower() == ".html"] or [None]
        for other in (path for path in others if path.parent.resolve() != review.parent.resolve()):
            raise click.UsageError(f"{other} would not find the pictures of {review}; ask for one review page")
        return {"pictures": PictureOptions(**{kind: arguments.pop(kind) for kind in kinds}, review=review)}

    folder = SharedPath(file_okay=False)
    return bundle([click.option(f"--{kind}", type=folder, metavar="DIR", help=_HELP[kind]) for kind in kinds], gather)
