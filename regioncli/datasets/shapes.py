"""The formats whose files list shapes. Each says how to parse, fill and draw an entry; the rest is here, once."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from regioncli.datasets import patches
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.formats import Format
from regioncli.datasets.model import (
    Categories,
    Content,
    Dataset,
    Fragment,
    Images,
    Note,
    Output,
    Page,
    RegionsRef,
    Sample,
    Search,
    Size,
    Tag,
)
from regioncli.datasets.names import match_images, match_stems
from regioncli.datasets.parsing import MALFORMED, cause, parsing
from regioncli.datasets.regions import Object, Regions
from regioncli.errors import InputError
from regioncli.files.images import Picture
from regioncli.files.rasters import check_size, naming
from regioncli.results import Patch
from regioncli.settings.batch import MaskOptions

_NOMINAL_SIZE = (1024, 1024)  # for shapes that are compared with no image and no stated size


@dataclass(frozen=True)
class Document:
    """One file. `root` is all that was parsed; `faults` name what belongs to no image."""

    pages: list[Page]
    categories: Categories
    root: Any
    faults: Sequence[str] = ()


class _AsRead(NamedTuple):
    """The extras of `Regions`. `root` is that of a file of one image."""

    page: Page
    canvas: Canvas
    root: Any


class _Entries(NamedTuple):
    """The extras of an `Object`: its first entry, its canvas, and each entry's pixels by its position."""

    format: str
    first: Any
    canvas: Canvas
    parts: dict[int, Patch]


