import pytest

from tests.support.ui import chromium


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as running:
        yield running


@pytest.fixture
def tab(browser):
    """Opens a tab in a browser profile of its own. A script's uncaught error fails the test."""
    contexts, errors = [], []

    def opened(address, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def look(tab, owner):
    """Opens the page, signed in, at a view."""

    def opened(view="", visitor=owner, **options):
        page = tab(visitor.server.access.address(), **options)
        page.locator(".tabs a").first.wait_for()
        if view:
            page.goto(f"{page.url.partition('#')[0]}#/{view}")
        return page

    return opened
