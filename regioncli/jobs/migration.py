"""Bringing a resume record of format 1, which release 0.1.0 wrote, up to date."""

import json
import os
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from regioncli.files.names import STATE_NAME, natural_key, stem_key

_COMMAND_BY_COLUMN = {"labels_read_as": "resegment-labels", "frame": "track-roi", "pixels_changed": "refine"}


def migrate(database: sqlite3.Connection, state: Path) -> None:
    """Nothing stays signed, as that release had other weights. The digests that it saw tell the same inputs."""
    for column in ("basis TEXT", "edit TEXT", "time INTEGER"):
        database.execute(f"ALTER TABLE written ADD COLUMN {column}")
    database.execute("INSERT OR IGNORE INTO inherited SELECT digest FROM seen")
    clips = state.parent if state.name == STATE_NAME else Path(f"{state}-frames")
    for clip in clips.rglob(".regioncli-frames"):  # a batch of clips left the frames to these
        with closing(sqlite3.connect(clip)) as other:
            database.executemany("INSERT OR IGNORE INTO inherited VALUES (?)", other.execute("SELECT digest FROM seen"))
    files = defaultdict(list)
    for (path,) in database.execute("SELECT DISTINCT path FROM written").fetchall():
        files[stem_key(os.fsdecode(path).removeprefix("./"))].append(os.fsdecode(path))
    old = {os.fsdecode(name): json.loads(value) for name, value in database.execute("SELECT name, value FROM records")}
    new: dict[str, object] = {}
    frames = []
    for name, record in old.items():
        if isinstance(record, dict) and "rows" in record:
            pages = [row.pop("page") for row in record["rows"] if "page" in row]
            # Only a clip's frames can be gone and still be wanted in a file of all the frames.
            whole = [page for page in pages if "files" in record and not any(map(_is_annotation, record["files"]))]
            parts = [json.dumps({key: value for key, value in page.items() if key != "format"}) for page in whole]
            new[name] = {"rows": record["rows"], "files": record.get("files", files[stem_key(name)]), "parts": parts}
            frames += [name] if "files" in record else []
            if command := next(
                (_COMMAND_BY_COLUMN[key] for key in _COMMAND_BY_COLUMN if key in record["rows"][0]), None
            ):
                new["/command"] = command
    if frames := sorted(frames, key=natural_key):
        tied = [frames[0], None] if old[frames[0]]["rows"][0]["status"] == "given" else None
        new["/history"] = {"frames": dict.fromkeys(frames), "tied": tied}
    database.execute("DELETE FROM records")
    database.executemany("INSERT INTO records VALUES (?, ?)", [(os.fsencode(k), json.dumps(v)) for k, v in new.items()])


def _is_annotation(path: str) -> bool:
    return path.endswith((".txt", ".json"))
