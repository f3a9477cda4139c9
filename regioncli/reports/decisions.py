"""Reading a reviewer's decisions: the file that the review page saves, or a report with a `decision` column added."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from regioncli.errors import UsageError

CHOICES = ("keep", "revert", "fix")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets write
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_THE_HEADER = 30
_WHOLE_NUMBER = re.compile(r"\d+(\.0+|,0{1,2})|\d{1,3}([,. \u00a0\u202f]\d{3})+")

Table = Iterator[Sequence[str]]


@dataclass(frozen=True)
class Decision:
    """`annotation` is blank for a whole image, and `fingerprint` if the file has none."""

    image: str
    annotation: str
    choice: str
    fingerprint: str = ""
    line: int = field(default=0, compare=False, repr=False)

    @property
    def item(self) -> str:
        return f"{self.image}, annotation {self.annotation}" if self.annotation else self.image


def read_decisions(path: Path) -> list[Decision]:
    """The rows that bear a decision, once each. A file that leaves any doubt is refused."""
    try:
        header_line, header, rows = _find_header(path)
        found = [_decision(path, line, header, row) for line, row in enumerate(rows, header_line + 1)]
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror or error})") from error
    except csv.Error as error:
        raise UsageError(f"{path}: it is no whole CSV table ({error}); look for a stray quotation mark") from error
    decisions: dict[tuple[str, ...], Decision] = {}
    for decision in filter(None, found):
        first = decisions.setdefault((decision.image, decision.annotation, decision.fingerprint), decision)
        if first.choice != decision.choice:
            raise UsageError(
                f"{path}: rows {first.line} and {decision.line} say {first.choice} and {decision.choice} "
                f"of {decision.item}; delete one"
            )
    return list(decisions.values())


def plain_name(name: object) -> str:
    """A name or id as it is compared: without what the report or a spreadsheet does to it on the way."""
    text = unicodedata.normalize("NFC", str(name)).encode(errors="backslashreplace").decode()
    return text.strip().lstrip("'").strip()


def plain_id(name: object) -> str:
    """Also without the decimals or the thousands separators that a spreadsheet gives a number."""
    text = plain_name(name)
    if number := _WHOLE_NUMBER.fullmatch(text):
        return text.removesuffix(number[1]) if number[1] else re.sub(r"\D", "", text)
    return text


def _find_header(path: Path) -> tuple[int, list[str], Table]:
    """The first row that names both columns tells the delimiter or the sheet, and lies below any title."""
    nearest: list[str] = []
    for rows in _sheets(path) if path.suffix.lower() in _WORKBOOKS else _text_tables(path):
        for line, row in enumerate(islice(rows, _ROWS_ABOVE_THE_HEADER), 1):
            header = [plain_name(cell).casefold() for cell in row]
            if {"image", "decision"} <= {*header}:
                return line, header, rows
            nearest = max(nearest, header, key=lambda names: ("image" in names, len(names)))
    raise UsageError(
        f"{path}: it needs the columns image and decision, but has {', '.join(nearest)[:200] or 'none'}; save it "
        "from the review page of refine, or add a column named decision to a copy of the report"
    )


def _text_tables(path: Path) -> Iterator[Table]:
    from charset_normalizer import from_bytes

    text = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1, steps=1).best()
    if text is None:
        raise UsageError(f"{path}: it is not text in a known encoding; save it as CSV UTF-8")
    for delimiter in _DELIMITERS:
        yield csv.reader(io.StringIO(str(text), newline=""), delimiter=delimiter, skipinitialspace=True)


def _sheets(path: Path) -> Iterator[Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except CalamineError as error:
        raise UsageError(f"{path}: it is no readable workbook ({error}); save it as CSV") from error
    for sheet in sheets:
        yield ([str(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False))


def _decision(path: Path, line: int, header: Sequence[str], row: Sequence[str]) -> Decision | None:
    cells = dict(zip(header, map(plain_name, row), strict=False))
    where = f"{path}, row {line}"
    if any("\n" in cell and re.search(rf"\W({'|'.join(CHOICES)})\s*$", cell, re.I | re.M) for cell in row):
        raise UsageError(f"{where}: a cell runs on over other rows; look for a stray quotation mark")
    if any(cell.strip().casefold() in CHOICES for cell in row[len(header) :]):
        raise UsageError(f"{where}: it has more cells than the header; quote a name that holds a comma")
    # A report made with --decisions has the column already, and may be given a second one, which then counts.
    words = [plain_name(cell) for name, cell in zip(header, row, strict=False) if name == "decision"]
    word = next(filter(None, reversed(words)), "")
    if word.casefold() in ("", "decision"):
        return None
    if word.casefold() not in CHOICES:
        raise UsageError(f"{where}: {word!r} is no decision; write keep, revert or fix, or leave it blank")
    if not cells.get("image"):
        raise UsageError(f"{where}: it says {word} but names no image")
    annotation, fingerprint = plain_id(cells.get("annotation", "")), cells.get("fingerprint", "").lower()
    return Decision(cells["image"], annotation, word.casefold(), fingerprint, line)
