"""`regioncli track-roi`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from regioncli.cli import options
from regioncli.cli.annotations import annotation_options
from regioncli.cli.pictures import picture_options
from regioncli.jobs.cores import ALGEBRA_THREADS, limited_threads
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import BatchOptions, MaskOptions
from regioncli.settings.pictures import PictureOptions
from regioncli.settings.track import COLOR_SPACES, DERIVATIVES, METHODS, STARTS


class _Start(options.SharedPath):
    """One of `STARTS`, or else a mask file."""

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"[{'|'.join(STARTS)}|FILE]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value in STARTS else super().convert(value, param, ctx)


_FAST_OPTION = {"fast": (bool, "Trade a little accuracy for speed.")}
_CONTOUR_OPTIONS = {
    "neighbors": (str, "The k of the nearest-neighbour estimates: a number, or sqrt."),
    "area_weight": (float, "The paper's lambda, which favours a larger region; keep it under 6 divided by the area."),
    "color_space": (click.Choice(COLOR_SPACES), "Where colours are compared."),
    "position_weight": (float, "Higher values hold colours closer to where the reference has them."),
    "derivative": (click.Choice(DERIVATIVES), "The form of the shape derivative."),
    "bandwidth": (float, "Width of the window, in levels of 0 to 255."),
    "start": (
        _Start(exists=True, dir_okay=False),
        "Where each frame's contour starts: the last result, the reference, a far circle, or a mask file.",
    ),
}


@click.command("track-roi")
@click.argument("frames", type=options.EXISTING)
@click.argument("mask", type=options.EXISTING)
@options.output_option
@click.option("--reference", metavar="FRAME", help="What MASK lies on: a frame's name or number, or any image file.")
@click.option("--keyframes", is_flag=True, help="In a folder of sequences, use every mask and not only each first.")
@options.truth_option
@options.mask_suffix_option
@options.image_suffix_option
@options.mask_options
@annotation_options
@click.option(
    "--overlay",
    type=options.ANY_PATH,
    metavar="DIR|FILE.mp4",
    help="Folder or video for the frames with their outlines drawn.",
)
@picture_options("cutout", "soft")
@options.method_options(
    METHODS,
    "adaptive needs no setting; knn-kl-g and knn-kl are the paper's, with and without position; parzen its baseline.",
    {**options.ADAPTIVE_OPTIONS, **_FAST_OPTION, **_CONTOUR_OPTIONS},
)
@options.batch_options
def track_roi(
    frames: Path,
    mask: Path,
    out: Path,
    reference: str | None,
    keyframes: bool,
    truth: Path | None,
    mask_suffix: str,
    image_suffix: str,
    mask_options: MaskOptions,
    annotations: AnnotationSettings,
    overlay: Path | None,
    pictures: PictureOptions,
    method: str,
    settings: Any,
    batch: BatchOptions,
) -> int:
    """Follow the regions of a mask through a clip, and write a mask for each frame.

    FRAMES is a folder of frames, a video file, or a folder of sequences. MASK is a mask, an annotation file, or a
    folder of keyframes named like their frames. A lone mask belongs to --reference, else to the frame whose stem it
    bears, else to the first. Running again goes on from where the last run ended.

    \b
    Example:
      regioncli track-roi clip.mp4 mask.png -o masks/ --overlay preview.mp4
    """
    # The cores go to flow and to objects; threads for the tracker's small products would only spin.
    click.get_current_context().with_resource(limited_threads(1, ALGEBRA_THREADS))
    from regioncli.datasets.pairing import Sources
    from regioncli.jobs.recipes import Request
    from regioncli.jobs.track.job import track_files

    request = Request(method, settings, mask_options, annotations, replace(pictures, overlay=overlay))
    return track_files(
        Sources(frames, mask, truth, mask_suffix, image_suffix), out, reference, keyframes, request, batch
    )
