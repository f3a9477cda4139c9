"""The review page, opened from disk in each browser."""

import shutil

import numpy as np
import pytest

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from regioncli.reports.review import page as review
from regioncli.reports.review.previews import object_views, view
from regioncli.results import Patch
from tests.batch.running import invoke
from tests.reports.rows import pictured_rows, track_rows, write_page, write_previews

MARKUP = "</script><img src=x onerror=\"document.title='run'\">{{ 1 + 1 }}"
OBJECTS = [
    {"image": image, "annotation": number, "label": label, "status": "ok", "confidence": sure, "fingerprint": "abc"}
    for image, number, label, sure in [
        ("street.jpg", 1, "car", 0.5),
        ("=a,b.jpg", 12, "carrot", 0.6),
        ("street.jpg", 123, "cart", 0.9),
    ]
]


def names(tab):
    return tab.texts("article h2")


def marks(tab):
    return tab.run("[...document.querySelectorAll('article')].map((card) => card.dataset.mark)")


def is_clear_of_the_toolbar(tab, selector):
    box = tab.box(selector)
    return tab.box("#toolbar")["bottom"] <= box["top"] + 1 and box["bottom"] <= tab.run("innerHeight") + 1


def test_a_resumed_run_gives_a_page_that_stands_alone_with_all_its_pictures(tmp_path, monkeypatch, visit):
    monkeypatch.chdir(tmp_path)
    for name in ("first", "second"):
        for folder, pixels in (("images", disc_image()), ("masks", rough_disc()), ("truth", disc_region())):
            save(tmp_path / folder / f"{name}.png", pixels)
        options = "--truth", "truth", "--report", "pages/a #1.html"
        assert invoke("refine", "images", "masks", "-o", "out", *options).exit_code == 0
    tab = visit((tmp_path / "pages/a #1.html").rename(tmp_path / "moved.html"))
    assert names(tab) == ["first.png", "second.png"]
    tab.wait_for_pictures(16)
    assert tab.texts(".current figcaption") == ["before", "after", "errors before", "errors after"]
    assert "method adaptive date 20" in tab.text("#run") and not tab.is_shown("#missing")


def test_failures_come_first_and_the_items_that_got_worse_are_counted_marked_and_a_click_away(tmp_path, visit):
    scores = {"better": (0.5, 0.9, 0.7), "worse": (0.9, 0.85, 0.95), "worst": (0.9, 0.6, 0.99)}
    rows = [
        {"image": name, "status": "ok", "confidence": sure, "confidence_before": 1 - sure}
        | {"iou_before": before, "iou_after": after}
        for name, (before, after, sure) in scores.items()
    ]
    tab = visit(write_page(tmp_path, [*rows, {"image": MARKUP, "status": "failed", "message": MARKUP}]))
    assert names(tab) == [MARKUP, "better", "worse", "worst"] and tab.texts("article.failed .message") == [MARKUP]
    assert not tab.texts("img") and tab.run("document.title") == "regioncli refine"
    assert "failed 1 ok 3 doubtful 1 got worse 2" in tab.text("#totals")
    tab.choose("#sort", "confidence_before")
    assert names(tab) == ["worst", "worse", "better", MARKUP]
    tab.click("[data-shows=worse]")
    assert names(tab) == ["worst", "worse"] and len(tab.texts("[data-tag=worse]")) == 2
    assert tab.text(".current [data-fact=iou] dd") == "0.9 → 0.6 (\N{MINUS SIGN}0.3)"


def test_marks_by_key_and_mouse_are_remembered_and_saved(tmp_path, visit):
    tab = visit(write_page(tmp_path, OBJECTS))
    tab.press("1", "j", "3", "2", "j", "x", "x")
    assert marks(tab) == ["keep", "revert", ""]
    tab.click("article:last-child [value=fix]")
    tab.reload()
    assert tab.save().decode("utf-8-sig").splitlines() == [
        "image,annotation,fingerprint,decision",
        "street.jpg,1,abc,keep",
        '"\'=a,b.jpg",12,abc,revert',
        "street.jpg,123,abc,fix",
    ]
    tab.choose("#show", "marked revert")
    assert names(tab) == ["=a,b.jpg"]


