"""Gather a run's rows and pictures into one HTML page.

Besides its columns, a row may have "title", its name on the page; "preview", the address of its pictures' file and
the number of its view there; and in a clip "moment": the clip's name, the frame's number and whether it is a keyframe.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from regioncli.reports.tables import Report, Row, totals

CALL = b"receive("
_EMBEDDED_BYTES = 12 << 20
_SUGGESTIONS = 3
_USUAL_SHARE = 0.99
_DOUBT_WORTH_A_KEYFRAME = 0.5  # of the first suggestion's


def write_page(report: Report, stream: TextIO) -> None:
    """The page holds the pictures of the least confident items, and loads others from their files when shown."""
    import jinja2

    wanted = {*report.columns, "title", "preview", "moment"}
    rows = [{key: value for key, value in row.items() if key in wanted} for row in report.rows()]
    columns = [
        name
        for name in report.columns[1:]
        if name not in ("status", "confidence") and any(_shown(row.get(name)) is not None for row in rows)
    ]
    doubtful_first = sorted(rows, key=lambda row: _shown(row.get("confidence")) or 0)
    data = {
        "columns": columns,
        "items": [
            [
                str(row.get("title") or row.get(report.columns[0])),
                row["status"],
                _shown(row.get("confidence")),
                [_shown(row.get(name)) for name in columns],
                *row.get("preview", ()),
            ]
            for row in rows
        ],
        "clips": _clips(rows),
        "previews": _embedded(
            Path(stream.name).parent, (row["preview"][0] for row in doubtful_first if "preview" in row)
        ),
    }
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html")
    stream.writelines(page.generate(title=f"regioncli {report.command}", totals=_headline(report), data=data))


def _headline(report: Report) -> dict[str, Any]:
    """Counts by status, the means that say how good the results are, and the command's own figures."""
    found = totals(report)
    means = found.pop("means")
    telling = {
        name: mean for name, mean in means.items() if name.endswith(("confidence", "changed", "before", "after"))
    }
    figures = {
        "items": found.pop("rows"),
        **found.pop("statuses"),
        **{f"mean {name}": telling[name] for name in telling},
    }
    figures |= {name: value for name, value in found.items() if not isinstance(value, Mapping | list)}
    return {name.replace("_", " "): _shown(value) for name, value in figures.items() if _shown(value) is not None}


def _shown(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4 if abs(value) < 100 else None) if math.isfinite(value) else None
    return None if value in (None, "") else value


def _embedded(folder: Path, addresses: Iterable[str]) -> dict[str, Any]:
    embedded, room = {}, _EMBEDDED_BYTES
    for address in dict.fromkeys(addresses):
        try:
            script = (folder / address).read_bytes()
            embedded[address] = json.loads(script[len(CALL) : -1])
        except (OSError, ValueError):
            continue  # the page says that this picture is missing
        if (room := room - len(script)) < 0:
            break
    return embedded


def _clips(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """For each clip, its points as [item, frame, track, divergence], its keyframes and the frames to suggest."""
    points: dict[str, list[list[Any]]] = defaultdict(list)
    keyframes: dict[str, set[int]] = defaultdict(set)
    for index, row in enumerate(rows):
        if "moment" in row:
            clip, frame, is_keyframe = row["moment"]
            track = f"object {row['object']}" if row.get("object") else ""
            points[clip].append([index, frame, track, _shown(row.get("divergence"))])
            keyframes[clip].update([frame] if is_keyframe else [])
    found = []
    for clip, its_points in points.items():
        confidences = (_shown(rows[point[0]].get("confidence")) for point in its_points)
        doubt = np.bincount(
            [point[1] for point in its_points], [0 if sure is None else 1 - sure for sure in confidences]
        )
        given = sorted(keyframes[clip])
        found.append({"name": clip, "points": its_points, "keyframes": given, "suggested": suggest(doubt, given)})
    return found


def suggest(doubt: np.ndarray, keyframes: Sequence[int]) -> list[int]:
    """The frames where a keyframe would help most, best first: those with the most doubt at and around them."""
    # The doubt that every frame has comes of the object's shape, and no keyframe takes it away.
    doubt = np.maximum(doubt - _USUAL_SHARE * np.delete(doubt, keyframes).min(initial=doubt.max()), 0)
    reach = min(max(2, len(doubt) // 10), 100)
    nearness = 1 / (1 + np.abs(np.arange(-reach, reach + 1)))
    gain = np.convolve(doubt, nearness)[reach:-reach] * (doubt > 0)
    gain[list(keyframes)] = 0
    floor = _DOUBT_WORTH_A_KEYFRAME * gain.max()
    frames: list[int] = []
    while len(frames) < _SUGGESTIONS and gain.max() > floor:
        frames.append(int(gain.argmax()))
        gain[max(frames[-1] - 2 * reach, 0) : frames[-1] + 2 * reach + 1] = 0
    return frames
