"""The options of annotation files."""

from typing import Any

import click

from regioncli.cli.options import bundle
from regioncli.datasets.registry import FORMATS
from regioncli.settings.annotations import AnnotationSettings


class _FormatName(click.Choice):
    """The registry's names as they are when the command runs."""

    def __init__(self) -> None:
        super().__init__(())
        self.choices = FORMATS.keys()  # type: ignore[assignment]


def _gather(arguments: dict[str, Any]) -> dict[str, Any]:
    names = [name for name in ("format", "tolerance", "from_boxes") if name in arguments]
    return {"annotations": AnnotationSettings(**{name: arguments.pop(name) for name in names})}


_WRITING = [
    click.option(
        "--format", type=_FormatName(), show_default="by its name, else the input's", help="Format of the output."
    ),
    click.option(
        "--tolerance",
        type=float,
        show_default="suits each object",
        help="How far a polygon may stray from the outline, in pixels.",
    ),
]
_BOXES = click.option(
    "--from-boxes", is_flag=True, help="Also turn boxes into outlines in files that hold other shapes."
)

output_format_options = bundle(_WRITING, _gather)
annotation_options = bundle([*_WRITING, _BOXES], _gather)
