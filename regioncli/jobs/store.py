"""What earlier runs did, for images and frames alike: from what, with which rows, and into which files.

It is an SQLite file, whose transactions survive a kill and whose lock keeps a second run out.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from regioncli import __version__
from regioncli.datasets.model import Link
from regioncli.errors import InputError, RegionError
from regioncli.files import ledger
from regioncli.jobs.items import Outcome, failed
from regioncli.jobs.migration import migrate
from regioncli.reports.tables import Row

FORMAT = 2
EDITED = {"status": "edited", "message": "the output was edited by hand and is kept"}
WEIGHTS = Path(__file__).parents[1] / "weights"

_TABLES = (
    *ledger.TABLES,
    "records (name BLOB PRIMARY KEY, value TEXT)",
    "memos (name BLOB PRIMARY KEY, signature TEXT, value BLOB)",
    "inherited (digest TEXT PRIMARY KEY)",
)


class Signature(NamedTuple):
    """`basis` covers the settings and the `inputs` that a result follows from; while it holds, so does an edit.

    `full` also covers regioncli's version and weights, the truth and the pictures; it is None for what is never final.
    """

    basis: str
    full: str | None
    inputs: Sequence[str] = ()
    page: str | None = None  # the review page that wants previews; a run without one leaves them be


class Record(NamedTuple):
    """`files` and `previews` are the ledger's keys of what was written."""

    signature: str | None = None
    rows: Sequence[Row] = ()
    files: Sequence[str] = ()
    previews: Sequence[str] = ()
    parts: Sequence[str] = ()
    choices: str | None = None
    page: str | None = None

    @property
    def has_result(self) -> bool:
        return bool(self.files or self.parts) or any(row["status"] not in ("failed", "pending") for row in self.rows)


def hashed(*texts: object) -> str:
    return ledger.digest_of("\0".join(map(str, texts)).encode(errors="surrogatepass"))


