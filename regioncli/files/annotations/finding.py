"""Tell annotations from masks. Every run asks, so nothing here imports the numeric stack."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from regioncli.files.names import STATE_NAME

_SUFFIXES = (".json", ".txt", ".xml")
_SNIFFED_BYTES = 1 << 16
_SIGNATURES = {
    ".json": ("labelme", re.compile(rb'"(shapes|imageData)"\s*:')),
    ".txt": ("yolo", re.compile(rb"^[^\w\n]*\d[\d.]*([ \t]+[-+\d.eE]+){4}", re.MULTILINE)),
}


def is_annotation_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def holds_annotations(path: Path) -> bool:
    return folder_format(path) is not None if path.is_dir() else is_annotation_file(path)


def folder_format(folder: Path) -> str | None:
    """The format of a folder's labelme or YOLO files, if it has any."""
    return next(filter(None, map(sniff, find_files(folder, *_SIGNATURES))), None)


def find_files(folder: Path, *suffixes: str) -> Iterator[Path]:
    """Hidden files are passed over, and so are folders that a run has written to."""
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and not Path(place, name, STATE_NAME).exists())
        wanted = sorted(name for name in names if name.lower().endswith(suffixes) and name[0] != ".")
        yield from (Path(place, name) for name in wanted)


def sniff(path: Path) -> str | None:
    """The format that one image's file seems to be in; None for a stray file."""
    found, signature = _SIGNATURES[path.suffix.lower()]
    try:
        with path.open("rb") as file:
            return found if signature.search(file.read(_SNIFFED_BYTES).replace(b"\0", b"")) else None
    except OSError:
        return None
