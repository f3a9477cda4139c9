"""What the review page says about each clip: where another keyframe would help, and where objects were lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np

from regioncli.reports.review.summary import DOUBTFUL_BELOW
from regioncli.reports.tables import Row

_SUGGESTIONS = 3
_SMALLEST_DIP = 0.1  # below the object's best frame: the doubt that all frames have comes of its shape
_SHARE_OF_THE_FIRST = 0.5
_PARTLY_GONE = 0.8  # of the object's usual area


def describe_clips(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """For each clip its keyframes, and the rows, by index, at which to advise another or an object is lost."""
    clips: dict[str, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, row in enumerate(rows):
        if "moment" in row:
            clips[row["moment"][0]][row.get("object")].append(index)
    return [_describe_clip(name, list(tracks.values()), rows) for name, tracks in clips.items()]


def _describe_clip(name: str, tracks: Sequence[list[int]], rows: Sequence[Row]) -> dict[str, Any]:
    frames = {index: rows[index]["moment"][1] for track in tracks for index in track}
    keyframes = sorted({frame for index, frame in frames.items() if rows[index]["moment"][2]})
    doubts: dict[int, float] = {}
    losses = []
    for track in tracks:
        track.sort(key=frames.__getitem__)
        doubts |= _doubts({index: rows[index] for index in track})
        losses += [now for then, now in pairwise(track) if rows[now]["status"] == "lost" != rows[then]["status"]]
    first = min(frames.values())
    by_frame = np.bincount([frames[index] - first for index in doubts], list(doubts.values()), minlength=1)
    worst = {frames[index] - first: index for index in sorted(doubts, key=doubts.__getitem__)}
    suggested = [worst[frame] for frame in suggest(by_frame)]
    return {"name": name, "keyframes": keyframes, "suggested": suggested, "losses": losses}


def _doubts(track: Mapping[int, Row]) -> dict[int, float]:
    """How far each row of one object falls short, where a keyframe could mend it. Truth counts if there is any."""
    out_of_sight = _out_of_sight(track)
    quality: dict[int, Any] = {
        index: row.get("j", row.get("confidence", 0.0))
        for index, row in track.items()
        if row["status"] in ("ok", "lost") and ("j" in row or ("confidence" in row and index not in out_of_sight))
    }
    best = max((1.0 if "j" in track[index] else value for index, value in quality.items()), default=0.0)
    enough = min(DOUBTFUL_BELOW, best - _SMALLEST_DIP)
    leaving = {index for index in out_of_sight if track[index]["status"] != "lost" or track[index].get("j") == 1}
    return {index: enough - value for index, value in quality.items() if value < enough and index not in leaving}


def _out_of_sight(track: Mapping[int, Row]) -> set[int]:
    """The rows in which an object is lost, and those next to them in which it is partly gone."""
    areas = [row["area"] for row in track.values() if row.get("area")]
    small = _PARTLY_GONE * median(areas) if areas else 0
    gone = set()
    for order in (list(track), list(track)[::-1]):
        near = False
        for index in order:
            near = track[index]["status"] == "lost" or (near and track[index].get("area", small) < small)
            gone.update([index] if near else [])
    return gone


def suggest(doubt: np.ndarray) -> list[int]:
    """The frames where a keyframe would help most, best first: those with the most doubt at and around them."""
    reach = min(max(2, len(doubt) // 10), 100)
    nearness = 1 / (1 + np.abs(np.arange(-reach, reach + 1)))
    gain = np.convolve(doubt, nearness)[reach:-reach] * (doubt > 0)
    floor = _SHARE_OF_THE_FIRST * gain.max()
    frames: list[int] = []
    while len(frames) < _SUGGESTIONS and gain.max() > floor:
        frames.append(int(gain.argmax()))
        gain[max(frames[-1] - 2 * reach, 0) : frames[-1] + 2 * reach + 1] = 0
    return frames
