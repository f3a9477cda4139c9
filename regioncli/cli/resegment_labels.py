"""`regioncli resegment-labels`."""

from pathlib import Path
from typing import Any

import click

from regioncli.cli import options
from regioncli.cli.annotations import output_format_options
from regioncli.cli.pictures import picture_options
from regioncli.cli.refine import KDE_OPTIONS
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import BatchOptions, MaskOptions
from regioncli.settings.decisions import DecisionOptions
from regioncli.settings.labels import LABELS_KINDS, METHODS, NumberingOptions
from regioncli.settings.pictures import PictureOptions

_CLEANING_OPTIONS = {
    "labels_kind": (
        click.Choice(LABELS_KINDS),
        "Regions are merged; classes are cleaned, and no id of theirs vanishes.",
    ),
    "regions": (int, "Merge down to this many regions."),
}


@click.command("resegment-labels")
@click.argument("images", type=options.EXISTING)
@click.argument("labels", type=options.EXISTING, required=False)
@options.output_option
@options.truth_option
@options.mask_suffix_option
@options.image_suffix_option
@options.id_options
@click.option("--relabel", is_flag=True, help="Number the results' ids from 1.")
@options.method_options(
    METHODS, "adaptive leaves connected regions; kde is the paper's rule.", {**_CLEANING_OPTIONS, **KDE_OPTIONS}
)
@output_format_options
@picture_options("overlay")
@options.batch_options
def resegment_labels(
    images: Path,
    labels: Path | None,
    out: Path,
    truth: Path | None,
    mask_suffix: str,
    image_suffix: str,
    mask_options: MaskOptions,
    relabel: bool,
    method: str,
    settings: Any,
    annotations: AnnotationSettings,
    pictures: PictureOptions,
    batch: BatchOptions,
) -> int:
    """Clean label maps: specks join their neighbours, and small regions of a distinct colour survive.

    IMAGES and LABELS are files, or folders whose files pair by relative path and stem. LABELS hold ids, of an
    over-segmentation or of classes; without them the start is a Mean Shift segmentation.

    \b
    Example:
      regioncli resegment-labels images/ labels/ -o cleaned/
    """
    from regioncli.datasets.pairing import Sources
    from regioncli.datasets.registry import is_annotation_name
    from regioncli.jobs.images import RESEGMENT, run_samples
    from regioncli.jobs.recipes import Request

    request = Request(method, settings, mask_options, annotations, pictures, NumberingOptions(relabel))
    is_whole_set = labels is None and is_annotation_name(images)
    sources = Sources(
        None if is_whole_set else images, images if is_whole_set else labels, truth, mask_suffix, image_suffix
    )
    return run_samples(RESEGMENT, sources, out, request, batch, DecisionOptions())
