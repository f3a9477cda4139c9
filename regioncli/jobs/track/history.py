"""Which frames earlier runs saw, so that deleting old ones moves no mask and another clip is not mixed in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from regioncli.datasets.clips import Clip
from regioncli.datasets.frames import Frames
from regioncli.errors import UsageError
from regioncli.files.names import natural_key
from regioncli.jobs.store import Store, hashed, open_store

STORE_NAME, KEPT_NAME, HISTORY = ".regioncli-frames", ".regioncli-kept", "/history"
_FRAMES_COMPARED = 3


@dataclass(frozen=True)
class History:
    """`frames` has each one's digest. `tied` is the frame of a mask that names none, and that mask's digest."""

    source: str | None = None
    frames: Mapping[str, str | None] = field(default_factory=dict)
    tied: Sequence[str | None] | None = None


def recall(clip: Clip, folder: Path, force: bool, axes: str | None) -> History:
    """The history of the clip tracked into `folder`, with only the frames that were done and are gone."""
    if not (folder / STORE_NAME).exists():
        return History()
    with open_store(folder / STORE_NAME, dry_run=True) as store:
        history = History(**store.get(HISTORY) or {})
        if _is_another(clip, history, folder, store, axes):
            if force:
                return History()
            raise UsageError(f"{folder}: it holds the results of another clip than {clip.source}; write elsewhere")
        missing = history.frames.keys() - clip.files if Path(clip.source).is_dir() else ()
        done = (name for name in missing if (record := store.record(name)).has_result or record.signature)
        return replace(history, frames={name: history.frames[name] for name in done})


def _is_another(clip: Clip, history: History, folder: Path, store: Store, axes: str | None) -> bool:
    """Whether the results would outnumber the frames, other than because some of those were deleted."""
    names = list(history.frames)

    def is_same(name: str, path: str) -> bool:
        return history.frames[name] == store.ledger.digest(path) if history.frames[name] else store.is_inherited([path])

    if not Path(clip.source).is_dir():
        return bool(names) and not is_same(names[0], clip.source) and len(Frames(clip, axes)) < len(names)
    shared = [name for name in clip.files if name in history.frames]
    if len(shared) == len(names):
        return False
    moved = history.source not in (None, source_of(clip, folder))
    if not shared:
        return moved or bool(clip.files and natural_key(clip.files[0]) < natural_key(names[-1]))
    compared = shared[:: len(shared) // _FRAMES_COMPARED + 1]
    return (moved and names[-1] not in shared) or not any(is_same(name, f"{clip.source}/{name}") for name in compared)


def source_of(clip: Clip, folder: Path) -> str:
    return os.path.relpath(Path(clip.source).resolve(), folder.resolve())


def mask_digest(clip: Clip) -> str:
    (mask,) = clip.keys.values()
    return hashed(mask.page or Path(mask.path).read_bytes())


def with_history(clip: Clip, history: History, folder: Path) -> Clip:
    """The clip, whose files include those that are gone, with a mask that names no frame on the frame that it had."""
    clip = replace(clip, gone=history.frames, kept=str(folder / KEPT_NAME))
    if not (clip.unnamed and history.tied and history.tied[0] in clip.files):
        return clip
    (frame, digest), (mask,) = history.tied, clip.keys.values()
    if frame in clip.gone and digest not in (None, mask_digest(clip)):
        raise UsageError(f"{mask.path}: it has changed, and its frame {frame} is gone; name its frame with --reference")
    return replace(clip, keys={clip.files.index(frame): mask})
