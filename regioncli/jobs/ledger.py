"""What earlier runs did: which files they wrote, from what, and with which report rows.

It is an SQLite file, whose transactions survive a kill and whose lock keeps a second run out.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from regioncli import __version__
from regioncli.errors import InputError, RegionError
from regioncli.files.atomic import replacing
from regioncli.files.names import STATE_NAME, StrPath

FORMAT = 1

_EMPTY = hashlib.sha256().hexdigest()[:32]
_TABLES = (
    "seen (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT)",
    "written (path BLOB, digest TEXT, PRIMARY KEY (path, digest))",
    "records (name BLOB PRIMARY KEY, value TEXT)",
)


def state_beside(output: Path) -> Path:
    """Where the ledger of a single output file lies. A folder's lies inside it, as `STATE_NAME`."""
    return output.with_name(f".{output.name}{STATE_NAME}")


class Ledger:
    """Get one from `open_ledger`. Use it from one thread at a time."""

    def __init__(self, database: sqlite3.Connection, folder: Path, force: bool) -> None:
        self._database, self._force = database, force
        self._folder = folder.resolve()
        self._prefixes: dict[str, bytes] = {}

    def get(self, name: str) -> Any:
        """The record stored under `name`, or None."""
        found = self._database.execute("SELECT value FROM records WHERE name = ?", [os.fsencode(name)]).fetchone()
        return found and json.loads(found[0])

    def put(self, name: str, value: Any) -> None:
        """Store anything that JSON can hold."""
        self._database.execute("REPLACE INTO records VALUES (?, ?)", [os.fsencode(name), json.dumps(value)])
        self._database.commit()

    def signature(self, recipe: str, inputs: Iterable[StrPath | None]) -> str:
        """A digest that changes with the version, with `recipe` and with the content of any input."""
        parts = [__version__, recipe, *(str(path and self.digest(path)) for path in inputs)]
        return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]

    def digest(self, path: StrPath) -> str | None:
        """A digest of a file's content, or None if it cannot be read. It is read only if it was touched since."""
        try:
            stamp, key = _stamp(path), self.key(path)
            seen = self._database.execute("SELECT stamp, digest FROM seen WHERE path = ?", [key]).fetchone()
            if seen and seen[0] == stamp:
                return seen[1]
            digest = _hash_file(path)
        except OSError:
            return None
        self._database.execute("REPLACE INTO seen VALUES (?, ?, ?)", [key, stamp, digest])
        return digest

    def written(self, path: StrPath) -> list[str]:
        """The digests of what was last written to `path`: two if a run was killed while replacing it."""
        return [row[0] for row in self._database.execute("SELECT digest FROM written WHERE path = ?", [self.key(path)])]

    def is_own(self, path: StrPath) -> bool:
        """Whether `path` still holds what a run wrote there."""
        return self.digest(path) in self.written(path)

    def was_edited_from(self, path: StrPath, data: bytes) -> bool:
        """Whether `path` is someone's correction of this very `data`, so that there is nothing new to write."""
        return not self.may_replace(path) and hashlib.sha256(data).hexdigest()[:32] in self.written(path)

    def holds_data(self, path: StrPath) -> bool:
        """Whether there is a file to keep. An output of no bytes, as a power cut leaves, is nobody's correction."""
        is_emptied = self.digest(path) == _EMPTY and (written := self.written(path)) and _EMPTY not in written
        return os.path.lexists(path) and not is_emptied

    def may_replace(self, path: StrPath) -> bool:
        return self._force or not self.holds_data(path) or self.is_own(path)

    def check_replaceable(self, path: StrPath) -> None:
        """Refuse to lose a file that came from elsewhere or was edited, unless forced."""
        if not self.may_replace(path):
            found = "was edited after regioncli wrote it" if self.written(path) else "was not written by regioncli"
            raise InputError(f"{path}: it {found}, so it is kept; move it away, or give --force to replace it")

    @contextmanager
    def writing(self, path: StrPath, *, checked: bool = False) -> Iterator[Path]:
        """Yield a file to write, which then replaces `path`, if that is allowed or was `checked` by the caller."""
        key = self.key(path)
        with replacing(path) as draft:
            yield draft
            digest = _hash_file(draft)
            if not checked and digest != self.digest(path):
                self.check_replaceable(path)
            # Recorded before the rename, so that a kill between the two never leaves a file of unknown origin.
            self._database.execute("REPLACE INTO written VALUES (?, ?)", [key, digest])
            self._database.commit()
        self._database.execute("DELETE FROM written WHERE path = ? AND digest != ?", [key, digest])
        self._database.execute("REPLACE INTO seen VALUES (?, ?, ?)", [key, _stamp(path), digest])

    def write(self, path: StrPath, data: bytes) -> None:
        with self.writing(path) as draft:
            draft.write_bytes(data)

    def key(self, path: StrPath) -> bytes:
        """A file inside the ledger's folder goes by its relative name, so that the folder can be moved."""
        folder, separator, name = str(path).rpartition(os.sep)
        folder += separator
        if folder not in self._prefixes:
            real = Path(folder).resolve()
            known_as = real.relative_to(self._folder) if real.is_relative_to(self._folder) else real
            self._prefixes[folder] = os.fsencode(f"{known_as}/")
        return self._prefixes[folder] + os.fsencode(name)


@contextmanager
def open_ledger(state: Path, *, force: bool = False, dry_run: bool = False) -> Iterator[Ledger]:
    """Open and lock the ledger in the file `state`. A dry run works on a copy in memory."""
    try:
        with closing(_connect(state, dry_run)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] not in (0, FORMAT):
                raise sqlite3.DatabaseError("it has another version's format")
            for table in _TABLES:
                database.execute(f"CREATE TABLE IF NOT EXISTS {table} WITHOUT ROWID")
            database.execute(f"PRAGMA user_version = {FORMAT}")
            database.commit()
            yield Ledger(database, state.parent, force)
            database.commit()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise RegionError(f"{state.parent}: another run is writing here and holds the lock; try later") from error
        raise RegionError(f"{state}: progress cannot be saved ({error}); check free space and permissions") from error
    except sqlite3.DatabaseError as error:
        raise RegionError(f"{state}: the saved state is unusable ({error}); delete it and give --force") from error


def _connect(state: Path, dry_run: bool) -> sqlite3.Connection:
    if dry_run:
        copy = sqlite3.connect(":memory:", check_same_thread=False)
        if state.exists():
            with closing(sqlite3.connect(state, timeout=0.2)) as saved:
                saved.execute("PRAGMA user_version")  # fails while locked, where a backup would wait forever
                saved.backup(copy)
        return copy
    state.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(state, timeout=0.2, check_same_thread=False)
    database.execute("PRAGMA synchronous = OFF")
    database.execute("BEGIN EXCLUSIVE")
    database.execute("PRAGMA locking_mode = EXCLUSIVE")  # set second, so that of two runs that start at once one wins
    return database


def _stamp(path: StrPath) -> str:
    status = os.stat(path)  # noqa: PTH116
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _hash_file(path: StrPath) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
