import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.support.missing import go_without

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
