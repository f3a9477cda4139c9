"""`regioncli learn`."""

from pathlib import Path

import click

from regioncli.cli import options
from regioncli.settings.batch import MaskOptions


@click.command()
@click.argument("images", type=options.EXISTING)
@click.argument("truth", type=options.EXISTING)
@click.option(
    "-o",
    "--output",
    "out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="File for the weights.",
)
@click.option("--rough", type=options.EXISTING, help="Your real rough masks of these images; else they are generated.")
@options.mask_suffix_option
@options.image_suffix_option
@options.mask_options
@click.option(
    "--effort", type=click.FloatRange(0, 1000, min_open=True), default=1.0, help="Times as many training steps."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the examples that are held back.")
@click.option("--force", is_flag=True, help="Replace a file that exists.")
def learn(
    images: Path,
    truth: Path,
    out: Path,
    rough: Path | None,
    mask_suffix: str,
    image_suffix: str,
    mask_options: MaskOptions,
    effort: float,
    seed: int,
    force: bool,
) -> int:
    """Teach the refiner your own outlines, from five or more corrected examples.

    TRUTH holds the corrected regions of IMAGES, in any format that refine reads. A quarter of the examples are held
    back, to say what to expect. It takes under three minutes on two cores, and needs the extra `learn`.

    \b
    Example:
      regioncli learn images/ corrected/ -o mine.weights
      regioncli refine images/ masks/ -o refined/ --weights mine.weights
    """
    from regioncli.datasets.pairing import Sources
    from regioncli.jobs.learn import learn_from_files

    sources = Sources(images, truth, rough, mask_suffix, image_suffix)
    return learn_from_files(sources, out, mask_options, effort, seed, force)
