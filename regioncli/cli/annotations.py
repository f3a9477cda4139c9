"""The options of annotation files."""

from typing import Any

import click

from regioncli.cli.options import bundle
from regioncli.settings.annotations import FORMATS, HALF_PIXEL, AnnotationSettings


def _gather(arguments: dict[str, Any]) -> dict[str, Any]:
    return {"annotations": AnnotationSettings(*(arguments.pop(name) for name in ("format", "tolerance", "from_boxes")))}


annotation_options = bundle(
    [
        click.option("--format", type=click.Choice(FORMATS), show_default="the input's", help="Format of the output."),
        click.option(
            "--tolerance",
            type=float,
            default=HALF_PIXEL,
            help="How far a polygon may stray from the outline, in pixels; tighter for small objects.",
        ),
        click.option(
            "--from-boxes", is_flag=True, help="Also turn boxes into outlines in files that hold other shapes."
        ),
    ],
    _gather,
)
