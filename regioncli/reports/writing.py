"""Writing a report in the format that its name asks for."""

from pathlib import Path

from regioncli.reports.tables import Report, write_table


def write_report(report: Report, suffix: str, file: Path) -> None:
    with file.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        if suffix.lower() == ".html":
            from regioncli.reports.review import write_page

            write_page(report, stream)
        else:
            write_table(report, suffix, stream)


def is_report_like(path: Path, draft: Path) -> bool:
    """Whether a file begins as the report `draft` does, naming the tool or the columns. Those may have been fewer."""
    with path.open("rb") as one, draft.open("rb") as other:
        first, second = one.readline(4096), other.readline(4096)
    columns = first.strip().split(b",")
    return first == second or (
        b"status" in columns and columns[-1] == b"message" and {*columns} <= {*second.strip().split(b",")}
    )
