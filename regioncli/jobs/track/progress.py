"""What earlier runs did of one clip, frame by frame."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from regioncli.errors import InputError
from regioncli.files.names import MASK_SUFFIXES
from regioncli.jobs.batch import EDITED
from regioncli.jobs.ledger import Ledger, open_ledger
from regioncli.jobs.track.plan import Clip
from regioncli.reports.tables import Row

_WHOLE = "whole clip"


class Progress:
    """A frame's record holds its rows, its files, and a signature of all that its result follows from."""

    def __init__(self, clip: Clip, folder: Path, ledger: Ledger, recipe: str, force: bool) -> None:
        self.folder, self.ledger, self.recipe = folder, ledger, recipe
        self._clip, self._force = clip, force
        self._signature = ledger.signature(
            f"{recipe} {clip.files} {[*clip.keys]} {[*clip.truth]} {clip.faults}", clip.inputs()
        )

    def is_finished(self, movie: Path | None) -> bool:
        """Whether a run on these very inputs came to its end, and its files are still there."""
        whole = self.ledger.get(_WHOLE)
        return (
            bool(whole)
            and whole["signature"] == self._signature
            and whole["movie"] == str(movie)
            and (movie is None or movie.exists())
            and all(self.is_current(index) for index in range(whole["frames"]))
        )

    def begin(self) -> None:
        self.ledger.put(_WHOLE, None)

    def finish(self, frames: int, faults: Sequence[str], movie: Path | str | None) -> None:
        """`faults` are those of no one frame. `movie` is the one that was written."""
        self.ledger.put(_WHOLE, {"signature": self._signature, "frames": frames, "faults": faults, "movie": str(movie)})

    def is_current(self, index: int, signature: str | None = None) -> bool:
        """Whether a frame is done, and if a signature is given, done from the same things."""
        record = None if self._force else self.ledger.get(self._clip.frame_name(index))
        if not record or not record["signature"] or signature not in (None, record["signature"]):
            return False
        return all(map(self.ledger.holds_data, self._files(record)))

    def record(self, index: int, signature: str | None, rows: list[Row], files: Mapping[str, bytes]) -> None:
        """Write a frame's files in place of its earlier ones. One that is foreign or was edited stays."""
        name = self._clip.frame_name(index)
        previous = self.ledger.get(name)
        if previous:
            self.ledger.put(name, {**previous, "signature": None})  # a kill from here on must not look finished
        for path, data in files.items():
            try:
                self.ledger.write(path, data)
            except InputError as error:
                if not self._is_the_keyframe(index, path):
                    signature, rows = None, [{**row, "status": "failed", "message": str(error)} for row in rows[:1]]
        for earlier in self._files(previous) if previous else ():
            if _would_mislead(earlier, rows, files) and self.ledger.is_own(earlier):
                earlier.unlink()
        keys = [os.fsdecode(self.ledger.key(path)) for path in files]
        self.ledger.put(name, {"signature": signature, "rows": rows, "files": keys})

    def rows_of(self, index: int) -> list[Row]:
        record = self.ledger.get(self._clip.frame_name(index))
        edited = record["signature"] and not all(map(self.ledger.is_own, self._files(record)))
        return [{**row, "status": "edited", "message": EDITED} if edited else row for row in record["rows"]]

    def rows(self) -> Iterator[Row]:
        """The rows of a finished clip. As in DAVIS, its first and last frame are not scored, unless that is all."""
        whole, sequence = self.ledger.get(_WHOLE), {"sequence": self._clip.name} if self._clip.name else {}
        for index in range(whole["frames"]):
            unscored = {"j": None, "f": None} if whole["frames"] > 2 and index in (0, whole["frames"] - 1) else {}
            for row in self.rows_of(index):
                yield {"frame": self._clip.frame_name(index), **sequence, **row, **unscored}
        yield from ({"frame": "", **sequence, "status": "failed", "message": fault} for fault in whole["faults"])

    def _files(self, record: Row) -> list[Path]:
        return [self.folder / key for key in record["files"]]

    def _is_the_keyframe(self, index: int, path: str) -> bool:
        """Whether an output was corrected in place and then copied to the keyframes."""
        marking = self._clip.keys.get(index)
        return marking is not None and self.ledger.digest(path) == self.ledger.digest(marking.path)


def _would_mislead(earlier: Path, rows: list[Row], files: Mapping[str, bytes]) -> bool:
    """Whether an earlier output is of a frame that has no result now, or has its mask under another suffix."""
    if not files:
        return "object" not in rows[0] and rows[0]["status"] != "given"
    mask = Path(next(iter(files)))
    return earlier != mask and mask.suffix in MASK_SUFFIXES and earlier in map(mask.with_suffix, MASK_SUFFIXES)


@contextmanager
def open_progress(clip: Clip, folder: Path, recipe: str, force: bool, dry_run: bool = False) -> Iterator[Progress]:
    with open_ledger(folder / ".regioncli-frames", force=force, dry_run=dry_run) as ledger:
        yield Progress(clip, folder, ledger, recipe, force)
