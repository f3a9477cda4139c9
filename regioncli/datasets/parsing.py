"""Reading text formats, with limits, and their errors in a user's words."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from regioncli.datasets.model import Size
from regioncli.errors import InputError

DEEPEST = 64
# What Python raises on a value of the wrong type or form, found where a format expects another.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

_HEAD_BYTES = 1 << 16
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_TOO_DEEP = f"it is nested more than {DEEPEST} deep"


def head(path: Path) -> bytes:
    """The start of a file, to recognise it by, without the zeros of UTF-16. Empty if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES).replace(b"\0", b"")
    except OSError:
        return b""


def parse_json(data: bytes) -> Any:
    marks = data.replace(b"\0", b"").replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = b"".join(marks.split(b'"')[::2])
    if max(accumulate(1 if mark in b"[{" else -1 for mark in brackets), default=0) > DEEPEST:
        raise ValueError(_TOO_DEEP)
    return json.loads(data)


def parse_xml(data: bytes) -> ElementTree.Element:
    """Comments are kept."""
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    root = ElementTree.fromstring(data.removeprefix(b"\xef\xbb\xbf").lstrip(), parser)
    level = [root]
    for _ in range(DEEPEST):
        level = [child for element in level for child in element]
    if level:
        raise ValueError(_TOO_DEEP)
    return root


@contextmanager
def parsing(path: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong while a file is read into an error that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8 text; save the file as UTF-8") from error
    except (json.JSONDecodeError, ElementTree.ParseError) as error:
        kind = "JSON" if isinstance(error, json.JSONDecodeError) else "XML"
        found = f"it is not valid {kind} ({error})" if Path(path).stat().st_size else "the file is empty"
        raise InputError(f"{path}: {found}; export it again") from error
    except MALFORMED as error:
        raise InputError(f"{path}: cannot be read as annotations: {cause(error)}") from error


def cause(error: Exception) -> str:
    """A `MALFORMED` error in a user's words."""
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def declared_size(height: Any, width: Any) -> Size | None:
    """An image's size as a file states it; tools that do not know it write nothing, 0 or -1."""
    size = int(float(height or 0)), int(float(width or 0))
    return size if min(size) > 0 else None
