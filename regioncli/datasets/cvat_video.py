"""CVAT for video 1.1: tracks, each with one shape in every frame where its object shows."""

import copy
import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from regioncli.datasets import patches, splicing
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.cvat import KINDS, Cvat, as_polygon, declared_labels, heading
from regioncli.datasets.elements import as_element, as_entry, encoded
from regioncli.datasets.model import Categories, Dataset, Images, Note, Output, Page, RegionsRef, Sample, Search, Tag
from regioncli.datasets.parsing import declared_size, parse_xml, parsing
from regioncli.datasets.regions import Object
from regioncli.datasets.shapes import Document, category
from regioncli.errors import InputError
from regioncli.files.images import Picture
from regioncli.files.names import stem_key
from regioncli.results import Patch

_EXPORTED_FRAME = re.compile(r"frame_(\d{6,})")
_IMAGE_OR_TRACK = re.compile(rb"<(image|track)\s")


class CvatVideo(Cvat):
    """An entry is a shape with its `track`'s attributes, and a page's `extras` are its frame's number."""

    name = "cvat-video"
    lists_empty = False

    def recognise(self, path: Path) -> bool:
        """A long list of labels may come before the first track."""
        found = _IMAGE_OR_TRACK.search(path.read_bytes().replace(b"\0", b"")) if path.is_file() else None
        return bool(found and found[1] == b"track")

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        root = parse_xml(data)
        if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
            raise ValueError("it holds the tracks of several videos; export one task at a time")
        categories, frames = declared_labels(root), defaultdict[int, list[Any]](list)
        for number, track in enumerate(root.iterfind("track")):
            categories.setdefault(label := track.get("label", ""), (len(categories), label))
            for shape in _shown(track):
                entry = as_entry(shape) | {"track": {"id": str(number), **track.attrib}, "place": number}
                frames[int(shape.attrib["frame"])].append(entry)
        size = declared_size(*(root.findtext(f"meta//original_size/{side}") for side in ("height", "width")))
        pages = []
        for frame, entries in sorted(frames.items()):
            used = {label: categories[label] for label in (entry["track"].get("label", "") for entry in entries)}
            pages.append(Page(f"frame_{frame:06d}.png", size, entries, used, extras=frame))
        return Document(pages, categories, root)

    def index(self, path: Path, search: Search) -> Dataset:
        dataset = super().index(path, search)
        tracks = enumerate(dataset.extras.iterfind("track"))
        with parsing(path):
            gaps = {track.get("id", str(number)): gaps for number, track in tracks if (gaps := _gaps(track))}
        return replace(dataset, context={**dataset.context, "gaps": gaps})

    def ended_tracks(self, sample: Sample, context: Mapping[str, Any]) -> set[str]:
        frame = _frame_of(sample.key, sample.position)
        return {track for track, gaps in context["gaps"].items() if any(start <= frame < stop for start, stop in gaps)}

    def match(self, dataset: Dataset, images: Images) -> list[tuple[RegionsRef, str | None]]:
        names = {_frame_of(name, position): name for position, name in enumerate(images.names)}
        return [(each, names.get(each.page.extras) if each.page else None) for each in dataset.references]

    def is_keyframe(self, reference: RegionsRef) -> bool:
        entries = reference.page.entries if reference.page else []
        return any(entry["tag"] in KINDS and entry["attrib"].get("keyframe") != "0" for entry in entries)

    def finish(self, page: Page, sample: Sample, image: Picture, output: Output) -> Page:
        if "/" in sample.key:
            raise InputError(f"{image.path}: CVAT for video holds one clip; give its folder alone, or --format cvat")
        return replace(super().finish(page, sample, image, output), extras=_frame_of(sample.key, sample.position))

    def join(self, root: Element, pages: Sequence[Page]) -> bytes:
        root = copy.deepcopy(root)
        entries = {(entry["place"], entry["attrib"]["frame"]): entry for page in pages for entry in page.entries}
        for number, track in enumerate(root.iterfind("track")):
            shown = set(_shown(track))
            for at, shape in enumerate(track):
                if shape in shown:
                    entry = entries.get((number, shape.attrib["frame"]))
                    track[at] = as_element(entry) if entry else _outside(shape, shape.attrib["frame"])
            _give_one_type(track)
        return encoded(root)

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        root, last = heading(categories, like), max((page.extras for page in pages), default=0)
        if like is None:
            task, (height, width) = root.findall("meta/task")[0], pages[0].size if pages else (0, 0)  # type: ignore[misc]
            for name, value in (
                ("size", last + 1),
                ("mode", "interpolation"),
                ("start_frame", 0),
                ("stop_frame", last),
            ):
                SubElement(task, name).text = str(value)
            sides = SubElement(task, "original_size")
            SubElement(sides, "width").text, SubElement(sides, "height").text = str(width), str(height)
        else:  # points and lines are not tracked, and stay as they are
            root.extend([track for track in like.iterfind("track") if not any(shape.tag in KINDS for shape in track)])
        shapes = [(page.extras, entry) for page in pages for entry in page.entries if entry["tag"] in KINDS]
        taken = {entry["track"].get("id") for _, entry in shapes} | {each.get("id") for each in root.iterfind("track")}
        unused, tracks = (str(number) for number in count() if str(number) not in taken), dict[str, Element]()
        for frame, entry in shapes:
            key = entry["track"].get("id") or next(unused)
            if key not in tracks:
                tracks[key] = SubElement(root, "track", {"id": key, **entry["track"]})
            tracks[key].append(
                as_element({**entry, "attrib": {**entry["attrib"], "frame": str(frame), "keyframe": "1"}})
            )
        for track in tracks.values():
            _give_one_type(track)
            shown = {int(shape.attrib["frame"]): shape for shape in track}
            ends = {at + 1: _outside(shape, str(at + 1)) for at, shape in shown.items() if at < last}
            track[:] = [shape for _, shape in sorted((ends | shown).items())]
        ElementTree.indent(root)
        return encoded(root)

    def identify(self, page: Page, index: int) -> str:
        return f"track {page.entries[index]['track'].get('id')}"

    def describe(self, page: Page, index: int) -> Tag:
        entry = page.entries[index]
        track = entry["track"].get("id")
        return replace(
            super().describe(page, index),
            group=None,
            track=int(track) if str(track).isdecimal() else track,
            interpolated=entry["attrib"].get("keyframe") == "0",
            **category(page, entry["track"].get("label", "")),
        )

    def note(self, item: Object) -> Note:
        if (pieces := patches.count_pieces(item.patch)) > 1 and item.tag.kind != "mask":
            return Note(f"a track has one polygon in a frame, so its {pieces} pieces are joined by lines of no width")
        return super().note(item)

    def blank(self, tag: Tag) -> Any:
        attrib = {"outside": "0", "occluded": "0", "z_order": str(tag.layer)}
        return {**super().blank(tag), "attrib": attrib, "track": {"label": tag.label, "source": "auto"}}

    def tracked(self, entry: Any, track: int, copied: bool) -> Any:
        return {**entry, "track": {"id": str(track), **entry["track"]}}

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        """CVAT keeps only the shapes that are keyframes."""
        entry = {**entry, "attrib": {**entry["attrib"], "keyframe": "1"}}
        if entry["tag"] == "mask":
            return super().draw(entry, patch, canvas, vertices)
        return [as_polygon(entry, splicing.joined(canvas.trace(patch, vertices)))]