class Store:
    """Get one from `open_store`. Names that begin with a slash hold facts about the whole run."""

    def __init__(self, database: sqlite3.Connection, folder: Path, force: bool) -> None:
        self.ledger, self._database, self._force = ledger.Ledger(database, folder, force), database, force
        self._edited: set[str] = set()

    def get(self, name: str) -> Any:
        found = self._database.execute("SELECT value FROM records WHERE name = ?", [os.fsencode(name)]).fetchone()
        return found and json.loads(found[0])

    def put(self, name: str, value: Any) -> None:
        self._database.execute("REPLACE INTO records VALUES (?, ?)", [os.fsencode(name), json.dumps(value)])
        self._database.commit()

    def has(self, key: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM records WHERE name = ?", [os.fsencode(key)]).fetchone())

    def record(self, key: str) -> Record:
        return Record(**self.get(key) or {})

    def keys(self) -> list[str]:
        return [os.fsdecode(name) for (name,) in self._database.execute("SELECT name FROM records") if name[:1] != b"/"]

    def rows(self, key: str) -> Sequence[Row]:
        rows = self.record(key).rows
        return [row | EDITED if row["status"] != "failed" else row for row in rows] if key in self._edited else rows

    def is_edited(self, key: str) -> bool:
        return key in self._edited

    def memo(self, key: str, signature: Signature) -> bytes | None:
        query = "SELECT value FROM memos WHERE name = ? AND signature = ?"
        found = self._database.execute(query, [os.fsencode(key), hashed(signature.basis, self.engine)]).fetchone()
        return found[0] if found and not self._force else None

    @cached_property
    def engine(self) -> str:
        """A digest of regioncli's version and of the weights that it ships."""
        return hashed(__version__, *map(self.ledger.digest, sorted(filter(Path.is_file, WEIGHTS.rglob("*")))))

    def sign(self, recipe: str, inputs: Sequence[str], extras: str = "", extra_inputs: Iterable[str] = ()) -> Signature:
        basis = hashed(recipe, *map(self.ledger.digest, inputs))
        return Signature(basis, hashed(basis, self.engine, extras, *map(self.ledger.digest, extra_inputs)), inputs)

    def is_inherited(self, paths: Iterable[str]) -> bool:
        """Whether a record of format 1, which kept no basis, had seen files of this content."""
        query = "SELECT 1 FROM inherited WHERE digest = ?"
        return all(self._database.execute(query, [each]).fetchone() for each in map(self.ledger.digest, paths) if each)

    def is_current(self, key: str, signature: Signature | None = None, choices: Any = None) -> bool:
        """Whether `key` is done, from these things if given, and its files are there. An edited one counts."""
        record, paths = self.record(key), self.ledger.path
        if self._force or not record.signature or (signature and signature.full != record.signature):
            return False
        if signature and signature.page not in (None, record.page):
            return False
        previews = record.previews if not record.page or (signature and signature.page) else ()
        changed = [path for path in map(paths, record.files) if not self.ledger.is_own(path)]
        if any(map(self.ledger.may_be_cut, changed)) or not all(map(self.ledger.is_own, map(paths, previews))):
            return False
        if changed:
            self._edited.add(key)
        return record.choices == (None if choices is None else repr(choices))

    def commit(
        self, key: str, signature: Signature, outcome: Outcome, twins: Iterable[str] = (), choices: Any = None
    ) -> Sequence[Row]:
        """Write an outcome's files and record it. `twins` are other paths that its files may have taken before."""
        if (previous := self.record(key)).signature:
            self.put(key, previous._replace(signature=None)._asdict())  # a kill from here on must not look finished
        self._edited.discard(key)
        rows, full, files = outcome.rows, signature.full, []
        try:
            for path, content in outcome.files.items():
                if isinstance(content, Link):
                    self.ledger.link(path, content.target)
                elif self.ledger.write(path, content, signature.basis, partial(self._edit_stands, path, signature)):
                    self._edited.add(key)
                files += [self.ledger.key(path)] if os.path.lexists(path) else []
            for path, data in outcome.previews.items():
                Path(path).unlink(missing_ok=True)
                self.ledger.write(path, data)
        except InputError as error:
            place = {name: rows[0][name] for name in ("moment", "time") if rows and name in rows[0]}
            outcome, full = Outcome(rows := [failed(str(error)) | place]), None
        for path in twins if outcome.files else ():
            if path not in outcome.files:
                self.ledger.remove(path)
        if outcome.memo and signature.full:
            made_from = hashed(signature.basis, self.engine)
            self._database.execute("REPLACE INTO memos VALUES (?, ?, ?)", [os.fsencode(key), made_from, outcome.memo])
        previews = list(map(self.ledger.key, outcome.previews))
        record = Record(
            full, rows, files, previews, outcome.parts, None if choices is None else repr(choices), signature.page
        )
        self.put(key, {name: value for name, value in record._asdict().items() if value})
        return rows

    def discard(self, key: str) -> None:
        """Forget a result that would mislead, and delete its files unless they were edited."""
        record = self.record(key)
        for path in map(self.ledger.path, [*record.files, *record.previews]):
            self.ledger.remove(path)
        self._database.execute("DELETE FROM records WHERE name = ?", [os.fsencode(key)])

    def _edit_stands(self, path: str, signature: Signature, basis: str | None) -> bool:
        """It was made from the same things, or has since been copied to the inputs, as a keyframe is."""
        if basis == signature.basis or (basis is None and self.is_inherited(signature.inputs)):
            return True
        return self.ledger.digest(path) in map(self.ledger.digest, signature.inputs)


@contextmanager
def open_store(state: Path | None, *, force: bool = False, dry_run: bool = False) -> Iterator[Store]:
    """Open and lock the store in the file `state`. A dry run works on a copy in memory, and so does one with none."""
    try:
        with closing(_connect(state, dry_run)) as database:
            found = database.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise RegionError(f"{state}: a newer regioncli saved this; upgrade, or write to another folder")
            for table in _TABLES:
                database.execute(f"CREATE TABLE IF NOT EXISTS {table} WITHOUT ROWID")
            if state and found == 1:
                migrate(database, state)
            database.execute(f"PRAGMA user_version = {FORMAT}")
            database.commit()
            yield Store(database, state.parent if state else Path(), force)
            database.commit()
    except sqlite3.OperationalError as error:
        if state and error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise RegionError(f"{state.parent}: another run is writing here and holds the lock; try later") from error
        raise RegionError(f"{state}: progress cannot be saved ({error}); check free space and permissions") from error
    except sqlite3.DatabaseError as error:
        raise RegionError(
            f"{state}: the resume record is unusable ({error}); delete it and run again, which takes over the outputs "
            "that match their results, and keeps and names the others"
        ) from error


def _connect(state: Path | None, dry_run: bool) -> sqlite3.Connection:
    if dry_run or state is None:
        copy = sqlite3.connect(":memory:", check_same_thread=False)
        if state and state.exists():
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
