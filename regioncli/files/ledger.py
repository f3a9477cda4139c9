"""Which files earlier runs wrote, and what files hold now, so that nobody's work is replaced and none is read twice."""

import hashlib
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from regioncli.errors import InputError
from regioncli.files.atomic import replacing
from regioncli.files.names import StrPath

TABLES = (
    "seen (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT)",
    # `basis` tells what the file was made from, and `edit` is the digest of a correction that was accepted.
    "written (path BLOB, digest TEXT, basis TEXT, edit TEXT, time INTEGER, PRIMARY KEY (path, digest))",
)
_PNG_END = b"IEND\xaeB`\x82"


class _EditStandsError(Exception):
    """Leaves the block of `replacing`, so that the draft is dropped."""


class Ledger:
    """Its tables lie in `database`, and the files inside `folder` go by relative names. Use it from one thread."""

    def __init__(self, database: sqlite3.Connection, folder: Path, force: bool) -> None:
        self._database, self._force = database, force
        self._folder, self._given_folder = folder.resolve(), f"{folder}{os.sep}"
        self._prefixes: dict[str, str] = {}

    def key(self, path: StrPath) -> str:
        """A name for a file that holds when the ledger's folder is moved."""
        folder, separator, name = str(path).rpartition(os.sep)
        folder += separator
        if folder not in self._prefixes:
            real = Path(folder).resolve()
            self._prefixes[folder] = f"{real.relative_to(self._folder) if real.is_relative_to(self._folder) else real}/"
        return self._prefixes[folder] + name

    def path(self, key: str) -> str:
        return key if os.path.isabs(key) else self._given_folder + key.removeprefix("./")  # noqa: PTH117

    def digest(self, path: StrPath) -> str | None:
        """A digest of a file's content, or None if it cannot be read. It is read only if it was touched since."""
        try:
            stamp = _stamp(path)
            if (seen := self._seen(path)) and seen[0] == stamp:
                return seen[1]
            digest = _hash_file(path)
        except OSError:
            return None
        self._run("REPLACE INTO seen VALUES (?, ?, ?)", path, stamp, digest)
        return digest

    def untouched(self, paths: Iterable[StrPath]) -> bool:
        """Whether the files are as they were when `digest` last saw them, without having been away."""
        try:
            return all((self._seen(path) or [None])[0] == _stamp(path) for path in paths)
        except OSError:
            return False

    def written(self, path: StrPath) -> list[str]:
        """The digests of what was last written to `path`: two if a run was killed while replacing it."""
        return [row[0] for row in self._run("SELECT digest FROM written WHERE path = ?", path)]

    def is_own(self, path: StrPath) -> bool:
        """Whether `path` still holds what a run wrote there."""
        return self.digest(path) in self.written(path)

    def may_be_cut(self, path: StrPath) -> bool:
        """Whether a changed output is gone or may be a stump of itself, which only making it again can tell."""
        if self._run("SELECT 1 FROM written WHERE path = ? AND edit = ?", path, self.digest(path)).fetchone():
            return False
        with suppress(OSError), Path(path).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - len(_PNG_END)))
            return not file.read().endswith((b"\n", _PNG_END))
        return True

    def may_replace(self, path: StrPath) -> bool:
        """An output of no bytes, as a power cut leaves, is nobody's correction, unless it is a list saved since."""
        if self._force or not os.path.lexists(path) or self.is_own(path):
            return True
        if self.digest(path) != digest_of(b""):
            return False
        times = [time for (time,) in self._run("SELECT time FROM written WHERE path = ?", path)]
        return bool(times) and (not str(path).endswith(".txt") or Path(path).stat().st_mtime_ns in times)

    def check_replaceable(self, path: StrPath) -> None:
        """Refuse to lose a file that came from elsewhere or was edited, unless forced."""
        if not self.may_replace(path):
            found = "was edited after regioncli wrote it" if self.written(path) else "was not written by regioncli"
            raise InputError(f"{path}: it {found}, so it is kept; move it away, or give --force to replace it")

    def write(
        self,
        path: StrPath,
        content: bytes | Callable[[Path], object],
        basis: str | None = None,
        edit_stands: Callable[[str | None], bool] = lambda basis: False,
        yields: Callable[[Path], bool] = lambda draft: False,
    ) -> bool:
        """Write a file, unless someone's correction of it stands; returns whether one does.

        It does if it corrects this very content, or if `edit_stands` says so of the basis that the file was made from.
        Any other file that would be lost is an error, unless it `yields` to the draft.
        """
        try:
            with replacing(path) as draft:
                draft.write_bytes(content) if isinstance(content, bytes) else content(draft)
                digest = digest_of(content) if isinstance(content, bytes) else _hash_file(draft)
                if not (self.may_replace(path) or digest == self.digest(path)):
                    known = dict(self._run("SELECT digest, basis FROM written WHERE path = ?", path).fetchall())
                    if not (known and _is_cut(Path(path), draft)):
                        if digest in known or any(map(edit_stands, known.values())):
                            raise _EditStandsError
                        if not yields(draft):
                            self.check_replaceable(path)
                # Recorded before the rename, so that a kill between the two never leaves a file of unknown origin.
                self._run(
                    "REPLACE INTO written VALUES (?, ?, ?, NULL, ?)", path, digest, basis, draft.stat().st_mtime_ns
                )
                self._database.commit()
        except _EditStandsError:
            self._run("UPDATE written SET basis = ?2, edit = ?3 WHERE path = ?1", path, basis, self.digest(path))
            return True
        self._run("DELETE FROM written WHERE path = ? AND digest != ?", path, digest)
        self._run("REPLACE INTO seen VALUES (?, ?, ?)", path, _stamp(path), digest)
        return False

    def link(self, path: StrPath, target: str) -> None:
        """Make `path` a hard link to a file that is still there, or where that cannot be, a copy."""
        if (digest := self.digest(target)) in (None, self.digest(path)):
            return
        self.check_replaceable(path)
        self._run("REPLACE INTO written VALUES (?, ?, NULL, NULL, NULL)", path, digest)
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).unlink(missing_ok=True)
            os.link(Path(target).resolve(), path)
        except OSError:
            self.write(path, lambda draft: shutil.copyfile(target, draft))

    def remove(self, path: StrPath) -> None:
        """Delete a file that holds what a run wrote there."""
        if os.path.lexists(path) and self.is_own(path):
            Path(path).unlink()

    def _seen(self, path: StrPath) -> tuple[str, str] | None:
        return self._run("SELECT stamp, digest FROM seen WHERE path = ?", path).fetchone()

    def _run(self, statement: str, path: StrPath, *values: object) -> sqlite3.Cursor:
        return self._database.execute(statement, (os.fsencode(self.key(path)), *values))


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _is_cut(path: Path, whole: Path) -> bool:
    """Whether a file is a PNG with no end, or the start of `whole` up to the middle of a line."""
    stump = path.read_bytes()
    if stump.startswith(b"\x89PNG"):
        return _PNG_END not in stump
    with whole.open("rb") as file:
        return file.read(len(stump)) == stump and stump[-1:] not in b"\n" and file.read(1) != b"\n"


def _stamp(path: StrPath) -> str:
    status = os.stat(path)  # noqa: PTH116
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _hash_file(path: StrPath) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
