"""The plain values that describe a data set. Planning uses them, so nothing here imports the numeric stack."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

Size = tuple[int, int]  # height, width
Kind = Literal["polygon", "mask", "box", "other"]
Categories = Mapping[str, Sequence[Any]]  # the file's own key -> (class number from 0, name)


class Link(NamedTuple):
    """The content of a file that is another file, linked if possible and else copied."""

    target: str


Content = bytes | Link | Callable[[Path], object]  # a function writes the file to the path that it is given


@dataclass(frozen=True)
class Page:
    """One image's share of an annotation file, as a value that JSON can hold. `entries` are in the format's own form.

    `size` is what the file states. `place` is the image's position in the file that it came from.
    """

    name: str
    size: Size | None
    entries: list[Any]
    categories: Categories = field(default_factory=dict)
    place: int | None = None
    extras: Any = None


class ImageRef(NamedTuple):
    """An image file, or with an `index` a page of a stack or a frame of a video."""

    path: str
    index: int | None = None  # type: ignore[assignment]


class RegionsRef(NamedTuple):
    """Where one image's regions lie: a file of their own, or a `page` of a file that covers many images.

    `name` is what they are paired by: the file's relative name, or the image's name as the file gives it.
    """

    name: str
    path: str
    page: Page | None = None

    @property
    def own_files(self) -> tuple[str, ...]:
        """Its file, unless the page alone tells whether it has changed."""
        return () if self.page else (self.path,)


class Sample(NamedTuple):
    """One image with its regions and its ground truth. `key` names it in reports and in the resume record.

    `stem` is the relative path of its outputs, less the suffix. `image` is None if the regions' file embeds it.
    `position` is its place among the images or frames.
    """

    key: str
    stem: str
    image: ImageRef | None = None
    regions: RegionsRef | None = None
    truth: RegionsRef | None = None
    position: int = 0


@dataclass(frozen=True)
class Images:
    """Images by their relative `names` below `root`. `suffix` ends their stems, and not those of their masks.

    `ids` are what a ground truth calls them.
    """

    root: Path
    names: Sequence[str]
    single: bool = False
    suffix: str = ""
    ids: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Search:
    """How a folder is listed: what may end the stems of mask files, and which folders to pass over.

    `own_images` asks a data set to bring its images, as none were given.
    """

    suffixes: Sequence[str] = ("",)
    skip: Sequence[Path] = ()
    own_images: bool = False


@dataclass(frozen=True)
class Dataset:
    """A file or folder of regions, listed but not yet drawn.

    `context` is small, and goes to each call of the format's `read`. `extras` stays with the planner, for `assemble`;
    `digest` changes whenever it does. `images` is set by a data set that brings its own. `faults` are reported as
    failures.
    """

    format: str
    path: Path
    references: Sequence[RegionsRef]
    categories: Categories = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    extras: Any = None
    digest: str = ""
    images: Images | None = None
    image_ids: Mapping[str, str] = field(default_factory=dict)
    faults: Sequence[str] = ()


@dataclass(frozen=True)
class Output:
    """Where results go: `path` as given, and `file` if they all go into one. `in_kind` if the input has this format.

    `tolerance` is how far a polygon may stray, in pixels; None suits it to each object.
    """

    path: Path
    file: Path | None = None
    in_kind: bool = False
    tolerance: float | None = None


class Note(NamedTuple):
    """What became of an object on writing: what was lost of it, whether it was left out, and its value in a mask."""

    message: str = ""
    omitted: bool = False
    value: int | None = None


@dataclass(frozen=True)
class Fragment:
    """One image's encoded regions: its own `files`, and the `part` that `assemble` needs for the shared ones.

    `notes` go by the position of the object in `Regions.as_objects()`.
    """

    files: Mapping[str, Content] = field(default_factory=dict)
    part: str | None = None
    notes: Mapping[int, Note] = field(default_factory=dict)


@dataclass(frozen=True)
class Tag:
    """All about an object but its geometry. Shapes of one `group` and label are one object.

    `kind` is "other" for shapes with no area. A higher `layer` covers a lower one. `vertices` is 0 unless the shape is
    a plain polygon. `track` is what the object is called across frames. A `void` shape marks pixels that do not count,
    and a `background` shape pixels that belong to no object. An `interpolated` shape was drawn by nobody.
    """

    id: str
    label: str = ""
    number: int = 0
    kind: Kind = "polygon"
    group: Any = None
    track: Any = None
    layer: int = 0
    vertices: int = 0
    rotated: bool = False
    interpolated: bool = False
    crowd: bool = False
    void: bool = False
    background: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)


def class_names(categories: Categories) -> dict[int, str]:
    return dict(sorted((number, name) for number, name in categories.values()))