class ShapeFormat(Format):
    """The methods that take a file's bytes or entries raise one of `MALFORMED` on what they cannot read."""

    fills_inclusively = False  # whether polygons are filled by the rule of Pillow, and not of pycocotools

    lists_classes = True  # else each file has only its own labels

    @abstractmethod
    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        """Sort a file by image."""

    @abstractmethod
    def join(self, root: Any, pages: Sequence[Page]) -> bytes:
        """Encode a parsed file with all its pages replaced."""

    @abstractmethod
    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        """Encode a new file. `like` is the root of a parsed one, of other images, whose other facts it keeps."""

    @abstractmethod
    def describe(self, page: Page, index: int) -> Tag:
        """All about an entry but its geometry."""

    @abstractmethod
    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        """An entry's pixels, by the rule of the format's own library."""

    @abstractmethod
    def blank(self, tag: Tag) -> Any:
        """A new entry, for `draw` or `enclose` to give a geometry."""

    @abstractmethod
    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        """The entries that replace one, with the geometry of `patch`. It had a polygon of so many `vertices`, or 0."""

    def enclose(self, blank: Any, patch: Patch, canvas: Canvas) -> list[Any]:
        """A blank entry as the box that `patch` fills."""
        return self.draw(blank, patch, canvas, 0)

    def identify(self, page: Page, index: int) -> str:
        """What users call an entry. It never raises."""
        return f"shape {index + 1}"

    def tracked(self, entry: Any, track: int, copied: bool) -> Any:
        """An entry of a tracked object: as it was given, or `copied` to another frame."""
        return entry

    def note(self, item: Object) -> Note:
        """What the format cannot hold of an object that has an area."""
        return Note(omitted=item.tag.background)

    def finish(self, page: Page, sample: Sample, image: Picture, output: Output) -> Page:
        """A last look at a page that is about to be written."""
        return page

    def other_name(self, reference: RegionsRef) -> str:
        """What else a reference's image may be called."""
        return ""

    def image_ids(self, root: Any, pages: Sequence[Page]) -> Mapping[str, str]:
        """The name of each image by its id, for files that know images by id alone."""
        return {}

    def only_boxes(self, pages: Iterable[Page]) -> bool:
        """Whether no entry has an outline or a mask."""
        for page in pages:
            for index in range(len(page.entries)):
                try:
                    if self.describe(page, index).kind in ("polygon", "mask"):
                        return False
                except MALFORMED:
                    continue
        return True

    def load(self, path: Path | str, context: Mapping[str, Any]) -> Document:
        with parsing(path):
            return self.parse(Path(path).read_bytes(), context)

    def index(self, path: Path, search: Search) -> Dataset:
        if not self.one_file:
            return super().index(path, search)
        with parsing(path):
            document = self.parse(data := path.read_bytes(), {})
        pages = (replace(page, place=place) for place, page in enumerate(document.pages))
        return Dataset(
            self.name,
            path,
            [RegionsRef(page.name, str(path), page) for page in pages],
            document.categories,
            context={"only_boxes": self.only_boxes(document.pages)},
            extras=document.root,
            digest=hashlib.sha256(data).hexdigest(),
            image_ids=self.image_ids(document.root, document.pages),
            faults=[f"{path}: {fault}" for fault in document.faults],
        )

    def classes(self, dataset: Dataset, options: MaskOptions) -> Categories:
        if self.lists_classes:
            return dataset.categories
        labels: set[str] = set()
        for reference in dataset.references:
            with suppress(InputError):  # it fails later, by itself
                labels.update(self.load(reference.path, {}).categories)
        return alphabetical(labels)

    def match(self, dataset: Dataset, images: Images) -> list[tuple[RegionsRef, str | None]]:
        references = dataset.references
        if not self.one_file:
            pairs = match_stems(references, images)
            if len(pairs) == len(references) and all(name for _, name in pairs):
                return pairs
        found = match_images([reference.name for reference in references], images)
        if None in found:
            others = ["" if name else self.other_name(each) for each, name in zip(references, found, strict=True)]
            if any(others):
                found = [name or other for name, other in zip(found, match_images(others, images), strict=True)]
        return list(zip(references, found, strict=True))

    def is_keyframe(self, reference: RegionsRef) -> bool:
        return bool((reference.page or self.load(reference.path, {}).pages[0]).entries)

    def read(
        self, reference: RegionsRef, image: Picture | None, options: MaskOptions, context: Mapping[str, Any]
    ) -> Regions:
        page, root = reference.page, None
        if page is None:
            document = self.load(reference.path, context)
            page, root = document.pages[0], document.root
            page = replace(page, categories={**page.categories, **context.get("categories", {})})
        size = page.size and (page.size[0], page.size[1])
        if image is None:
            with naming(reference.path):
                check_size(*(size := size or _NOMINAL_SIZE), 1)
        canvas = Canvas.fitting(size, image, options.stretch) if image else Canvas(size, size)  # type: ignore[arg-type]
        return Regions(
            canvas.grid if canvas.orientation == 1 else canvas.grid[::-1],
            objects=self.objects(page, canvas),
            format=self.name,
            description=self.name + canvas.remarks,
            only_boxes=context["only_boxes"] if "only_boxes" in context else self.only_boxes([page]),
            extras=_AsRead(page, canvas, root),
        )

    def objects(self, page: Page, canvas: Canvas) -> list[Object]:
        """Every entry of a page in its order, with the shapes of one label and group as one object."""
        found: dict[Any, Object] = {}
        for index, entry in enumerate(page.entries):
            try:
                tag = self.describe(page, index)
                patch = patches.NOTHING if tag.kind == "other" else canvas.upright(self.fill(page, index, canvas))
            except MALFORMED as error:
                found[index] = Object(Tag(self.identify(page, index)), problem=cause(error))
                continue
            grouped = tag.group is not None and tag.kind != "box" and patch.values.size
            key = (tag.label, str(tag.group)) if grouped else index
            found.setdefault(key, Object(tag, extras=_Entries(self.name, entry, canvas, {}))).extras.parts[index] = (
                patch
            )
        return [replace(item, patch=_as_read(item)) for item in found.values()]

    def as_written(self, item: Object, size: Size, output: Output) -> Object:
        if output.tolerance is not None or not item.tag.vertices:
            return item
        return replace(item, patch=Canvas(size, size).simplified(item.patch, item.tag.vertices, self.fills_inclusively))

    def encode(self, regions: Regions, sample: Sample, image: Picture, output: Output) -> Fragment:
        objects, own = regions.as_objects(), regions.format == self.name and regions.extras
        notes = {at: self.note(item) if item.has_area else Note(omitted=True) for at, item in enumerate(objects)}
        if own:
            notes = {at: note for at, note in notes.items() if not note.omitted}
            page = self._edited(own.page, replace(own.canvas, tolerance=output.tolerance), objects)
        else:
            kept = [item for at, item in enumerate(objects) if not notes[at].omitted]
            # Objects tracked from a page of this format stay in its coordinates.
            canvas = next((item.extras.canvas for item in kept if self._is_own(item)), None)
            canvas = (
                canvas if canvas and sorted(canvas.grid) == sorted(regions.size) else Canvas(regions.size, regions.size)
            )
            page = self.new_page(sample.key, replace(canvas, tolerance=output.tolerance), kept)
        page = self.finish(page, sample, image, output)
        if self.one_file:
            return Fragment(part=json.dumps(vars(page) | {"name": sample.key}), notes=notes)
        data = self.join(own.root, [page]) if own else self.create([page], page.categories)
        return Fragment({self.paths(sample, output)[0]: data}, self.summary(page, sample), notes)

    def reference_of(self, part: str) -> RegionsRef | None:
        return RegionsRef("", self.name, Page(**json.loads(part))) if self.one_file else None

    def summary(self, page: Page, sample: Sample) -> str | None:
        """The part for `assemble` of a format with a file for each image."""
        return None

    def paths(self, sample: Sample, output: Output) -> Sequence[str]:
        """In its own format a file keeps its name, whatever its image is called."""
        if output.in_kind and sample.regions:
            sample = sample._replace(stem=sample.regions.name.rpartition(".")[0])
        return super().paths(sample, output)

    def assemble(
        self, parts: Iterable[str], source: Dataset | None, categories: Categories, output: Output
    ) -> Mapping[str, Content]:
        if not self.one_file:
            return {}
        pages, own = [Page(**json.loads(part)) for part in parts], source if output.in_kind else None
        if own and all(page.place is not None for page in pages):
            given = {each.page.place: each.page for each in own.references if each.page}
            data = self.join(own.extras, list((given | {page.place: page for page in pages}).values()))
        else:
            data = self.create(pages, merged(categories, *(page.categories for page in pages)), own and own.extras)
        return {str(output.file): data}

    def _is_own(self, item: Object) -> bool:
        return isinstance(item.extras, _Entries) and item.extras.format == self.name

    def _edited(self, page: Page, canvas: Canvas, objects: Sequence[Object]) -> Page:
        """The page with the objects that changed drawn again, and all else exactly as it was."""
        canvas = replace(canvas, groups=_unused(item.tag.group for item in objects))
        entries = [[entry] for entry in page.entries]
        for item in (item for item in objects if item.extras):
            parts, given = item.extras.parts, self.describe(page, next(iter(item.extras.parts)))
            if item.tag.kind != given.kind or patches.pixels_apart(_as_read(item), item.patch):
                shares = patches.shared_out(item.patch, list(parts.values()))
                for (index, before), after in zip(parts.items(), shares, strict=True):
                    if not after.values.size:
                        entries[index] = []
                    elif item.tag.kind != given.kind or patches.pixels_apart(before, after):
                        vertices = self.describe(page, index).vertices or item.tag.vertices
                        entries[index] = self.draw(page.entries[index], canvas.stored(after), canvas, vertices)
            for index in parts if item.tag.track != given.track else ():
                entries[index] = [self.tracked(entry, item.tag.track, False) for entry in entries[index]]
        return replace(page, entries=[entry for group in entries for entry in group])

    def new_page(self, name: str, canvas: Canvas, objects: Sequence[Object]) -> Page:
        """Objects from anywhere in the format's own form. One that came from it keeps all that its entry said."""
        canvas = replace(canvas, groups=_unused(item.tag.group for item in objects))
        entries = []
        for item in objects:
            tag, patch = item.tag, canvas.stored(item.patch)
            entry = item.extras.first if self._is_own(item) else self.blank(tag)
            entry = entry if tag.track is None else self.tracked(entry, tag.track, True)
            if tag.kind == "box" and not tag.rotated:
                entries += self.enclose(entry, patch, canvas)
            else:
                entries += self.draw(entry, patch, canvas, tag.vertices or 4 * (tag.kind == "box"))
        categories = {str(item.tag.number): (item.tag.number, item.tag.label) for item in objects}
        return Page(name, canvas.size, entries, categories)


def category(page: Page, key: object) -> dict[str, Any]:
    """The `number` and `label` of a tag, from the file's own key."""
    number, label = page.categories.get(str(key), (len(page.categories), str(key)))
    return {"number": number, "label": label}


def alphabetical(labels: Iterable[str]) -> Categories:
    """Number the labels of files that list no classes."""
    return {label: (number, label) for number, label in enumerate(sorted(set(labels)))}


def merged(*categories: Categories) -> Categories:
    """All the classes, by number."""
    return {str(number): (number, name) for each in categories for number, name in each.values()}


def _as_read(item: Object) -> Patch:
    return patches.union(list(item.extras.parts.values())) if item.extras else patches.NOTHING


def _unused(groups: Iterable[Any]) -> Any:
    taken = set(map(str, groups))
    return (group for group in count(1) if str(group) not in taken)
