import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.support.missing import go_without

HOSTILE = """<img src=x onerror="document.title='broken'"><script>document.title='broken'<\\script>&amp;"""

expect.set_options(timeout=30_000)


@asynccontextmanager
async def chromium():
    if not (program := shutil.which("chromium")):
        go_without("this needs a browser: apt install chromium")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"]) as browser,
    ):
        yield browser
