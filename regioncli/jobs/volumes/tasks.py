"""What `refine`, `resegment-labels` and `evaluate` do with a sample that is a stack. Its planes stream through."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np

from regioncli.datasets.model import Content, Output, Sample
from regioncli.errors import InputError
from regioncli.files.atomic import replacing
from regioncli.files.mask_stacks import MaskStack, open_masks
from regioncli.files.names import is_stack_name, suffix_of
from regioncli.files.planes import Stack
from regioncli.files.stacks import check_aligned, open_images_under, picture_at
from regioncli.jobs.deciding import memos
from regioncli.jobs.deciding.holding import hold_back
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.recipes import Request
from regioncli.jobs.volumes.scores import VolumeScores
from regioncli.jobs.volumes.tally import Cleaned, VolumeTally, area_of, size_columns
from regioncli.reports.drawing import Drawing, draw_pictures, draw_previews
from regioncli.reports.review.previews import view
from regioncli.reports.tables import Row
from regioncli.results import Patch
from regioncli.settings.batch import MaskOptions


@dataclass(frozen=True)
class _Slices:
    """The planes of one time point."""

    read: Callable[[int], np.ndarray]
    places: range

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.read(self.places[index])


def process_volume(command: str, item: Item, request: Request, output: Output) -> Outcome | None:
    """The outcome of `refine` or `resegment-labels`, or None if the sample's mask is no stack."""
    sample, started, is_refine = item.subject, time.perf_counter(), command == "refine"
    if (masks := open_masks(sample.regions.path, request.masks)) is None:
        return None
    with ExitStack() as held:
        held.enter_context(masks.stack)
        name = _output_name(item, request, output)
        images = held.enter_context(open_images_under(masks.stack, sample.image.path, request.masks.axes))
        truth = _open_truth(sample, masks, request.masks, held) if sample.truth else None
        # The store decides whether the result may take its place, and may be on another machine.
        finished = Path(name).with_name(f".{Path(name).name}.finished")

        def write(planes: Iterable[Cleaned]) -> VolumeTally:
            scores = VolumeScores(truth, masks, segments=not is_refine) if truth else None
            tally = VolumeTally(masks, scores, by_shift)
            with replacing(finished) as draft:
                relabel = getattr(request.options, "relabel", False)
                masks.write(draft, name, starmap(tally.add, enumerate(planes)), relabel)
            return tally

        def holds(row: Row, index: int, after: np.ndarray) -> bool:
            change = Patch(0, 0, masks.mask(index).ids), Patch(0, 0, after)
            return bool(hold_back(item.choices, [row], {0: change}, images.size))

        memo, by_shift = item.memo, bool(item.choices and item.choices.limits.max_shift is not None)
        summary = memos.recalled_volume(memo, by_shift)
        if not (is_held := summary and holds(*summary)):
            tally = write(_each_time(_refined if is_refine else _resegmented, images, masks, request))
            index, _, after = tally.most_changed
            summary = tally.refined() if is_refine else tally.resegmented(), index, after
            memo, is_held = memos.volume_memo(*summary, by_shift), holds(*summary)
        assert summary
        row, index, after = summary
        before = masks.mask(index).ids
        if is_held:
            tally = write(Cleaned(masks.mask(place).ids) for place in range(len(masks)))
            if suffix_of(name).lower() == suffix_of(sample.regions.path).lower().replace(".tiff", ".tif"):
                with replacing(finished) as draft:
                    shutil.copyfile(sample.regions.path, draft)
        image = picture_at(images, index).pixels
    rows = [row | tally.totals(images, masks.stack) | {"seconds": round(time.perf_counter() - started, 4)}]
    drawing = Drawing(
        before,
        before if is_held else after,
        None,
        lambda: [view(image, before, after, regions=not is_refine)],
    )
    files: dict[str, Content] = {
        name: partial(shutil.move, finished),
        **draw_pictures(request.pictures, sample.stem, image, drawing),
    }
    return Outcome(rows, files, draw_previews(request.pictures, sample.key, drawing, rows), memo=memo)


def evaluate_volume(sample: Sample, options: MaskOptions, meaning: str) -> Outcome | None:
    """The scores of a whole stack, or None if the result is no stack."""
    assert sample.regions
    if (masks := open_masks(sample.regions.path, options)) is None:
        return None
    with ExitStack() as held:
        held.enter_context(masks.stack)
        truth = _open_truth(sample, masks, options, held)
        scores, area = VolumeScores(truth, masks, ids=meaning), 0
        for index in range(len(masks)):
            ids = masks.mask(index).ids
            scores.add(index, {"": ids})
            area += area_of(ids, masks)
    row = {"status": "ok", "mask_read_as": masks.description, **size_columns(area, masks.stack, truth.stack)}
    return Outcome([row | scores.row()])


def _output_name(item: Item, request: Request, output: Output) -> str:
    path = item.subject.regions.path
    if unused := sorted(request.pictures.folders.keys() - {"overlay"}):
        raise InputError(f"{path}: it is a stack, and --{unused[0]} is for single pictures; leave it out")
    name = next(filter(is_stack_name, item.outputs), None)
    if name is None or not output.in_kind:
        raise InputError(f"{path}: it is a stack, which only TIFF and NIfTI can hold; write to a .tif or .nii.gz file")
    return name


def _open_truth(sample: Sample, masks: MaskStack, options: MaskOptions, held: ExitStack) -> MaskStack:
    assert sample.truth
    if (truth := open_masks(sample.truth.path, options.for_truth)) is None:
        raise InputError(
            f"{masks.stack.path}: it is a stack of {masks.stack}, but its truth {sample.truth.path} is not"
        )
    check_aligned(masks.stack, held.enter_context(truth.stack))
    return truth


def _each_time(
    clean: Callable[[_Slices, _Slices, MaskStack, Request], Iterator[Cleaned]],
    images: Stack,
    masks: MaskStack,
    request: Request,
) -> Iterator[Cleaned]:
    """Slices are cleaned together, and time points apart, because things move between them."""
    depth = min(stack.length("ZQ") for stack in (images, masks.stack))
    for start in range(0, len(masks), depth):
        places = range(start, start + depth)
        slices = _Slices(lambda index: picture_at(images, index).pixels, places), _Slices(masks.__getitem__, places)
        yield from clean(*slices, masks, request)


def _refined(images: _Slices, rough: _Slices, masks: MaskStack, request: Request) -> Iterator[Cleaned]:
    from regioncli.refining.volumes import refine_volume

    planes = ((images[index], rough[index]) for index in range(len(rough)))
    options = {"method": request.method, "mask_kind": masks.kind, "ignore": masks.void, **asdict(request.settings)}
    for result in refine_volume(planes, **options):
        ids = result.mask if masks.kind == "ids" else result.mask * np.uint8(255)
        yield Cleaned(ids, result.confidence, result.given_confidence)


def _resegmented(images: _Slices, labels: _Slices, masks: MaskStack, request: Request) -> Iterator[Cleaned]:
    from regioncli.labels.volumes import resegment_volume

    for result in resegment_volume(
        images, labels, method=request.method, ignore=masks.void, **asdict(request.settings)
    ):
        yield Cleaned(result.mask, kind=result.kind)
