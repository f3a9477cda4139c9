"""Planning `track-roi`, running its clips as a batch, and reporting."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from regioncli.datasets.clips import Clip, by_folder, by_frame, keyframes_of, plan_clips, with_truth
from regioncli.datasets.model import Dataset, Images
from regioncli.datasets.pairing import Sources, list_images
from regioncli.datasets.stacks import Stacks, by_plane, refuse_unused_axes
from regioncli.errors import UsageError
from regioncli.files.names import IMAGE_SUFFIXES, find_images, is_stack_name, natural_key, state_beside, stem_key
from regioncli.files.signatures import foreign_content
from regioncli.jobs.console import say, say_scores
from regioncli.jobs.items import Item, Outcome, failed
from regioncli.jobs.plans import Job
from regioncli.jobs.recipes import Request
from regioncli.jobs.runner import Destination, open_batch
from regioncli.jobs.track.history import History, recall, with_history
from regioncli.jobs.track.progress import TrackPlan, open_progress
from regioncli.reports import columns
from regioncli.reports.tables import davis_totals
from regioncli.settings.batch import BatchOptions


def track_files(
    sources: Sources, out: Path, reference: str | None, keyframes: bool, request: Request, options: BatchOptions
) -> int:
    """Track every clip. Returns the number of failures."""
    movie = overlay if (overlay := request.pictures.overlay) and overlay.suffix.lower() == ".mp4" else None
    request = replace(request, pictures=replace(request.pictures, overlay=None)) if movie else request
    job = Job(sources, out, request, video=not sources.paths[0].is_dir())
    source, truth, writer, output = job.source, job.truth, job.plan.writer, job.plan.output
    assert source
    as_stack = output.file and not writer.holds_objects and is_stack_name(out)
    if (output.file and not (writer.one_file or as_stack)) or out.suffix.lower() == ".mp4":
        raise UsageError(f"{out} names a file, but there is a {writer.name} file for each frame; give a folder to -o")
    folder = Path(f"{state_beside(out)}-frames") if output.file == out else out
    plan = TrackPlan(**vars(job.plan), folder=folder, movie=movie, force=options.force)
    frames, histories = _list_frames(sources, source, job.written, plan)
    plan = replace(plan, writer=(writer := Stacks(frames, source.path, request.masks))) if as_stack else plan
    destination = Destination.of(output, writer.shared_paths(source, output), reported=True)
    refuse_unused_axes(request.masks, frames, source)
    source = by_plane(source, frames, request.masks, drawn_only=True)
    truth = truth and by_plane(truth, frames, request.masks.for_truth, drawn_only=False)
    clips = plan_clips(frames, keyframes_of(source, frames), source.path, reference, keyframes)
    truths = by_folder(by_frame(truth, frames)) if truth else {}
    clips = [with_history(clip, histories.get(clip.name, History()), folder / clip.name) for clip in clips]
    clips = [with_truth(clip, truths.get(clip.name, {})) for clip in clips]
    if truth and not any(clip.truth for clip in clips):
        raise UsageError(f"no frame of {frames.root} has its truth in {truth.path}; they pair by path and stem")
    if movie and len(clips) > 1:
        raise UsageError(f"{movie} can show one clip, not {len(clips)}; give --overlay a folder")
    with open_batch("track-roi", list(map(_item, clips)), destination, options, _claims(clips, plan)) as batch:
        if options.dry_run:
            for clip in clips:
                say(_plan_line(clip, plan))
            return 0
        batch.run(partial(track_clip, plan))
        job.assemble(batch, plan, [path for clip in clips for path in clip.inputs()])
        batch.find_orphans()
        wanted = {"sequence": clips[0].name, "time": not frames.names, "label": job.own.holds_objects}
        wanted |= {"j": bool(truth), "f": bool(truth)}
        report = batch.report(
            [*(column for column in columns.TRACK if wanted.get(column, True)), *columns.measured(batch.rows())],
            settings=request.shown(writer),
            totals=davis_totals(batch.rows()) if truth else {},
            inputs=sources.shown(out),
        )
        if truth and (not frames.names or sys.stdout.isatty()):
            say_scores(report)
    return batch.failures


def track_clip(plan: TrackPlan, item: Item) -> Outcome:
    """The task of a clip. It commits each frame to the clip's own store as it goes."""
    with open_progress(item.subject, plan) as progress:
        if not progress.is_finished():
            from regioncli.jobs.track.run import ClipRun

            ClipRun(progress).run()
        return Outcome(list(progress.rows()), parts=progress.parts())


def _list_frames(
    sources: Sources, source: Dataset, skip: Sequence[Path], plan: TrackPlan
) -> tuple[Images, dict[str, History]]:
    """The images under FRAMES, with those that were tracked and are gone; none for a video file."""
    root = sources.images
    assert root
    if root.is_file() and root.suffix.lower() in IMAGE_SUFFIXES and not is_stack_name(root):
        raise UsageError(f"{root} is one image; give the folder of frames, a stack or a video file")
    names = list(list_images(sources, source, skip).names) if root.is_dir() else []
    histories = {
        name: recall(Clip(name, str(root / name), list(files)), plan.folder / name, plan.force, plan.request.masks.axes)
        for name, files in (by_folder(dict.fromkeys(names)) or {"": {}}).items()
    }
    gone = [f"{folder}/{name}".removeprefix("/") for folder, history in histories.items() for name in history.frames]
    if root.is_dir() and not (names or gone):
        suffixes = " ".join(sorted(IMAGE_SUFFIXES))
        raise UsageError(foreign_content(root) or f"{root}: the folder is empty of frames ({suffixes})")
    return Images(root, sorted([*names, *gone], key=natural_key), suffix=sources.image_suffix), histories


def _claims(clips: Sequence[Clip], plan: TrackPlan) -> Iterator[Item]:
    """What the clips read and may write. A video's length is not known yet, but only existing files can be lost."""
    yield Item("the video", outputs=[str(plan.movie)] if plan.movie else [])
    for clip in clips:
        yield Item(clip.name, inputs=clip.inputs(), truth=[each.path for each in clip.truth.values()])
        indices: Iterable[int] = range(len(clip.files))
        if not clip.files:
            folders = filter(Path.is_dir, (plan.folder, *plan.request.pictures.folders.values()))
            indices = {*clip.locate([stem_key(name) for folder in folders for name in find_images(folder)]).values()}
        yield from (Item(sample.key, outputs=plan.outputs(sample)) for sample in map(clip.sample, indices))


def _item(clip: Clip) -> Item:
    verdict = failed(clip.faults[0]) if clip.faults else {"status": "skipped", "message": "it has no mask"}
    return Item(clip.name, clip, [clip.source], verdict=None if clip.keys else verdict)


def _plan_line(clip: Clip, plan: TrackPlan) -> str:
    with open_progress(clip, plan, dry_run=True) as progress:
        state = "skipped" if not clip.keys else "up to date" if progress.is_finished() else "to do"
    frames = f"{clip.source} ({len(clip.files) - len(clip.gone)} frames)" if clip.files else clip.source
    masks = dict.fromkeys(each.path for each in clip.keys.values())
    return f"{state}: {' + '.join([frames, *masks])} -> {plan.output.file or plan.folder / clip.name}"
