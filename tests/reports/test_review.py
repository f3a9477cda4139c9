import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from regioncli.reports.review import page as review
from regioncli.reports.review.previews import encode_previews, view
from regioncli.reports.tables import Report, write_report
from tests.batch.running import invoke

MARKUP = "</script><img src=x onerror=\"document.title='run'\">{{ 1 + 1 }}"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page from disk. Afterwards, nothing may have failed or asked for the network."""
    tab, troubles = browser.new_context(offline=True).new_page(), []
    tab.on("pageerror", lambda error: troubles.append(error))
    tab.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or troubles.append(request))
    yield lambda path: tab.goto(path.as_uri()) and tab
    tab.context.close()
    assert not troubles


def write(folder, rows, columns=("image", "status", "label", "confidence", "area")):
    write_report(Report("refine", columns, lambda: rows), ".html", folder / "review.html")
    return folder / "review.html"


def names(tab):
    return tab.locator("article h2").all_text_contents()


def wait_for_pictures(tab, count):
    tab.wait_for_function(f"[...document.images].filter((image) => image.naturalWidth).length === {count}")


def test_a_resumed_run_gives_a_page_that_stands_alone_with_all_its_pictures(tmp_path, monkeypatch, visit):
    monkeypatch.chdir(tmp_path)
    for name in ("first", "second"):
        for folder, pixels in (("images", disc_image()), ("masks", rough_disc()), ("truth", disc_region())):
            save(tmp_path / folder / f"{name}.png", pixels)
        options = "--method", "kde", "--truth", "truth", "--report", "pages/a #1.html"
        assert invoke("refine", "images", "masks", "-o", "out", *options).exit_code == 0
    tab = visit((tmp_path / "pages/a #1.html").rename(tmp_path / "moved.html"))
    assert names(tab) == ["first.png", "second.png"]
    wait_for_pictures(tab, 16)
    assert tab.locator(".current figcaption").all_text_contents() == [
        "before",
        "after",
        "errors before",
        "errors after",
    ]
    assert "mean iou after" in tab.inner_text("#totals")


def test_items_come_least_confident_first_and_can_be_sorted_filtered_ticked_and_saved(tmp_path, visit):
    rows = [
        {"image": "f10", "status": "ok", "label": "cat", "confidence": 0.9, "area": 30},
        {"image": "f2", "status": "ok", "label": "dog", "confidence": 0.2, "area": 100},
        {"image": "f1", "status": "skipped"},
        {"image": MARKUP, "status": "failed", "label": MARKUP},
    ]
    tab = visit(write(tmp_path, rows))
    assert names(tab) == [MARKUP, "f2", "f10", "f1"] and not tab.locator("img").count()
    for key in ("j", "x", "ArrowDown", "Space"):
        tab.keyboard.press(key)
    with tab.expect_download() as saved:
        tab.keyboard.press("s")
    assert saved.value.path().read_text() == "f10\nf2\n"
    tab.reload()
    tab.check("#only-ticked")
    tab.select_option("#sort", "area")
    assert names(tab) == ["f10", "f2"]
    tab.check("#descending")
    assert names(tab) == ["f2", "f10"]
    tab.fill("#filter", "CAT")
    assert names(tab) == ["f10"] and tab.title() == "regioncli refine"


def test_ten_thousand_items_put_one_page_in_the_document_and_load_pictures_as_needed(tmp_path, monkeypatch, visit):
    monkeypatch.setattr(review, "_EMBEDDED_BYTES", 50_000)
    (tmp_path / "a #1_files").mkdir()
    pictures = encode_previews([view(disc_image(), rough_disc(), disc_region())])
    for number in range(100):
        (tmp_path / f"a #1_files/{number}.js").write_bytes(pictures)
    rows = [
        {"image": f"{n}.png", "status": "ok", "confidence": n / 10_000, "preview": [f"a #1_files/{n // 100}.js", 0]}
        for n in range(10_000)
    ]
    tab = visit(path := write(tmp_path, rows))
    assert path.stat().st_size < 1_000_000 and len(names(tab)) == 30
    tab.keyboard.press("End")
    assert tab.inner_text(".current h2") == "9999.png"
    wait_for_pictures(tab, 40)


def test_a_clip_has_a_plot_that_leads_to_the_frame_most_worth_correcting(tmp_path, visit):
    confidences = 0.98 - 0.7 * np.exp(-(((np.arange(60) - 41) / 3) ** 2))
    rows = [
        {"frame": f"{n}.jpg", "status": "ok", "confidence": sure, "divergence": 1 - sure, "moment": ["clip", n, n == 0]}
        for n, sure in enumerate(confidences.tolist())
    ]
    tab = visit(write(tmp_path, rows, ("frame", "status", "confidence", "divergence")))
    assert [tab.locator(f"#plot {part}").count() for part in ("path", ".keyframe", ".suggested")] == [2, 1, 1]
    tab.keyboard.press("End")
    tab.click("#suggested button")
    assert tab.inner_text(".current h2") == "41.jpg"


def test_a_keyframe_is_suggested_for_a_long_dip_before_a_glitch_and_never_without_doubt():
    doubt = np.zeros(100)
    assert review.suggest(doubt, [0]) == []
    doubt[20], doubt[70:81] = 0.9, 0.6
    assert review.suggest(doubt, [0]) == [75]


def colours(layer):
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(layer.partition(",")[2]))).convert("RGBA"))
    return [tuple(colour) for colour in picture[0, 60::120].tolist()]


def test_the_map_of_errors_tells_extra_missed_and_wrong_ids_apart():
    truth, result = np.array([[0, 1, 2, 3]]), np.array([[1, 0, 3, 3]])
    extra, missed, wrong, right = colours(view(np.zeros((1, 4)), None, result, truth)["afterErrors"])
    assert (extra, missed, wrong, right[3]) == ((255, 60, 40, 255), (60, 170, 255, 255), (255,) * 4, 0)
    layer = view(np.zeros((1, 4)), None, np.array([[7, 7, 7, 9]]), np.array([[1, 1, 2, 2]]), regions=True)[
        "afterErrors"
    ]
    assert [colour[3] for colour in colours(layer)] == [0, 0, 255, 0]
