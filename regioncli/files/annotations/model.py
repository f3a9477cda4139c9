"""What the four formats have in common."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from regioncli.results import Patch

Size = tuple[int, int]  # height, width
Kind = Literal["polygon", "mask", "box", "other"]
Categories = Mapping[str, Sequence[Any]]  # the file's own key -> (class number from 0, name)
# What Python raises on a value of the wrong type or form, found where a format expects another.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Page:
    """One image's annotations, as a value that JSON can hold. `entries` are in the format's own form."""

    format: str
    name: str
    size: Size | None
    entries: list[Any]
    categories: Categories = field(default_factory=dict)


@dataclass(frozen=True)
class Document:
    """One file. `root` is all that was parsed; `strays` names the annotations that belong to no image."""

    format: str
    pages: list[Page]
    categories: Categories
    root: Any
    strays: Sequence[str] = ()


@dataclass(frozen=True)
class Tag:
    """All about a shape but its geometry. Shapes of one `group` and label are one object.

    `kind` is "other" for shapes with no area. A higher `layer` covers a lower one. `vertices` is 0 unless the shape
    is a plain polygon.
    """

    id: str
    label: str = ""
    number: int = 0
    kind: Kind = "polygon"
    group: Any = None
    layer: int = 0
    vertices: int = 0
    crowd: bool = False
    void: bool = False
    attributes: Mapping[str, Any] = field(default_factory=dict)


class Pen(NamedTuple):
    """What drawing on one page needs. `groups` yields group ids that the page does not use."""

    size: Size
    tolerance: float
    groups: Iterator[int]


class Format(Protocol):
    """The module of a format. Its functions raise one of `MALFORMED` on what they cannot read."""

    SUFFIX: str
    ONE_FILE: bool  # whether one file covers many images

    def split(self, root: Any, /) -> Document:
        """Sort a parsed file by image."""

    def join(self, root: Any, pages: Sequence[Page], /) -> bytes:
        """Encode a parsed file with its pages replaced."""

    def create(self, pages: Sequence[Page], categories: Categories, /) -> bytes:
        """Encode a new file."""

    def identify(self, page: Page, index: int, /) -> str:
        """What users call an entry. It never raises."""

    def describe(self, page: Page, index: int, /) -> Tag: ...

    def fill(self, page: Page, index: int, size: Size, /) -> Patch:
        """An entry's pixels, by the rule of the format's own library."""

    def blank(self, tag: Tag, /) -> Any:
        """A new entry, for `redraw` to give a geometry."""

    def enclose(self, blank: Any, patch: Patch, size: Size, /) -> Any:
        """A blank entry as the box of `patch`."""

    def groups(self, page: Page, /) -> list[Any]:
        """The group ids in use."""

    def redraw(self, page: Page, index: int, patch: Patch, pen: Pen, /) -> list[Any]:
        """The entries that replace one, with the geometry of `patch`."""

    def renew(self, entry: Any, size: Size, /) -> Any:
        """An entry with whatever follows from its geometry brought up to date."""


def cause(error: Exception) -> str:
    """A `MALFORMED` error in a user's words."""
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def category(page: Page, key: object) -> dict[str, Any]:
    """The `number` and `label` of a tag, from the file's own key."""
    number, label = page.categories.get(str(key), (0, str(key)))
    return {"number": number, "label": label}


def declared_size(height: Any, width: Any) -> Size | None:
    """An image's size as a file states it; tools that do not know it write nothing, 0 or -1."""
    size = int(float(height or 0)), int(float(width or 0))
    return size if min(size) > 0 else None


def class_names(categories: Categories) -> dict[int, str]:
    return dict(sorted((number, name) for number, name in categories.values()))
