"""A clip's regions in and out: keyframes as ids, and a tracked frame as report rows and encoded files."""

import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regioncli.datasets.clips import Clip
from regioncli.datasets.identities import Identities, Keyed
from regioncli.datasets.model import RegionsRef
from regioncli.datasets.regions import Regions, paint
from regioncli.datasets.truth import true_mask
from regioncli.errors import InputError
from regioncli.files.images import Picture
from regioncli.jobs import scoring
from regioncli.jobs.items import Outcome, failed
from regioncli.jobs.store import Record
from regioncli.jobs.track.progress import TrackPlan
from regioncli.reports.drawing import Drawing, draw_pictures, draw_previews
from regioncli.reports.measures import mean_intensities, physical_size, placement
from regioncli.reports.tables import Row
from regioncli.results import ObjectState, TrackedFrame
from regioncli.settings.batch import MaskOptions


class Products:
    """Only `keyframe` changes it, so several frames may be made at once."""

    def __init__(self, clip: Clip, plan: TrackPlan) -> None:
        self._clip, self._plan, self._identities = clip, plan, Identities()

    def keyframe(self, reference: RegionsRef, picture: Picture, follow: Callable[[], np.ndarray | None]) -> Keyed:
        """Boxes become the objects in them, if there is nothing else or on request. `follow` tracks to this frame."""
        regions = self._plan.reader.read(reference, picture)
        wanted = self._plan.request.annotations.from_boxes or regions.only_boxes
        objects = list(regions.objects)
        if boxes := [at for at, item in enumerate(objects) if item.tag.kind == "box" and item.is_region(wanted)]:
            from regioncli.jobs.refine import outlined
            from regioncli.refining.api import refine_patches

            found = refine_patches(picture.pixels, [objects[at].patch for at in boxes], boxes=[True] * len(boxes))
            for at, refined in zip(boxes, found, strict=True):
                objects[at] = outlined(objects[at], refined)
            regions = replace(regions, objects=objects, description=f"{regions.description} boxes")
        return self._identities.learn(regions, reference.path, wanted, follow)

    def make(self, index: int, picture: Picture, result: TrackedFrame, given: Keyed | None = None) -> Outcome:
        """A row for each object, and the frame's files."""
        plan, sample, image = self._plan, self._clip.sample(index), picture.pixels
        result = self._identities.without(plan.reader.format.ended_tracks(sample, plan.reader.context), result)
        rows = {state.id: _describe(state, result.mask, given) for state in result.objects}
        for number, means in mean_intensities(image, result.mask, picture.calibration).items():
            rows[number] |= physical_size(rows[number]["area"], picture.calibration) | means
        faults, truth = [], None
        if plan.truth_reader and index in self._clip.truth and not given:
            try:
                regions = plan.truth_reader.read(reference := self._clip.truth[index], picture)
                truth = self._identities.truth(regions, true_mask(regions), reference.path, result.mask, [*rows])
                for number, row in rows.items():
                    row |= scoring.score_track(truth == number, result.mask == number)
            except InputError as error:
                faults.append(failed(str(error)))
        regions, numbers = self._regions(result.mask, given)
        fragment = plan.writer.encode(regions, sample, picture, plan.output)
        for number, row in rows.items():
            row["label"] = self._identities.object(number).tag.label
        for at, number in numbers.items():
            rows[number]["message"] = fragment.notes[at].message if at in fragment.notes else ""

        def views() -> list[object]:
            from regioncli.reports.review.previews import scene, view

            found = [view(image, None, result.mask == each, None if truth is None else truth == each) for each in rows]
            return [*found, *([scene(image, None, result.mask)] if len(found) > 1 else [])]

        drawing = Drawing(None, result.mask, lambda: result.probability, views, range(len(rows)))
        listed = [*(list(rows.values()) or [{"status": "given"}]), *faults]
        files = {**fragment.files, **draw_pictures(plan.request.pictures, sample.stem, image, drawing)}
        previews = draw_previews(plan.request.pictures, sample.stem, drawing, listed)
        return Outcome(listed, files, previews, [fragment.part] if fragment.part else [])

    def _regions(self, ids: np.ndarray, given: Keyed | None) -> tuple[Regions, dict[int, int]]:
        """In their own format, objects keep all that their annotation said, and a keyframe is copied as it is."""
        if not self._plan.writer.holds_objects:
            return self._identities.as_map(given.ids if given else ids), {}
        return (
            (given.regions, given.numbers) if given and self._plan.output.in_kind else self._identities.as_objects(ids)
        )

    def written(self, index: int, picture: Picture, record: Record) -> np.ndarray | None:
        """A finished frame's ids, corrections included."""
        writer, sample = self._plan.writer, self._clip.sample(index)
        path = next(filter(os.path.exists, writer.paths(sample, self._plan.output)), None)
        reference = RegionsRef(sample.key, path) if path else record.parts and writer.reference_of(record.parts[0])
        if not reference:
            return None
        regions = writer.read(reference, picture, MaskOptions(), {})
        if regions.mask is not None:
            return self._identities.in_own_ids(regions.mask, reference.path)
        pairs = list(zip(regions.painted(), (row["object"] for row in record.rows if row.get("area")), strict=False))
        return paint([regions.objects[at] for at, _ in pairs], np.array([each for _, each in pairs], int), regions.size)


def _describe(state: ObjectState, mask: np.ndarray, given: Keyed | None) -> Row:
    row: Row = {"object": state.id, "status": "given" if given else "lost" if state.lost else "ok", "area": 0}
    if not state.lost:
        row |= placement(mask == state.id) | {"divergence": round(state.divergence or 0.0, 4)}
    read_as = {"mask_read_as": given.regions.description} if given else {}
    return row | {"confidence": round(state.confidence, 4)} | read_as
