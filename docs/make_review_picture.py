"""Make docs/review-page.jpg from the sample data. It needs the `test` extra and Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
COMMAND = ["refine", "images", "instances.json", "-o", "refined.json", "--report", "review.html"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree(DOCS.parent / "sample_data/images", Path(folder, "images"))
        shutil.copy(DOCS.parent / "sample_data/instances.json", folder)
        subprocess.run([sys.executable, "-m", "regioncli", *COMMAND], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 720}, offline=True)
        page.goto(Path(folder, "review.html").as_uri())
        page.keyboard.press("1")
        page.screenshot(path=DOCS / "review-page.jpg", quality=70)


if __name__ == "__main__":
    main()
