import pytest

from helpers.browser import Page, start_browser


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture
def page(browser, node):
    yield Page(browser)
    browser.get("about:blank")
    Page(browser).console()
