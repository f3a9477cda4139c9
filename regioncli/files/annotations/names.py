"""Match the image names inside an annotation file with files already listed, so that no name can lead elsewhere."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import splitext
from pathlib import Path


def _steps(name: str) -> list[str]:
    """The parts of a POSIX or Windows path, from the file upward."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").split("/")[::-1]


def _tails(steps: list[str]) -> list[tuple[str, ...]]:
    """What a path can be known by, the most telling first: ever fewer folders, then without its suffix."""
    stem = splitext(steps[0])[0]  # noqa: PTH122
    files = steps[0], steps[0].casefold(), stem
    return [(file, *steps[1:length]) for length in range(len(steps), 0, -1) for file in dict.fromkeys(files)]


def match_names(names: Sequence[str], paths: Sequence[Path]) -> list[Path | None]:
    """For each name, the path that shares its longest ending; None if there is none or that is in doubt.

    Of two paths that end alike, the one in fewer folders is meant. A path goes to one name only, the one that
    shares the most with it.
    """
    known: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in paths:
        for tail in _tails(_steps(path.absolute().as_posix())):
            known[tail].append(path)
    claims: dict[str, tuple[Path, tuple[int, bool]]] = {}
    for name in names:
        steps = _steps(name)
        if tail := next((tail for tail in _tails(steps) if tail in known), ()):
            first, *others = sorted(known[tail], key=lambda path: len(path.parts))
            if not others or (len(first.parts) < len(others[0].parts) and len(tail) == len(steps)):
                claims[name] = first, (len(tail), tail[0] == steps[0])
    ranked = sorted(claims.values(), key=lambda claim: claim[1])
    best, rivals = dict(ranked), Counter(ranked)
    granted = {name: claim[0] for name, claim in claims.items() if best[claim[0]] == claim[1] and rivals[claim] == 1}
    return [granted.get(name) for name in names]
