"""`regioncli refine`."""

from pathlib import Path
from typing import Any

import click

from regioncli.cli import options
from regioncli.cli.annotations import annotation_options
from regioncli.cli.decisions import decision_options
from regioncli.cli.pictures import picture_options
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import BatchOptions, MaskOptions
from regioncli.settings.decisions import DecisionOptions
from regioncli.settings.pictures import PictureOptions
from regioncli.settings.refine import KERNELS, METHODS, SWEEPS

KDE_OPTIONS = {
    "spatial_bandwidth": (float, "Radius of the neighbourhood that votes, in pixels."),
    "color_bandwidth": (float, "How far colours may differ and still vote, in levels of 0 to 255."),
    "iterations": (int, "Most passes to make."),
    "spatial_kernel": (click.Choice(KERNELS), "Weight of a vote by distance."),
    "color_kernel": (click.Choice(KERNELS), "Weight of a vote by colour."),
    "sweep": (click.Choice(SWEEPS), "Update a pass at once, or in the paper's slower raster order."),
}
_LEARNT_OPTIONS = {
    "weights": (click.Path(exists=True, dir_okay=False, resolve_path=True), "File that `regioncli learn` wrote."),
}
_RIVAL_OPTIONS = {
    "components": (int, "Gaussians in each class's mixture."),
}


@click.command()
@click.argument("images", type=options.EXISTING)
@click.argument("masks", type=options.EXISTING, required=False)
@options.output_option
@options.truth_option
@options.mask_suffix_option
@options.image_suffix_option
@options.mask_options
@options.method_options(
    METHODS,
    "adaptive needs no setting; kde is the paper's rule; gmm and snakes are its rivals.",
    {**options.ADAPTIVE_OPTIONS, **_LEARNT_OPTIONS, **KDE_OPTIONS, **_RIVAL_OPTIONS},
)
@annotation_options
@decision_options
@picture_options()
@options.batch_options
def refine(
    images: Path,
    masks: Path | None,
    out: Path,
    truth: Path | None,
    mask_suffix: str,
    image_suffix: str,
    mask_options: MaskOptions,
    method: str,
    settings: Any,
    annotations: AnnotationSettings,
    decisions: DecisionOptions,
    pictures: PictureOptions,
    batch: BatchOptions,
) -> int:
    """Move the outlines of rough masks onto the edges in their images.

    IMAGES and MASKS are files, or folders whose files pair by relative path and stem. MASKS may also be annotations in
    any of the formats that --format lists. An Ultralytics data set, by its YAML file or its folder, needs no
    MASKS. Each result is coded like its input. Running again redoes only what changed.

    \b
    Examples:
      regioncli refine images/ masks/ -o refined/
      regioncli refine images/ instances.json -o refined.json --report review.html
      regioncli refine images/ instances.json -o refined.json --decisions decisions.csv
      regioncli refine dataset/data.yaml -o refined/
    """
    from regioncli.datasets.pairing import Sources
    from regioncli.jobs.images import REFINE, run_samples
    from regioncli.jobs.recipes import Request

    sources = Sources(images if masks else None, masks or images, truth, mask_suffix, image_suffix)
    request = Request(method, settings, mask_options, annotations, pictures)
    return run_samples(REFINE, sources, out, request, batch, decisions)
