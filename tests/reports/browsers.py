"""Chromium and Firefox behind the few actions that the tests need. Keys and clicks are real input events."""

import json
import time
from contextlib import contextmanager

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WIDE = 1280, 800


class Tab:
    """What both browsers do alike, given `run`, which evaluates a JavaScript expression."""

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => node.textContent)")

    def text(self, selector):
        return " ".join(self.run(f"document.querySelector({json.dumps(selector)}).innerText").split())

    def box(self, selector):
        return self.run(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def is_shown(self, selector):
        return self.box(selector)["height"] > 0

    def wait(self, condition):
        wait_until(lambda: self.run(f"Boolean({condition})"), condition)

    def wait_for_pictures(self, count, selector="img"):
        self.wait(f"[...document.querySelectorAll('{selector}')].filter((img) => img.naturalWidth).length === {count}")


def wait_until(condition, what):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.02)


class ChromiumTab(Tab):
    def __init__(self, page):
        self._page = page
        self.run, self.click, self.reload = page.evaluate, page.click, page.reload
        self.choose, self.type = page.select_option, page.fill

    def press(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)

    def save(self):
        with self._page.expect_download() as saved:
            self.press("s")
        assert saved.value.suggested_filename == "decisions.csv"
        return saved.value.path().read_bytes()


class FirefoxTab(Tab):
    def __init__(self, driver, handle, downloads):
        self._firefox, self._handle, self._downloads = driver, handle, downloads

    @property
    def _driver(self):
        if self._firefox.current_window_handle != self._handle:
            self._firefox.switch_to_window(self._handle)
        return self._firefox

    def _find(self, selector):
        return self._driver.find_element("css selector", selector)

    def run(self, expression):
        return self._driver.execute_script(f"return {expression}", sandbox=None)

    def click(self, selector):
        self._find(selector).click()

    def reload(self):
        self._driver.refresh()

    def choose(self, selector, value):
        self.click(f"{selector} option[value={json.dumps(value)}]")

    def type(self, selector, text):
        self.click(selector)
        self.run("document.activeElement.select()")
        self.press("Backspace", *text)

    def press(self, *keys):
        from marionette_driver.keys import Keys

        sequence = self._driver.actions.sequence("key", "keyboard")
        for key in keys:
            code = (
                key
                if len(key) == 1
                else getattr(Keys, key.replace("Arrow", "Arrow_").replace("space", "_space").upper())
            )
            sequence.key_down(code).key_up(code)
        sequence.perform()

    def save(self):
        self.press("s")
        path = self._downloads / "decisions.csv"
        wait_until(lambda: path.exists() and path.stat().st_size, "the download")
        saved = path.read_bytes()
        path.unlink()
        return saved


@contextmanager
def chromium(program, scratch):
    """Yields `session`, a context that gives `visit(path, size)`. Nothing may fail in it or ask for the network."""
    from playwright.sync_api import sync_playwright

    @contextmanager
    def session():
        context, troubles = browser.new_context(offline=True), []
        context.on("weberror", lambda error: troubles.append(error.error))
        context.on("request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or troubles.append(asked))

        def visit(path, size=WIDE):
            page = context.new_page()
            page.set_viewport_size({"width": size[0], "height": size[1]})
            page.goto(path.as_uri())
            return ChromiumTab(page)

        with context:
            yield visit
        assert not troubles

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield session


@contextmanager
def firefox(program, scratch):
    """The same through Marionette, which is built into Firefox, with name lookups switched off."""
    from marionette_driver.marionette import Marionette

    preferences = {"network.dns.disabled": True, "browser.download.folderList": 2, "browser.download.dir": str(scratch)}
    preferences |= {"browser.download.alwaysOpenPanel": False, "dom.ipc.processPrelaunch.enabled": False}
    log = str(scratch / "firefox.log")
    driver = Marionette(bin=program, port=0, headless=True, prefs=preferences, workspace=str(scratch), gecko_log=log)

    @contextmanager
    def session():
        def visit(path, size=WIDE):
            tab = FirefoxTab(driver, driver.open("tab", focus=True)["handle"], scratch)
            tab._driver.set_window_rect(width=size[0], height=size[1] + 85)  # the browser's own bars
            driver.navigate(path.as_uri())
            return tab

        yield visit
        for handle in set(driver.window_handles) - {home}:
            driver.switch_to_window(handle)
            driver.close()
        driver.switch_to_window(home)

    try:
        driver.start_session()
        home = driver.current_window_handle
        yield session
    finally:
        driver.cleanup()
