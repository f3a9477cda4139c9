"""Finding files by name. Nothing here imports the numeric stack."""

import glob
import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from regioncli.errors import UsageError

StrPath = str | Path

IMAGE_SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".gif",
        ".heic",
        ".heif",
        ".jfif",
        ".jpeg",
        ".jpg",
        ".nii",
        ".nii.gz",
        ".npy",
        ".pgm",
        ".png",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    }
)
MASK_SUFFIXES = (".png", ".tif", ".npy")
NIFTI_SUFFIXES = (".nii.gz", ".nii")
STACK_SUFFIXES = (".tif", ".tiff", *NIFTI_SUFFIXES)
STATE_NAME = ".regioncli"

_STRAY_FOLDERS = ("__MACOSX", "@eaDir")
_DIGITS = re.compile(r"(\d+)")


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts f2 before f10."""
    parts: list[str | int] = _DIGITS.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def suffix_of(name: str) -> str:
    """A file name's suffix in lower case. `.nii.gz` counts as one."""
    name = name.lower()
    return ".nii.gz" if name.endswith(".nii.gz") else name[name.rfind(".") :] if "." in name[1:] else ""


def is_stack_name(path: StrPath) -> bool:
    """Whether a file is named as TIFF or NIfTI, and so may hold a stack."""
    return str(path).lower().endswith(STACK_SUFFIXES)


def stem_key(name: str) -> str:
    """What a file is paired by: its name without the suffix, however its accents were composed."""
    return unicodedata.normalize("NFC", name[: len(name) - len(suffix_of(name))])


def find_images(
    folder: StrPath, *, skip: Collection[StrPath] = (), skip_outputs: bool = False, recursive: bool = True
) -> list[str]:
    """The image files under `folder`, as relative names with forward slashes, in natural order.

    Hidden files and the folders in `skip` are passed over, and with `skip_outputs` those that a run has written to.
    """

    def walk(here: str, prefix: str, barred: frozenset[str]) -> Iterator[str]:
        with os.scandir(here) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if not entry.is_dir():
                    if suffix_of(entry.name) in IMAGE_SUFFIXES and (entry.is_file() or entry.is_symlink()):
                        yield prefix + entry.name
                elif recursive and entry.name not in _STRAY_FOLDERS:
                    real = os.path.realpath(entry.path)
                    if real not in barred and not (skip_outputs and Path(real, STATE_NAME).exists()):
                        yield from walk(entry.path, f"{prefix}{entry.name}/", barred | {real})

    try:
        return sorted(walk(str(folder), "", frozenset(map(os.path.realpath, [folder, *skip]))), key=natural_key)
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be listed ({error.strerror})") from error


def state_beside(output: Path) -> Path:
    return output.with_name(f".{output.name}{STATE_NAME}")


def report_beside(output: Path) -> Path:
    """For a.json it is a.report.csv, or a.json.report.csv where another output, such as a.tif, came first."""
    stem = output.name.removesuffix(".gz").rpartition(".")[0]
    usual, own = (output.with_name(f"{name}.report.csv") for name in (stem, output.name))
    others = output.parent.glob(f".{glob.escape(stem)}.*{STATE_NAME}")
    return own if own.exists() or (usual.exists() and not state_beside(output).exists() and any(others)) else usual
