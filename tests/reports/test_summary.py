import pytest

from regioncli.reports.review.clips import describe_clips
from regioncli.reports.review.summary import figures
from regioncli.reports.tables import Report
from tests.reports.rows import track_rows


def advised(rows):
    return [rows[index]["moment"][1] for index in describe_clips(rows)[0]["suggested"]]


def test_empty_masks_do_not_raise_the_means():
    rows = [
        {"status": "ok", "confidence": 0.6, "iou_before": 0.5, "iou_after": 0.7},
        {"status": "empty", "confidence": 1.0, "iou_before": 1.0, "iou_after": 1.0},
    ]
    shown = {figure.title: figure.value for figure in figures(Report("refine", [*rows[0]], list), rows)}
    assert (shown["mean confidence"], shown["mean IoU"]) == ("0.600", "0.500 → 0.700 (+0.200)")


def test_a_keyframe_is_advised_for_a_long_dip_before_a_glitch():
    assert advised(track_rows([0.9] * 20 + [0.3] + [0.9] * 49 + [0.4] * 11 + [0.9] * 19)) == [75]


@pytest.mark.parametrize(
    "rows",
    [
        track_rows([0.95, 0.93, 0.84, 0.9] * 10),
        track_rows([0.72, 0.7, 0.74] * 10),
        track_rows([0.9] * 20 + [0.7, 0.5, 0.3] + [0] * 20, [500] * 20 + [300, 150, 40] + [0] * 20),
        track_rows([1]),
    ],
    ids=["tracked well", "thin throughout", "leaves", "one frame"],
)
def test_no_keyframe_is_advised_where_none_would_help(rows):
    assert advised(rows) == []


@pytest.mark.parametrize("is_there", [False, True])
def test_truth_tells_whether_a_lost_object_is_still_there(is_there):
    rows = track_rows([0.9] * 20 + [0] * 5)
    rows = [row | {"j": float(row["status"] != "lost" or not is_there)} for row in rows]
    assert advised(rows) == ([22] if is_there else [])
