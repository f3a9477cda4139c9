"""The list of formats, and telling which one a path holds or asks for. A format's module loads on first use."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from regioncli.datasets.formats import Format
from regioncli.datasets.model import Dataset, Output, Search
from regioncli.datasets.names import find_files
from regioncli.errors import UsageError
from regioncli.files.names import IMAGE_SUFFIXES, find_images, suffix_of
from regioncli.settings.annotations import AnnotationSettings


class Entry(NamedTuple):
    """A format's module, and the suffixes of the files that it is asked about."""

    module: str
    suffixes: tuple[str, ...]


# Of formats that share a suffix, the later is asked first and the earliest is the default. The very first takes all
# that no other claims.
FORMATS = {
    "png": Entry("regioncli.datasets.masks", ()),
    "coco": Entry("regioncli.datasets.coco", (".json",)),
    "yolo": Entry("regioncli.datasets.yolo", (".txt", ".yaml", ".yml")),
    "labelme": Entry("regioncli.datasets.labelme", (".json",)),
    "cvat": Entry("regioncli.datasets.cvat", (".xml",)),
    "voc": Entry("regioncli.datasets.voc", (".xml",)),
    "label-studio": Entry("regioncli.datasets.label_studio", (".json",)),
    "geojson": Entry("regioncli.datasets.geojson", (".geojson", ".json")),
    "cvat-video": Entry("regioncli.datasets.cvat_video", (".xml",)),
    "coco-results": Entry("regioncli.datasets.coco_results", (".json",)),
}


def format_named(name: str | None = None) -> Format:
    """The format of that name; by default mask files."""
    return import_module(FORMATS[name or next(iter(FORMATS))].module).FORMAT


def open_dataset(path: Path, search: Search = Search()) -> Dataset:  # noqa: B008
    """List the regions in a file or folder of any format."""
    if not path.is_dir():
        candidates = _by_suffix(path.name)
        found = next((each for each in reversed(candidates) if each.recognise(path)), None)
        if found is None and is_annotation_name(path):
            found = candidates[0]
        return (found or format_named()).index(path, search)
    suffixes = tuple({suffix for entry in FORMATS.values() for suffix in entry.suffixes} - IMAGE_SUFFIXES)
    names = find_files(path, suffixes, search.skip, skip_outputs=True)
    if found := _folder_format(path, names):
        return found.index(path, search)
    masks = format_named().index(path, search)
    if not (masks.references and find_images(path, skip=search.skip, skip_outputs=True, recursive=False)):
        return _without_masks(path, suffixes, search) or masks
    return masks


def _without_masks(folder: Path, suffixes: tuple[str, ...], search: Search) -> Dataset | None:
    """What a folder holds if only earlier runs have filled it: subfolders of annotations, or one file of them."""
    names = find_files(folder, suffixes, search.skip)
    if not names or find_images(folder, skip=search.skip, skip_outputs=True):
        return None
    if found := _folder_format(folder, names):
        return found.index(folder, search)
    whole = [name for name in names if "report" not in name and any(each.one_file for each in _by_suffix(name))]
    return open_dataset(folder / whole[0]) if len(whole) == 1 and not find_images(folder, skip=search.skip) else None


def _folder_format(folder: Path, names: Sequence[str]) -> Format | None:
    for name in names:
        for each in reversed(_by_suffix(name)):
            if not each.one_file and each.recognise(folder / name):
                return each
    return None


def is_annotation_name(path: Path) -> bool:
    return suffix_of(path.name) not in IMAGE_SUFFIXES and not path.is_dir() and bool(_by_suffix(path.name))


def _by_suffix(name: str) -> list[Format]:
    return [format_named(key) for key, entry in FORMATS.items() if name.lower().endswith(entry.suffixes)]


def choose_output(
    out: Path, settings: AnnotationSettings, source: Dataset | None, video: bool = False
) -> tuple[Format, Output]:
    """The format that `settings` name, else the suffix of `out`, else the input's; and where its files go."""
    name, tolerance = settings.format, settings.tolerance
    own = format_named(source.format if source else None)
    chosen = format_named(name) if name else own
    named = _by_suffix(out.name) or ([format_named()] if suffix_of(out.name) in IMAGE_SUFFIXES else [])
    if out.is_dir() or not (named or out.exists()):
        stem = source.path.stem if source and own.one_file and source.path.is_file() else "annotations"
        file = out / (stem + chosen.suffixes[0]) if chosen.one_file else None
    else:
        file = out
        if named and not name and not _writes(chosen, out):
            chosen = named[0]
        if not _writes(chosen, out):
            kind = "" if chosen.holds_objects else ", and masks are written without loss"
            raise UsageError(
                f"{out}: the output is {chosen.name}{kind}; give a folder, a {' or '.join(chosen.suffixes)} file, "
                "or another --format"
            )
    if video and chosen.for_video and chosen is not own:
        chosen = format_named(chosen.for_video)
    if tolerance is not None and not chosen.holds_objects:
        raise UsageError(f"--tolerance is for polygons, and the output is {chosen.name}; leave it out")
    return chosen, Output(out, file, chosen.name == own.name, tolerance)


def _writes(format: Format, path: Path) -> bool:
    return path.name.lower().replace(".tiff", ".tif").endswith(format.suffixes)