def _frame_of(name: str, position: int) -> int:
    """CVAT numbers a folder's images by their order, and names the frames that it exports by their numbers."""
    found = _EXPORTED_FRAME.fullmatch(stem_key(name.rpartition("/")[2]))
    return int(found[1]) if found else position


def _shown(track: Element) -> list[Element]:
    return [shape for shape in track if "frame" in shape.attrib and shape.get("outside") != "1"]


def _gaps(track: Element) -> list[tuple[int, float]]:
    """From each `outside` mark up to the next shape. CVAT exports a lone shape as a track that ends at once."""
    shown = sorted(int(shape.attrib["frame"]) for shape in _shown(track))
    marks = [int(shape.attrib["frame"]) for shape in track if shape.get("outside") == "1"]
    if len(shown) == 1 and marks == [shown[0] + 1]:
        return []
    return [(mark, [*shown, math.inf][bisect_left(shown, mark)]) for mark in marks]


def _outside(shape: Element, frame: str) -> Element:
    """The mark that ends a track, or interrupts it."""
    mark = copy.deepcopy(shape)
    mark.attrib |= {"frame": frame, "outside": "1", "keyframe": "1"}
    return mark


def _give_one_type(track: Element) -> None:
    """Once a track of boxes or ellipses has polygons, the shapes that were not redrawn must be polygons too."""
    if any(shape.tag == "polygon" for shape in track):
        for at, shape in enumerate(track):
            if shape.tag in ("box", "ellipse"):
                track[at] = as_element(as_polygon(as_entry(shape)))


FORMAT = CvatVideo()
