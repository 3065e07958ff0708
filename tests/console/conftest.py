from urllib.parse import urlencode

import pytest

from tests.support.browser import chromium
from tests.support.sites import new_site, served


@pytest.fixture(scope="session")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
async def site(tmp_path_factory):
    async with new_site(tmp_path_factory) as site:
        yield site


@pytest.fixture(scope="session")
async def api(site):
    async with served(site.site) as api:
        yield api


@pytest.fixture
async def tab(browser, api):
    """Opens a page. A script's error, a breach of the policy or a call to another host fails the test."""
    async with await browser.new_context() as context:
        faults, ours = [], ("http://127.0.0.1:", "blob:http://127.0.0.1:", "data:")
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        context.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))

        async def open_tab(url=api.url, **place):
            await (page := await context.new_page()).goto(f"{url}#{urlencode(place)}")
            return page

        yield open_tab
        assert faults == []
