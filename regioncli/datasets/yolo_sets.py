"""An Ultralytics or Roboflow data set: its YAML file, with the class names and the splits."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from regioncli.datasets.model import Categories, class_names
from regioncli.datasets.parsing import MALFORMED, cause
from regioncli.errors import InputError
from regioncli.files.names import find_images

YAML_NAME = "dataset.yaml"
SPLITS = ("train", "val", "test")
_USUAL_NAMES = (YAML_NAME, "data.yaml", "classes.txt")
_FOLDERS_SEARCHED = 3  # labels/train, labels, and the set's own folder
_MOST_CLASSES = 4096
_SPLIT_FOLDER = re.compile(r"(?:.*?/)??(train|val|test)(?:ing|id|idation)?[-_]?\d*(?=/)", re.IGNORECASE)
_PLACES = ("path", "download", *SPLITS)


@dataclass(frozen=True)
class Description:
    """A YAML file or a list of names. `keypoints` is how many numbers a pose has."""

    path: Path
    text: str
    categories: Categories
    keypoints: int = 0
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Splits:
    """`entries` are each split's folders and lists, and `images` those of each entry, all relative to `root`."""

    root: Path
    entries: Mapping[str, Sequence[str]]
    images: Mapping[str, Sequence[str]]


def read_description(path: Path) -> Description:
    try:
        text = path.read_text("utf-8-sig")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        fields = {"names": lines} if path.suffix.lower() == ".txt" else yaml.load(text, yaml.BaseLoader)
        if not isinstance(fields, dict):
            raise ValueError("it is empty, or has no keys")
        names = fields.get("names", [])
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
            raise ValueError("each must be plain text, in a list or by its number")
        categories = {str(int(number)): (int(number), name) for number, name in pairs}
        return Description(path, text, categories, prod(map(int, fields.get("kpt_shape", [0]))), fields)
    except (*MALFORMED, OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: cannot read the class names ({cause(error)}); mend or remove the file") from error


def find_description(folder: Path) -> Description | None:
    """The file that names the classes, in or just above a folder of labels."""
    folders = [folder.absolute(), *folder.absolute().parents][:_FOLDERS_SEARCHED]
    for place in folders:
        if path := next(filter(Path.is_file, (place / name for name in _USUAL_NAMES)), None):
            return read_description(path)
        found = list(_descriptions(sorted(place.glob("[!.]*.y*ml"))))
        found = [each for each in found if Path(each.path.stem) in map(Path, folder.absolute().parts)] or found
        if any(each.categories != found[0].categories for each in found):
            raise InputError(f"{place}: several YAML files name other classes; call the right one data.yaml")
        if found := found or list(_descriptions([place.parent / f"{place.name}.yaml"])):
            return found[0]
    return None


def _descriptions(paths: Sequence[Path]) -> Iterator[Description]:
    for path in paths:
        with suppress(InputError):  # it is some other program's file
            if (description := read_description(path)).categories:
                yield description


def find_splits(description: Description) -> Splits:
    """Paths go stale when a set is moved, so each is looked for beside the YAML file first, by ever shorter endings."""
    home, stated = description.path.parent, _posix(description.fields.get("path") or ".")
    bases = [home / stated.name, home, home / stated] if stated.name else [home]
    places: dict[str, list[Path]] = {}
    for split in SPLITS:
        given = description.fields.get(split) or []
        for entry in [given] if isinstance(given, str) else given:
            if place := _located(_posix(entry), bases):
                places.setdefault(split, []).append(place)
            elif split != "test":  # Roboflow lists one whether or not there is any
                raise InputError(f"{description.path}: its {split} images, {entry}, are not there; mend the path")
    if not places:
        raise InputError(f"{description.path}: it names no train or val images; give IMAGES and the labels' folder")
    images = {place: _images_of(place, bases) for each in places.values() for place in each}
    folders = {path.parent for listed in images.values() for path in listed} | {*filter(Path.is_dir, images)}
    common = Path(os.path.commonpath([*folders, *(place.parent for place in images if place.is_file())]))
    inside = [base for base in map(_absolute, bases) if common.is_relative_to(base)]
    root = inside[0] if inside else next((up.parent for up in (common, *common.parents) if up.name == "images"), common)

    def relative(paths: Sequence[Path]) -> list[str]:
        return [path.relative_to(root).as_posix() for path in paths]

    listed = dict(zip(relative(list(images)), map(relative, images.values()), strict=True))
    return Splits(
        Path(os.path.relpath(root)) if not home.is_absolute() else root,
        {split: relative(each) for split, each in places.items()},
        listed,
    )


def _posix(text: object) -> PurePosixPath:
    return PurePosixPath(text.replace("\\", "/") if isinstance(text, str) else "?")


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links are not followed)


