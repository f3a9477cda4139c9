import csv
import io

import openpyxl
import pytest

from regioncli.errors import UsageError
from regioncli.reports.decisions import Decision, read_decisions

ROWS = [
    ["image", "annotation", "confidence", "message", "decision"],
    ["café.jpg", 1234567, 0.5, "holes, filled", "revert"],
    ["b.jpg", 2, 0.7, "", ""],
    ["'=c.jpg", 0, 0.9, "", "keep"],
]
EXPECTED = [Decision("café.jpg", "1234567", "revert"), Decision("=c.jpg", "0", "keep")]


def table(rows=ROWS, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


SAVED = {
    "plain": table().encode(),
    "Excel UTF-8": table().encode("utf-8-sig"),
    "German Excel": table(delimiter=";").replace("0.", "0,").replace("1234567", "1.234.567").encode("cp1252"),
    "Unicode text": table(delimiter="\t").encode("utf-16"),
    "old Mac": table(lineterminator="\r", quoting=csv.QUOTE_ALL).replace("é", "e\u0301").encode(),
    "title and blank rows": ("sep=,\nReview of May,,\n,,\n" + table() + ",,,,\n").encode(),
    "typed by hand": table().replace("decision", " Decision ").replace("revert", "REVERT ").encode(),
    "pandas": table([[at, *row] for at, row in enumerate(ROWS)]).replace("1234567", "1234567.0").encode(),
    "two files joined": (table() + table()).encode(),
    "second column": table([[*row[:4], "fix" if row[4] == "keep" else row[4], row[4]] for row in ROWS]).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_the_table_was_saved_it_gives_the_same_decisions(tmp_path, way):
    (tmp_path / "d.csv").write_bytes(SAVED[way])
    assert read_decisions(tmp_path / "d.csv") == EXPECTED


def test_a_workbook_is_read_from_the_sheet_that_has_the_decisions(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet()
    for row in ROWS:
        sheet.append(row)
    book.save(tmp_path / "d.xlsx")
    assert read_decisions(tmp_path / "d.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.csv", "image;status\na.jpg;ok\n", "needs the columns image and decision, but has image, status"),
        ("d.csv", "", "but has none"),
        ("d.csv", "image,decision\na.jpg,keep\nb.jpg,revrt\n", "row 3: 'revrt' is no decision"),
        ("d.csv", "image,decision\na.jpg,keep\na.jpg,revert\n", "rows 2 and 3 say keep and revert of a.jpg"),
        ("d.csv", "image,decision\n,revert\n", "names no image"),
        ("d.csv", 'image,decision\n"a.jpg,keep\nb.jpg,revert\n', "stray quotation mark"),
        ("d.csv", "image,note,decision\na.jpg,one,,revert\n", "more cells than the header"),
        ("d.xlsx", "image,decision\n", "no readable workbook"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused_by_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        read_decisions(tmp_path / name)
