"""`regioncli evaluate`."""

from pathlib import Path

import click

from regioncli.cli import options
from regioncli.settings.batch import BatchOptions, MaskOptions


@click.command()
@click.argument("results", type=options.EXISTING)
@click.argument("truth", type=options.EXISTING)
@click.option(
    "--protocol",
    type=click.Choice(["auto", "images", "davis"]),
    default="auto",
    help="davis scores each object of each sequence, without its first and last frame; auto takes it for folders of "
    "sequences with frames named like 00000.png.",
)
@click.option(
    "--ids",
    type=click.Choice(["auto", "classes", "instances"]),
    default="auto",
    help="What the ids of label maps mean. Classes are compared by id, and instances are matched by their overlap.",
)
@options.mask_suffix_option
@options.mask_options
@options.batch_options
def evaluate(
    results: Path,
    truth: Path,
    protocol: str,
    ids: str,
    mask_suffix: str,
    mask_options: MaskOptions,
    batch: BatchOptions,
) -> int:
    """Score any masks against the truth, and print the scores.

    RESULTS and TRUTH are files, or folders whose files pair by relative path and stem. --report gives a row for each.

    \b
    Example:
      regioncli evaluate refined/ truth/ --report scores.csv
    """
    from regioncli.jobs.evaluate import evaluate_files

    return evaluate_files(results, truth, protocol, ids, mask_suffix, mask_options, batch)