def test_two_tabs_share_their_marks(tmp_path, visit):
    first, second = visit(path := write_page(tmp_path, OBJECTS)), visit(path)
    first.press("1")
    second.press("j", "2")
    first.press("End", "3")
    second.wait("document.querySelectorAll('[data-mark=keep], [data-mark=revert], [data-mark=fix]').length === 3")
    first.reload()
    assert marks(first) == ["keep", "revert", "fix"]


def test_a_new_run_starts_with_its_own_decisions_and_offers_old_marks_of_unchanged_items(tmp_path, visit):
    tab = visit(write_page(tmp_path, OBJECTS))
    tab.press("2", "j", "2")
    write_page(tmp_path, [OBJECTS[0], OBJECTS[1] | {"fingerprint": "new"}, OBJECTS[2] | {"decision": "keep"}])
    tab.reload()
    assert marks(tab) == ["", "", "keep"]
    tab.click("#earlier button")
    assert marks(tab) == ["revert", "", "keep"] and not tab.is_shown("#earlier")


def test_a_key_marks_the_card_on_screen_and_no_control_that_was_clicked_takes_it(tmp_path, visit):
    tab = visit(write_page(tmp_path, pictured_rows(tmp_path, 20)))
    tab.click("#descending")
    tab.choose("#sort", "confidence")
    tab.press("ArrowDown", "Space")
    tab.click(".current [value=keep]")
    tab.press("ArrowDown", "Space")
    assert names(tab)[0] == "19.png" and marks(tab)[:4] == ["", "keep", "fix", ""]
    tab.run("scrollTo(0, 3500)")
    tab.press("2")
    box = tab.box("article[data-mark=revert]")
    assert box["bottom"] > 100 and box["top"] < 700


