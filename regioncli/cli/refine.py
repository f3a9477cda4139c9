"""`regioncli refine`."""

from pathlib import Path
from typing import Any

import click

from regioncli.cli import options
from regioncli.settings.batch import BatchOptions, MaskOptions
from regioncli.settings.refine import KERNELS, METHODS, SWEEPS

KDE_OPTIONS = {
    "spatial_bandwidth": (float, "Radius of the neighbourhood that votes, in pixels."),
    "color_bandwidth": (float, "How far colours may differ and still vote, in levels of 0 to 255."),
    "iterations": (int, "Most passes to make."),
    "spatial_kernel": (click.Choice(KERNELS), "Weight of a vote by distance."),
    "color_kernel": (click.Choice(KERNELS), "Weight of a vote by colour."),
    "sweep": (click.Choice(SWEEPS), "Update a pass at once, or in the paper's slower raster order."),
}
_RIVAL_OPTIONS = {
    "components": (int, "Gaussians in each class's mixture."),
}


@click.command()
@click.argument("images", type=options.EXISTING)
@click.argument("masks", type=options.EXISTING)
@options.output_option
@options.truth_option
@options.mask_suffix_option
@options.mask_options
@options.method_options(
    METHODS,
    "adaptive needs no setting; kde is the paper's rule; gmm and snakes are its rivals.",
    {**options.ADAPTIVE_OPTIONS, **KDE_OPTIONS, **_RIVAL_OPTIONS},
)
@options.batch_options
def refine(
    images: Path,
    masks: Path,
    out: Path,
    truth: Path | None,
    mask_suffix: str,
    mask_options: MaskOptions,
    method: str,
    settings: Any,
    batch: BatchOptions,
) -> int:
    """Move the outlines of rough masks onto the edges in their images.

    IMAGES and MASKS are files, or folders whose files pair by relative path and stem. Each result is coded like its
    mask. Running again redoes only what changed.

    \b
    Example:
      regioncli refine images/ masks/ -o refined/
    """
    from regioncli.jobs.pairs import Sources
    from regioncli.jobs.refine import RefineTask, refine_files

    return refine_files(
        Sources(images, masks, truth, mask_suffix), out, RefineTask(method, settings, mask_options), batch
    )
