"""The objects of a page as pixels, and pixels as the objects of a page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from regioncli.files.annotations import patches
from regioncli.files.annotations.documents import CODECS
from regioncli.files.annotations.model import MALFORMED, Page, Pen, Size, Tag, cause
from regioncli.results import Patch
from regioncli.settings.annotations import HALF_PIXEL


@dataclass(frozen=True)
class Object:
    """`patch` is boolean, and empty for a shape with no area or with a `problem`. `parts` are its page's entries."""

    tag: Tag
    patch: Patch = patches.NOTHING
    parts: Mapping[int, Patch] = field(default_factory=dict)
    problem: str = ""

    @property
    def has_area(self) -> bool:
        return self.patch.values.size > 0


def read_objects(page: Page, size: Size) -> list[Object]:
    """Every annotation of a page in its order, with the shapes of one label and group as one object."""
    codec = CODECS[page.format]
    found: dict[Any, Object] = {}
    for index in range(len(page.entries)):
        try:
            tag = codec.describe(page, index)
            patch = patches.NOTHING if tag.kind == "other" else codec.fill(page, index, size)
        except MALFORMED as error:
            found[index] = Object(Tag(codec.identify(page, index)), problem=cause(error))
            continue
        grouped = tag.group is not None and tag.kind != "box" and patch.values.size
        key = (tag.label, str(tag.group)) if grouped else index
        first = found.get(key, Object(tag))
        found[key] = replace(first, parts={**first.parts, index: patch})
    return [replace(item, patch=patches.union(list(item.parts.values()))) for item in found.values()]


def only_boxes(pages: Iterable[Page]) -> bool:
    """Whether no annotation has an outline or a mask."""
    for page in pages:
        for index in range(len(page.entries)):
            try:
                if CODECS[page.format].describe(page, index).kind in ("polygon", "mask"):
                    return False
            except MALFORMED:
                continue
    return True


def redraw(page: Page, size: Size, changes: Sequence[tuple[Object, Patch]], tolerance: float = HALF_PIXEL) -> Page:
    """The page with each of these objects given new, non-empty pixels, and all else as it was."""
    codec = CODECS[page.format]
    pen = _pen(size, tolerance, codec.groups(page))
    entries = [[entry] for entry in page.entries]
    for item, patch in changes:
        shares = patches.shared_out(patch, list(item.parts.values()))
        for (index, before), after in zip(item.parts.items(), shares, strict=True):
            if after.values.size:
                drawn = codec.redraw(page, index, after, pen)
                if patches.pixels_apart(before, after) or not _is_as_simple(page, index, drawn):
                    entries[index] = drawn
                entries[index] = [codec.renew(entry, size) for entry in entries[index]]
    return replace(page, entries=[entry for group in entries for entry in group])


def _is_as_simple(page: Page, index: int, drawn: list[Any]) -> bool:
    """Whether an entry is a polygon that drawing again would not shorten."""
    describe, fresh = CODECS[page.format].describe, replace(page, entries=drawn)
    return 0 < describe(page, index).vertices <= sum(describe(fresh, at).vertices for at in range(len(drawn)))


def new_page(format: str, name: str, size: Size, objects: Sequence[Object], tolerance: float = HALF_PIXEL) -> Page:
    """Objects from anywhere, in a format's own form. Those without an area are left out."""
    codec = CODECS[format]
    objects = [item for item in objects if item.has_area]
    categories = {str(item.tag.number): (item.tag.number, item.tag.label) for item in objects}
    pen = _pen(size, tolerance, [item.tag.group for item in objects])
    entries = []
    for item in objects:
        blank = codec.blank(item.tag)
        if item.tag.kind == "box":
            entries.append(codec.enclose(blank, item.patch, size))
        else:
            drawn = codec.redraw(Page(format, name, size, [blank]), 0, item.patch, pen)
            entries += [codec.renew(entry, size) for entry in drawn]
    return Page(format, name, size, entries, categories)


def _pen(size: Size, tolerance: float, groups: Iterable[Any]) -> Pen:
    taken = set(map(str, groups))
    return Pen(size, tolerance, (group for group in count(1) if str(group) not in taken))


def compromise(format: str, item: Object) -> str:
    """What a format cannot hold of an object, for the report; empty if it holds all."""
    if format == "yolo" and (pieces := patches.count_pieces(item.patch)) > 1:
        return f"YOLO holds one polygon for an object, so its {pieces} pieces are joined by lines of no width"
    if format in ("yolo", "png") and item.tag.crowd:
        return f"{format.upper()} cannot mark a crowd"
    return ""
