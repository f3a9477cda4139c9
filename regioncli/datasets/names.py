"""Listing files, and matching the names in a data set with images already listed, so that none can lead elsewhere."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import splitext
from pathlib import Path

from regioncli.datasets.model import Images, RegionsRef
from regioncli.errors import UsageError
from regioncli.files.names import STATE_NAME, natural_key, stem_key


def find_files(
    folder: Path, suffixes: tuple[str, ...], skip: Sequence[Path] = (), skip_outputs: bool = False
) -> list[str]:
    """Relative names in natural order. Hidden files are passed over, and with `skip_outputs` earlier runs' folders."""
    barred, found = {path.resolve() for path in skip}, list[str]()
    for place, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if name[0] != "."
            and Path(place, name).resolve() not in barred
            and not (skip_outputs and Path(place, name, STATE_NAME).exists())
        ]
        prefix = "".join(f"{part}/" for part in Path(place).relative_to(folder).parts)
        found += [prefix + name for name in names if name.lower().endswith(suffixes) and name[0] != "."]
    return sorted(found, key=natural_key)


def match_stems(references: Sequence[RegionsRef], images: Images) -> list[tuple[RegionsRef, str | None]]:
    """Pair by relative path and stem. Several images may share a reference, but no two references a stem."""
    by_stem: dict[str, RegionsRef] = {}
    for reference in references:
        if (other := by_stem.setdefault(stem := stem_key(reference.name), reference)) is not reference:
            raise UsageError(f"{other.path} and {reference.path} both claim the image {stem}; remove or rename one")
    pairs: list[tuple[RegionsRef, str | None]] = []
    unused = dict(by_stem)
    for name in images.names:
        if (stem := stem_key(name).removesuffix(images.suffix)) in by_stem:
            pairs.append((by_stem[stem], name))
            unused.pop(stem, None)
    return pairs + [(reference, None) for reference in unused.values()]


def match_images(names: Sequence[str], images: Images) -> list[str | None]:
    """`match_names`, for images by their relative names."""
    if set(names) <= set(images.names):
        return list(names)
    name_of = {images.root / name: name for name in images.names}
    if images.suffix:
        name_of |= {path.with_stem(path.stem.removesuffix(images.suffix) or "_"): name_of[path] for path in name_of}
    return [name_of[path] if path else None for path in match_names(names, list(name_of), images.root)]


def _steps(name: str) -> list[str]:
    """The parts of a POSIX or Windows path, from the file upward."""
    steps = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return [step for step in reversed(steps) if step not in ("", ".")] or [""]


def _tails(steps: list[str]) -> list[tuple[str, ...]]:
    """What a path can be known by, the most telling first: ever fewer folders, then without its suffix."""
    stem = splitext(steps[0])[0]  # noqa: PTH122
    files = steps[0], steps[0].casefold(), stem
    return [(file, *steps[1:length]) for length in range(len(steps), 0, -1) for file in dict.fromkeys(files)]


def match_names(names: Sequence[str], paths: Sequence[Path], root: Path | None = None) -> list[Path | None]:
    """For each name, the path that shares its longest ending; None if there is none or that is in doubt.

    That ending must be the whole name, or the whole path below `root`: a/1.jpg is never b/1.jpg. Of two paths that
    end in the name, the one in fewer folders is meant. A path goes to one name only, the one that shares the most.
    """
    known: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in paths:
        for tail in _tails(_steps(path.absolute().as_posix())):
            known[tail].append(path)
    claims: dict[str, tuple[Path, tuple[int, bool]]] = {}
    for name in names:
        steps = _steps(name)
        tail = next((tail for tail in _tails(steps) if tail in known), ())
        whole = [
            path
            for path in known.get(tail, ())
            if len(tail) == len(steps) or len(tail) >= len(path.parts) - len((root or path.parent).parts)
        ]
        whole.sort(key=lambda path: len(path.parts))
        if len(whole) == 1 or (whole and len(whole[0].parts) < len(whole[1].parts)):
            claims[name] = whole[0], (len(tail), tail[0] == steps[0])
    ranked = sorted(claims.values(), key=lambda claim: claim[1])
    best, rivals = dict(ranked), Counter(ranked)
    granted = {name: claim[0] for name, claim in claims.items() if best[claim[0]] == claim[1] and rivals[claim] == 1}
    return [granted.get(name) for name in names]


def last_number(stem: str) -> int | None:
    """The number that a stem ends in."""
    digits = stem[len(stem.rstrip("0123456789")) :]
    return int(digits) if digits else None
