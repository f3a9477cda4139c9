"""Planning `track-roi`, running its clips as a batch, and reporting."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regioncli.errors import UsageError
from regioncli.files.annotations.finding import holds_annotations
from regioncli.files.names import IMAGE_SUFFIXES, find_images, stem_key
from regioncli.jobs.batch import Destination, open_batch
from regioncli.jobs.evaluate import davis_totals
from regioncli.jobs.items import Item
from regioncli.jobs.overwrites import refuse_overwrites
from regioncli.jobs.pairs import refuse_shared_folders
from regioncli.jobs.refine import check_extras
from regioncli.jobs.track.plan import Clip, Sources, list_frames, list_masks, plan_clips
from regioncli.jobs.track.task import Outputs, TrackTask
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import BatchOptions, MaskOptions
from regioncli.settings.pictures import PictureOptions

if TYPE_CHECKING:
    from regioncli.jobs.track.documents import Documents

_COLUMNS = (
    "frame", "sequence", "time", "object", "label", "status", "area", "centroid_x", "centroid_y", "box_x", "box_y",
    "box_width", "box_height", "divergence", "confidence", "j", "f", "mask_read_as", "message",
)  # fmt: skip
_FILE_SUFFIXES = IMAGE_SUFFIXES | {".json", ".xml", ".mp4"}


def track_files(
    sources: Sources,
    out: Path,
    method: str,
    settings: Any,
    masks: MaskOptions,
    annotations: AnnotationSettings,
    pictures: PictureOptions,
    options: BatchOptions,
) -> int:
    """Track every clip. Returns the number of failures."""
    check_extras(method, settings)
    if options.dask:  # its workers read and write the files themselves, from a working folder of their own
        sources, out, pictures = _absolute(sources), out.absolute(), _absolute(pictures)
    documents = _open_documents(sources.masks, out, annotations.format)
    outputs = _plan_outputs(out, documents, pictures)
    written = [out, *outputs.pictures.folders.values()]
    refuse_shared_folders([path for path in (sources.frames, sources.masks, sources.truth) if path], written)
    names = list_frames(sources, written)
    pages = documents.markings(sources.frames, names) if documents else None
    clips = plan_clips(sources, names, pages or list_masks(sources, written), written)
    if outputs.movie and len(clips) > 1:
        raise UsageError(f"{outputs.movie} can show one clip, not {len(clips)}; give --overlay a folder")
    destination = documents.target.destination if documents else Destination.folder(out)
    wholes = [documents and documents.whole, outputs.movie, *{destination.report, *options.reports}]
    refuse_overwrites([*_claims(clips, outputs), *(Item(str(path), outputs=(str(path),)) for path in wholes if path)])
    task = TrackTask(settings, masks, annotations, outputs, options.force)
    with open_batch([_as_item(clip) for clip in clips], destination, options) as batch:
        if options.dry_run:
            print(*(_plan_line(clip, task, out) for clip in clips), sep="\n")
            return 0
        batch.run(task, resume=False)
        if documents:
            documents.write_whole(batch, options.force)
        wanted = {"sequence": clips[0].name, "time": not names, "label": pages, "j": sources.truth, "f": sources.truth}
        batch.report(
            "track-roi",
            [column for column in _COLUMNS if wanted.get(column, True)],
            {"method": method, **asdict(settings), "masks": asdict(masks)},
            davis_totals(batch.rows()) if sources.truth else {},
        )
    return batch.failures


def _absolute(options: Any) -> Any:
    return replace(options, **{name: path.absolute() for name, path in vars(options).items() if isinstance(path, Path)})


def _open_documents(masks: Path, out: Path, format: str | None) -> "Documents | None":
    """None if masks go in and come out. Without a format, the name of `out` may tell one."""
    if not holds_annotations(masks):
        format = format or {".json": "coco", ".xml": "cvat"}.get(out.suffix.lower(), "png")
        if format == "png":
            return None
    from regioncli.jobs.track.documents import Documents

    return Documents(masks, out, format)


def _plan_outputs(out: Path, documents: "Documents | None", pictures: PictureOptions) -> Outputs:
    format, folder = documents.target.format if documents else "png", out
    if documents and documents.whole == out:
        folder = Path(f"{documents.target.destination.state}-frames")
    elif not out.is_dir() and (out.exists() or out.suffix.lower() in _FILE_SUFFIXES):
        raise UsageError(f"{out} names a file, but there is a {format} file for each frame; give a folder to -o")
    if pictures.overlay and pictures.overlay.suffix.lower() == ".mp4":
        return Outputs(folder, format, replace(pictures, overlay=None), pictures.overlay)
    return Outputs(folder, format, pictures, None)


def _claims(clips: Sequence[Clip], outputs: Outputs) -> Iterator[Item]:
    """What the clips read and may write. A video's length is not known yet, but only existing files can be lost."""
    for clip in clips:
        yield Item(clip.name, tuple(clip.inputs()))
        indices: Iterable[int] = range(len(clip.files))
        if not clip.files:
            folders = filter(Path.is_dir, (outputs.folder, *outputs.pictures.folders.values()))
            indices = {*clip.locate(stem_key(name) for folder in folders for name in find_images(folder)).values()}
        for index in indices:
            stem = clip.stem(index)
            yield Item(clip.path(index), outputs=(*outputs.masks(stem), *outputs.picture_item(stem).outputs))


def _as_item(clip: Clip) -> Item:
    verdict = (
        {"status": "failed", "message": clip.faults[0]}
        if clip.faults
        else {"status": "skipped", "message": "it has no mask"}
    )
    return Item(clip.name, (clip.source,), detail=clip, verdict=None if clip.keys else verdict)


def _plan_line(clip: Clip, task: TrackTask, out: Path) -> str:
    with task.open_progress(clip, dry_run=True) as progress:
        plan = "skipped" if not clip.keys else "up to date" if progress.is_finished(task.outputs.movie) else "to do"
    frames = f"{clip.source} ({len(clip.files)} frames)" if clip.files else clip.source
    masks = dict.fromkeys(marking.path for marking in clip.keys.values())
    return f"{plan}: {' + '.join([frames, *masks])} -> {out / clip.name if out == task.outputs.folder else out}"
