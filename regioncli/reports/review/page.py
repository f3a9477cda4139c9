"""Gather a run's rows and pictures into one HTML page.

Besides its columns, a row may have "title", its name on the page; "preview", the address of its pictures' file and
the number of its view there; and in a clip "moment": the clip's name, the frame's number and whether it is a keyframe.
"""

import json
import math
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, TextIO

from regioncli.reports.review import summary
from regioncli.reports.review.clips import describe_clips
from regioncli.reports.tables import Report, Row

CALL = b"receive("
_KEY_COLUMNS = ("image", "sequence", "frame", "annotation", "object")
_EXTRAS = ("title", "preview", "moment")
_EMBEDDED_BYTES = 12 << 20


def write_page(report: Report, stream: TextIO) -> None:
    """The page holds the pictures of the least confident items, and loads others from their files when shown."""
    import jinja2

    wanted = [*report.columns, *_EXTRAS]
    rows = [{name: value for name in wanted if (value := _plain(row.get(name))) is not None} for row in report.rows()]
    fields = [name for name in wanted if any(name in row for row in rows)]
    score = summary.main_score(report.columns)
    doubtful_first = sorted(rows, key=lambda row: row.get("confidence", 0))
    addresses = list(dict.fromkeys(row["preview"][0] for row in doubtful_first if "preview" in row))
    data = {
        "run": _run_identity(report, rows),
        "fields": [*fields, "flags"],
        "columns": [name for name in fields if name not in _EXTRAS],
        "keys": [name for name in report.columns if name in _KEY_COLUMNS],
        "titles": summary.TITLES,
        "score": score,
        "decisions": ["keep", "revert", "fix"] if report.command == "refine" else ["keep", "fix"],
        "items": [[*map(row.get, fields), summary.flags(row, score)] for row in rows],
        "clips": describe_clips(rows),
        "previews": _embedded(Path(stream.name).parent, addresses),
    }
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent / "assets"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").generate(
        command=report.command,
        run=summary.describe_run(report),
        figures=summary.figures(report, rows),
        doubtful_below=summary.DOUBTFUL_BELOW,
        data=data,
    )
    stream.writelines(page)


def _plain(value: Any) -> Any:
    """A value as JSON can hold it and the CSV report spells it; None for a blank."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode() or None
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _run_identity(report: Report, rows: Sequence[Row]) -> str:
    """The same for as long as the results are, so that marks outlast a run that had nothing to do."""
    digest = sha256(ascii([report.inputs, report.settings]).encode())
    for row in rows:
        digest.update(ascii(row).encode())
    return digest.hexdigest()[:16]


def _embedded(folder: Path, addresses: Iterable[str]) -> dict[str, Any]:
    embedded, room = {}, _EMBEDDED_BYTES
    for address in addresses:
        try:
            script = (folder / address).read_bytes()
            embedded[address] = json.loads(script[len(CALL) : -1])
        except (OSError, ValueError):
            continue  # the page says that this picture is missing
        if (room := room - len(script)) < 0:
            break
    return embedded