def _located(entry: PurePosixPath, bases: Sequence[Path]) -> Path | None:
    steps = [step for step in entry.parts if step not in ("/", "..")]
    endings = [steps[start:] for start in range(len(steps) - 1)]
    tries = [base.joinpath(*ending) for ending in endings or [steps] for base in bases]
    tries += [base / entry for base in bases] + [base / entry.name for base in bases if entry.name != "images"]
    return next((_absolute(path) for path in tries if path.exists()), None)


def _images_of(place: Path, bases: Sequence[Path]) -> list[Path]:
    if place.is_dir():
        return [place / name for name in find_images(place, skip_outputs=True)]
    lines = filter(None, map(str.strip, place.read_text("utf-8-sig", "surrogateescape").splitlines()))
    return [_located(_posix(line), [place.parent, *bases]) or _absolute(place.parent / line) for line in lines]


def split_folders(images: Iterable[str]) -> dict[str, list[str]]:
    """Each split's folders, by names such as images/train or Validation. Other folders are to train on.

    Nothing if no folder is held out. With no val split, the test split serves as that.
    """
    folders: dict[str, dict[str, None]] = {}
    for name in images:
        found = _SPLIT_FOLDER.match(name)
        split, folder = (found[1].lower(), found[0]) if found else ("train", name.rpartition("/")[0])
        folders.setdefault(split, {})[folder] = None
    # A folder stands for all below it, so one that holds another split cannot be listed.
    others = [folder for split in SPLITS[1:] for folder in folders.get(split, ())]
    train = [each for each in folders.get("train", ()) if each and not any(o.startswith(f"{each}/") for o in others)]
    if not (train and others):
        return {}
    test = {"test": list(folders["test"])} if "test" in folders else {}
    return {"train": train, "val": list(folders.get("val") or folders["test"]), **test}


def label_name(image: str) -> str:
    """Where Ultralytics looks for an image's labels, less the suffix: under the last `images` turned into `labels`."""
    before, found, after = f"/{image}".rpartition("/images/")
    return f"{before}/labels/{after}"[1:] if found else image


def encode_description(places: Mapping[str, Sequence[str]], categories: Categories, like: Description | None) -> bytes:
    """A YAML file with these splits, relative to itself, and all else as in `like`, or else these classes."""
    known = class_names(categories)
    # Ultralytics allows no gap in the numbers.
    names = {number: str(number) for number in range(min(max(known, default=0), _MOST_CLASSES))} | known
    fields: dict[str, Any] = {split: each[0] if len(each) == 1 else list(each) for split, each in places.items()}
    if like is None or not like.categories:
        return yaml.safe_dump(fields | {"names": names}, allow_unicode=True, encoding="utf-8", sort_keys=False)
    # As nodes, so that nothing is expanded and no value changes its type.
    document: Any
    first: Any
    document, first = (
        yaml.compose(text, yaml.SafeLoader) for text in (like.text, yaml.safe_dump(fields, sort_keys=False))
    )
    kept = [pair for pair in document.value if pair[0].value not in _PLACES]
    document.value = first.value + kept
    return yaml.serialize(document, allow_unicode=True).encode()
