"""What `refine`, `resegment-labels` and `evaluate` do with a sample that is a stack. Its planes stream through."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regioncli.datasets.model import Content, Output, Sample
from regioncli.errors import InputError
from regioncli.files.atomic import replacing
from regioncli.files.mask_stacks import MaskStack, open_masks
from regioncli.files.names import is_stack_name
from regioncli.files.planes import Stack
from regioncli.files.stacks import check_aligned, open_images_under, picture_at
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.pictures import Drawing, draw_pictures, draw_previews
from regioncli.jobs.recipes import Request
from regioncli.jobs.volume_scoring import VolumeScores
from regioncli.mask_kinds import distinct
from regioncli.reports.measures import physical_size
from regioncli.reports.review.previews import view
from regioncli.reports.tables import Row
from regioncli.settings.batch import MaskOptions


class Cleaned(NamedTuple):
    """A plane's new ids, and report columns that are averaged over the planes."""

    ids: np.ndarray
    row: Row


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
    sample, started = item.subject, time.perf_counter()
    if (masks := open_masks(sample.regions.path, request.masks)) is None:
        return None
    with ExitStack() as held:
        held.enter_context(masks.stack)
        name = _output_name(item, request, output)
        images = held.enter_context(open_images_under(masks.stack, sample.image.path, request.masks.axes))
        truth = _open_truth(sample, masks, request.masks, held) if sample.truth else None
        tally = _Tally(masks, VolumeScores(truth, masks, segments=command != "refine") if truth else None)
        planes = _each_time(_refined if command == "refine" else _resegmented, images, masks, request)
        # The store decides whether the result may take its place, and may be on another machine.
        finished = Path(name).with_name(f".{Path(name).name}.finished")
        with replacing(finished) as draft:
            masks.write(draft, name, starmap(tally.add, enumerate(planes)), getattr(request.options, "relabel", False))
        index, before, after = tally.most_changed
        image = picture_at(images, index).pixels
    rows = [
        tally.row(command)
        | _size(tally.area, images, masks.stack)
        | {"seconds": round(time.perf_counter() - started, 4)}
    ]
    drawing = Drawing(before, after, None, lambda: [view(image, before, after, regions=command != "refine")])
    files: dict[str, Content] = {
        name: partial(shutil.move, finished),
        **draw_pictures(request.pictures, sample.stem, image, drawing),
    }
    return Outcome(rows, files, draw_previews(request.pictures, sample.key, drawing, rows))


def evaluate_volume(sample: Sample, options: MaskOptions) -> Outcome | None:
    """The scores of a whole stack, or None if the result is no stack."""
    assert sample.regions
    if (masks := open_masks(sample.regions.path, options)) is None:
        return None
    with ExitStack() as held:
        held.enter_context(masks.stack)
        truth = _open_truth(sample, masks, options, held)
        scores, area = VolumeScores(truth, masks), 0
        for index in range(len(masks)):
            ids = masks.mask(index).ids
            scores.add(index, {"": ids})
            area += _area(ids, masks)
    row = {"status": "ok", "mask_read_as": masks.description, **_size(area, masks.stack, truth.stack)}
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
        yield Cleaned(ids, {"confidence": result.confidence, "confidence_before": result.given_confidence})


def _resegmented(images: _Slices, labels: _Slices, masks: MaskStack, request: Request) -> Iterator[Cleaned]:
    from regioncli.labels.volumes import resegment_volume

    for result in resegment_volume(
        images, labels, method=request.method, ignore=masks.void, **asdict(request.settings)
    ):
        yield Cleaned(result.mask, {"labels_kind": result.kind})


@dataclass
class _Tally:
    """What a report says of a volume. `most_changed` is the plane that pictures show, with its ids before and after."""

    masks: MaskStack
    scores: VolumeScores | None
    area: int = 0
    changed: int = 0
    most_changed: tuple[int, np.ndarray, np.ndarray] = field(init=False)
    _record: int = -1
    _labels: set[int] = field(default_factory=set)
    _sums: Counter[str] = field(default_factory=Counter)
    _kind: str | None = None

    def add(self, index: int, plane: Cleaned) -> np.ndarray:
        before, area = self.masks.mask(index).ids, _area(plane.ids, self.masks)
        changed = int(np.count_nonzero(before != plane.ids))
        if changed > self._record:
            self._record, self.most_changed = changed, (index, before, plane.ids)
        self.area, self.changed = self.area + area, self.changed + changed
        self._labels.update(distinct(plane.ids).tolist())
        self._kind = plane.row.get("labels_kind") or self._kind
        self._sums.update({name: area * value for name, value in plane.row.items() if name.startswith("confidence")})
        if self.scores:
            self.scores.add(index, {"_before": before, "_after": plane.ids})
        return plane.ids

    def row(self, command: str) -> Row:
        """Confidences are the planes', weighted by area."""
        masks = self.masks
        row = {"status": "ok", "pixels_changed": self.changed, **(self.scores.row() if self.scores else {})}
        if command == "refine":
            means = {name: round(total / self.area, 4) if self.area else 1.0 for name, total in self._sums.items()}
            return row | means | {"status": "ok" if masks.drawn else "empty", "mask_read_as": masks.description}
        before, after = (len({*ids} - {masks.void}) for ids in (masks.levels.tolist(), self._labels))
        return row | {
            "labels_read_as": masks.description,
            "labels_kind": self._kind,
            "labels_before": before,
            "labels_after": after,
        }


def _area(ids: np.ndarray, masks: MaskStack) -> int:
    return int(np.count_nonzero((ids != 0) & (ids != masks.void)))


def _size(area: int, *stacks: Stack) -> Row:
    """By the first stack that is calibrated: a volume if it has slices, else the sum of the planes' areas."""
    stack = next((each for each in stacks if each.calibration.pixel), stacks[0])
    return {"area": area, **physical_size(area, stack.calibration, is_volume=stack.length("Z") > 1)}
