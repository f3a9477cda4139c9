import shutil

import pytest

from tests.reports import browsers

PROGRAMS = {"chromium": ["chromium"], "firefox": ["firefox-esr", "firefox"]}


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    if not (program := next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)):
        pytest.skip(f"there is no {request.param} on the PATH")
    with getattr(browsers, request.param)(program, tmp_path_factory.mktemp(request.param)) as session:
        yield session


@pytest.fixture
def visit(browser):
    """Opens a page from disk in a new tab."""
    with browser() as visit:
        yield visit
