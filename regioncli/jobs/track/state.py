"""A tracker's saved state: plain arrays in an .npz file, with a format number."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from regioncli.files.atomic import replacing

FORMAT = 1
_NAME = ".regioncli-state.npz"
_TRACKER = "tracker."


@dataclass(frozen=True)
class State:
    """The tracker's arrays after the frame `index`. `signature` covers all that led there.

    `anchor` is the frame whose result the tracker was built on, if not the keyframe.
    """

    index: int
    signature: str
    arrays: Mapping[str, np.ndarray]
    anchor: int | None = None


def save_state(folder: Path, state: State) -> None:
    arrays: dict[str, Any] = {_TRACKER + name: array for name, array in state.arrays.items()}
    arrays |= {} if state.anchor is None else {"anchor": state.anchor}
    with replacing(folder / _NAME) as draft, draft.open("wb") as file:
        np.savez(file, format=FORMAT, index=state.index, signature=state.signature, **arrays)


def load_state(folder: Path) -> State | None:
    """None if it is missing, damaged or of another format: tracking again from the keyframe gives the same masks."""
    try:
        with (folder / _NAME).open("rb") as file, np.load(file, allow_pickle=False) as saved:
            if saved["format"] != FORMAT:
                return None
            arrays = {name.removeprefix(_TRACKER): saved[name] for name in saved if name.startswith(_TRACKER)}
            anchor = int(saved["anchor"]) if "anchor" in saved else None
            return State(int(saved["index"]), str(saved["signature"]), arrays, anchor)
    except (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile):
        return None