def test_a_filter_takes_exactly_one_label_or_id_and_an_image_shows_all_its_objects(tmp_path, visit):
    squares = [Patch(5, left, np.ones((side, side), bool)) for left, side in ((5, 30), (60, 10))]
    write_previews(tmp_path / "review_files/0.js", object_views(disc_image(), squares, squares, [None, None]))
    rows = [row | {"preview": ["review_files/0.js", at // 2]} for at, row in enumerate(OBJECTS)]
    tab = visit(write_page(tmp_path, rows))
    for control, text, labels in [
        ("#search", "Car", ["car"]),
        ("#search", "carr", ["carrot"]),
        ("#search", "", ["car", "carrot", "cart"]),
        ("#only-annotation", "12", ["carrot"]),
        ("#only-annotation", "", ["car", "carrot", "cart"]),
    ]:
        tab.type(control, text)
        assert tab.texts(".label") == labels
    tab.choose("#only-label", "car")
    tab.click(".together")
    tab.wait_for_pictures(4, "#scene img")
    assert tab.texts(".label") == ["car", "cart"]
    tab.click("#scene rect:last-child")
    assert tab.texts(".current .label") == ["cart"]
    tab.click("#scene button")
    assert tab.texts(".label") == ["car"]


def test_ten_thousand_items_load_pictures_as_needed_and_say_when_the_folder_is_gone(tmp_path, monkeypatch, visit):
    monkeypatch.setattr(review, "_EMBEDDED_BYTES", 50_000)
    for number in range(100):
        write_previews(tmp_path / f"a #1_files/{number}.js")
    rows = [
        {"image": f"{n}.png", "status": "ok", "confidence": n / 10_000, "preview": [f"a #1_files/{n // 100}.js", 0]}
        for n in range(10_000)
    ]
    tab = visit(path := write_page(tmp_path, rows))
    assert path.stat().st_size < 1_000_000 and len(names(tab)) == 30
    tab.press("End")
    assert tab.text(".current h2") == "9999.png"
    tab.wait_for_pictures(40)
    assert not tab.is_shown("#missing")
    (tmp_path / "sent").mkdir()
    tab = visit(shutil.copy(path, tmp_path / "sent/review.html"))
    tab.wait("!document.getElementById('missing').hidden")
    assert "a #1_files" in tab.text("#missing") and tab.box("#missing")["top"] < 50


@pytest.mark.parametrize("size", [(1280, 700), (640, 700), (420, 700)])
def test_the_current_card_is_never_covered_and_fits_the_window_when_zoomed(tmp_path, visit, size):
    before, after = np.zeros((2, 900, 1200), bool)
    before[50:850, 50:1150] = after[50:850, 50:1150] = after[30:50, 900:940] = True
    tab = visit(write_page(tmp_path, pictured_rows(tmp_path, 8, [view(before, before, after, after)])), size)
    for key in ("End", "k", "k", "k", "Enter", "j", "z"):
        tab.press(key)
        assert is_clear_of_the_toolbar(tab, ".current")
    assert tab.run("document.documentElement.scrollWidth <= innerWidth")
    tab.wait_for_pictures(8, ".current img")
    assert tab.run("document.querySelector('.current img').naturalWidth") == 150
    assert tab.box(".current .stack")["height"] > 200 and "at x 8" in tab.text(".current figcaption")


@pytest.mark.parametrize("size", [(1280, 800), (420, 800)])
def test_a_clip_is_followed_through_time_under_its_plot(tmp_path, visit, size):
    dip = 0.95 - 0.7 * np.exp(-(((np.arange(60) - 41) / 3) ** 2))
    write_previews(tmp_path / "review_files/0.js", [view(disc_image(), None, disc_region())])
    rows = [*track_rows(dip), *track_rows([0.9] * 50 + [0] * 10, [500] * 49 + [20] + [0] * 10, number=2)]
    rows = [row | {"preview": ["review_files/0.js", 0]} for row in sorted(rows, key=lambda row: row["frame"])]
    tab = visit(write_page(tmp_path, rows, "track-roi"), size)
    assert tab.texts(".current figcaption")[0] == "object 2, as seen in shot_148.jpg"
    assert tab.texts("#suggested button") == ["shot_141.jpg"] and tab.texts("#losses button") == ["shot_150.jpg"]
    tab.press("ArrowLeft", "ArrowLeft")
    assert tab.text(".current h2") == "shot_148.jpg" and is_clear_of_the_toolbar(tab, ".current")
    assert tab.box("#plot")["top"] >= 0 and tab.box("#plot .frame")["height"] >= 12
    assert tab.texts("#plot .frame")[0] == "shot_100.jpg"
    tab.run("scrollTo(0, 0)")
    tab.click("#suggested button")
    tab.press("ArrowRight")
    assert tab.text(".current h2") == "shot_142.jpg" and tab.text(".current [data-fact=confidence] dd") == "0.324"


def test_the_saved_decisions_are_applied_and_the_next_page_shows_them(tmp_path, monkeypatch, visit):
    monkeypatch.chdir(tmp_path)
    for name in ('=é, "a"', "b"):
        save(tmp_path / f"images/{name}.png", disc_image())
        save(tmp_path / f"masks/{name}.png", rough_disc())
    command = "refine", "images", "masks", "-o", "out", "--report", "review.html", "--jobs", 1
    assert invoke(*command).exit_code == 0
    tab = visit(tmp_path / "review.html")
    tab.press("2", "j", "3")
    (tmp_path / "decisions.csv").write_bytes(saved := tab.save())
    result = invoke(*command, "--decisions", "decisions.csv")
    assert (result.exit_code, result.stderr) == (0, "")
    assert (tmp_path / 'out/=é, "a".png').read_bytes() == (tmp_path / 'masks/=é, "a".png').read_bytes()
    tab.reload()
    assert tab.texts(".current figcaption") == ["before", "after (not used)"] and tab.save() == saved
    assert "reverted 1" in tab.text("#totals") and "masks masks" in tab.text("#run")
