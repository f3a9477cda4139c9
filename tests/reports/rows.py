"""Pages made of rows, with no run."""

from benchmarks.small_inputs import disc_image, disc_region, rough_disc
from regioncli.reports.review.previews import encode_previews, view
from regioncli.reports.tables import Report
from regioncli.reports.writing import write_report


def write_page(folder, rows, command="refine"):
    columns = [name for name in {name: None for row in rows for name in row} if name not in ("preview", "moment")]
    write_report(Report(command, columns, lambda: rows, {"method": "adaptive"}), ".html", folder / "review.html")
    return folder / "review.html"


def write_previews(path, views=None):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode_previews(views or [view(disc_image(), rough_disc(), disc_region())]))


def pictured_rows(folder, count, views=None):
    write_previews(folder / "review_files/0.js", views)
    return [
        {"image": f"{n}.png", "status": "ok", "confidence": n / count, "preview": ["review_files/0.js", 0]}
        for n in range(count)
    ]


def track_rows(confidences, areas=None, number=1):
    """One object, given in the first frame, and lost where its confidence is 0."""
    return [
        {
            "frame": f"shot_{100 + n}.jpg",
            "object": number,
            "status": "given" if n == 0 else "ok" if sure else "lost",
            "area": areas[n] if areas else 500 * bool(sure),
            "confidence": 1.0 if n == 0 else float(sure),
            "divergence": 1 - float(sure),
            "moment": ["clip", n, n == 0],
        }
        for n, sure in enumerate(confidences)
    ]
