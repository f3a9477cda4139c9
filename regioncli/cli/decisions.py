"""The options that keep some masks as they were given."""

from pathlib import Path
from typing import Any

import click

from regioncli.cli.options import bundle
from regioncli.settings.decisions import DecisionOptions, Limits


def _gather(arguments: dict[str, Any]) -> dict[str, Any]:
    limits = Limits(arguments.pop("min_confidence"), arguments.pop("max_shift"))
    return {"decisions": DecisionOptions(arguments.pop("decisions"), limits)}


decision_options = bundle(
    [
        click.option(
            "--decisions",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="Table that says keep, revert or fix of items: from the review page, or a report with that column.",
        ),
        click.option(
            "--min-confidence", type=float, metavar="X", help="Leave an item as given if its confidence is lower."
        ),
        click.option(
            "--max-shift",
            type=float,
            metavar="PIXELS",
            help="Leave an item as given if its outline would move further.",
        ),
    ],
    _gather,
)
