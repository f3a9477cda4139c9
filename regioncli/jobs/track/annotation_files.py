"""A clip's regions as annotations, in and out."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from regioncli.errors import InputError
from regioncli.files.annotations import id_maps, patches
from regioncli.files.annotations.documents import CODECS, encode_new
from regioncli.files.annotations.model import Page, Size, Tag
from regioncli.files.annotations.objects import Object, compromise, new_page, only_boxes, read_objects, redraw
from regioncli.files.codings import Coding
from regioncli.files.images import Picture
from regioncli.geometry import bounds
from regioncli.jobs.track.mask_files import Given, MaskFiles
from regioncli.jobs.track.plan import Clip, Marking
from regioncli.jobs.track.task import TrackTask
from regioncli.reports.tables import Row
from regioncli.results import Patch

_TRACK_ID = "track_id"


@dataclass
class _Track:
    """An object as it was last annotated. `identity` is what the file itself calls it across frames, if anything."""

    item: Object
    page: Page
    identity: Any

    @property
    def entry(self) -> Any:
        return self.page.entries[next(iter(self.item.parts))]


class AnnotationFiles(MaskFiles):
    """Objects are numbered from 1 as they are met. Either side, the keyframes or the output, may be mask files."""

    def __init__(self, clip: Clip, task: TrackTask) -> None:
        super().__init__(clip, task)
        self._tracks: dict[int, _Track] = {}

    def read(self, marking: Marking, picture: Picture) -> Given:
        page, size = marking.page, (picture.pixels.shape[0], picture.pixels.shape[1])
        if page is None:
            return super().read(marking, picture)
        if page.size and tuple(page.size) != size:
            raise InputError(
                f"{marking.path}: it describes an image of {page.size[1]} x {page.size[0]}, "
                f"but {picture.path} is {size[1]} x {size[0]}"
            )
        found = read_objects(page, size)
        problems = [f"{marking.path}: annotation {item.tag.id}: {item.problem}" for item in found if item.problem]
        from_boxes = self._task.annotations.from_boxes or only_boxes([page])
        items = [
            item for item in found if item.has_area and not item.tag.void and (from_boxes or item.tag.kind != "box")
        ]
        if boxes := [item for item in items if item.tag.kind == "box"]:
            outlined = iter(_outlined(picture.pixels, boxes))
            items = [next(outlined) if item.tag.kind == "box" else item for item in items]
        numbers: list[int] = []
        for item in items:
            numbers.append(self._identify(item, page, taken=numbers))
        few = len(self._tracks) < id_maps.VOID
        ids = np.array([0, *numbers], np.uint8 if few else np.uint16)[id_maps.paint(items, size)]
        self.coding = Coding(palette=id_maps.palette() if few else None)
        owners = {part: number for item, number in zip(items, numbers, strict=True) for part in item.parts}
        return Given(ids, ids, page.format + " boxes" * bool(boxes), None if boxes else page, owners, problems)

    def _identify(self, item: Object, page: Page, taken: list[int]) -> int:
        """An object's number: by track id or group, else that of the nearest earlier object with its label."""
        entry = page.entries[next(iter(item.parts))]
        identity = item.tag.attributes.get(_TRACK_ID, entry.get(_TRACK_ID) if page.format == "coco" else item.tag.group)
        distances = {
            number: math.dist(_centre(track.item.patch), _centre(item.patch))
            for number, track in self._tracks.items()
            if number not in taken
            and track.item.tag.label == item.tag.label
            and (None in (identity, track.identity) or str(identity) == str(track.identity))
        }
        number = min(distances, key=distances.__getitem__, default=len(self._tracks) + 1)
        self._tracks[number] = _Track(item, page, identity)
        return number

    def encode(self, index: int, ids: np.ndarray, rows: list[Row], given: Given | None) -> dict[str, bytes]:
        """The page goes into the first row, from where the job gathers formats with one file for all frames."""
        outputs, items = self._task.outputs, {}
        for row in filter(lambda row: row.get("area"), rows):
            number = row["object"]
            window = bounds(region := ids == number)
            items[number] = Object(self._tag(number), Patch(window[0].start, window[1].start, region[window]))
            row |= {"label": items[number].tag.label, "message": compromise(outputs.format, items[number])}
        if outputs.format == "png":
            return super().encode(index, ids, rows, given)
        page = self._page(self._image_name(index), (ids.shape[0], ids.shape[1]), items, given)
        rows[0]["page"] = asdict(page)
        return {path: encode_new(page.format, [page]) for path in outputs.masks(self._clip.stem(index))}

    def written(self, index: int, picture: Picture, rows: list[Row]) -> np.ndarray | Sequence[Patch]:
        if "page" not in rows[0]:
            return super().written(index, picture, rows) if self._task.outputs.format == "png" else []
        page = Page(**rows[0]["page"])
        return [item.patch for item in read_objects(page, picture.pixels.shape[:2]) if item.has_area]

    def _tag(self, number: int) -> Tag:
        if number not in self._tracks:
            return Tag(str(number), str(number), self._known.index(number), group=number)
        return replace(self._tracks[number].item.tag, kind="polygon", group=number)

    def _page(self, name: str, size: Size, items: dict[int, Object], given: Given | None) -> Page:
        """In their own format, objects keep all that their annotation said, and a keyframe is copied as it is."""
        format, tolerance = self._task.outputs.format, self._task.annotations.tolerance
        if given and given.page and given.page.format == format:
            page, owners = replace(given.page, name=name, size=size), given.owners
        elif self._tracks and all(track.page.format == format for track in self._tracks.values()):
            tracks = [self._tracks[number] for number in items]
            categories = {key: value for track in tracks for key, value in track.page.categories.items()}
            blank = Page(format, name, size, [track.entry for track in tracks], categories)
            changes = [
                (replace(item, parts={at: patches.NOTHING}), item.patch) for at, item in enumerate(items.values())
            ]
            page, owners = redraw(blank, size, changes, tolerance), dict(enumerate(items))
            if format == "coco":
                page = replace(page, entries=[{**entry, "id": None} for entry in page.entries])
        else:
            page, owners = new_page(format, name, size, list(items.values()), tolerance), dict(enumerate(items))
        if format != "coco":
            return page
        tracked = [{_TRACK_ID: owners[at], **entry} if at in owners else entry for at, entry in enumerate(page.entries)]
        return replace(page, entries=tracked)

    def _image_name(self, index: int) -> str:
        """A frame as the output names it: within FRAMES, or for a file of its own, from where that lies."""
        clip, outputs = self._clip, self._task.outputs
        if not clip.files:
            return f"{clip.stem(index)}.png"
        if CODECS[outputs.format].ONE_FILE:
            return Path(clip.name, clip.files[index]).as_posix()
        return os.path.relpath(clip.path(index), outputs.folder / clip.name)


def _centre(patch: Patch) -> tuple[float, float]:
    return patch.left + patch.values.shape[1] / 2, patch.top + patch.values.shape[0] / 2


def _outlined(image: np.ndarray, boxes: list[Object]) -> list[Object]:
    """The object in each box, or the box itself if none is found."""
    from regioncli.refining.api import refine_patches

    refined = (
        each.probability for each in refine_patches(image, [box.patch for box in boxes], boxes=[True] * len(boxes))
    )
    regions = (replace(patch, values=patch.values >= 128) for patch in refined)
    return [
        replace(box, patch=region) if region.values.any() else box for box, region in zip(boxes, regions, strict=True)
    ]
