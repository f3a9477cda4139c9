"""Match the image names inside an annotation file with files already listed, so that no name can lead elsewhere."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import splitext
from pathlib import Path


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
