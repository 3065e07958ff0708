"""Each example of the HTTP API gives the answer that the manual shows."""

import asyncio
import json
import re
import time

import pytest

from tests.support.browser import chromium
from tests.support.commands import quiet_port
from tests.support.credentials import KEY, SECRET, bearing, token
from tests.support.guides import DOCS, guide
from tests.support.missing import program
from tests.support.sites import new_site, path, served
from tests.support.waiting import eventually

PAGES = [page for page in (DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))) if "```json" in page.read_text()]
FILES = {"csv": "posts.csv", "python": "scoring.py"}
COMMAND = re.compile(r"[^\n]*<<'END'\n.*?\nEND\n|[^\n]+\n", re.DOTALL)


def as_shown(answer, shown):
    """The answer without the fields that the manual leaves out."""
    if isinstance(answer, dict) and isinstance(shown, dict):
        return {name: as_shown(answer[name], shown[name]) for name in shown if name in answer}
    if isinstance(answer, list) and isinstance(shown, list) and len(answer) == len(shown):
        return list(map(as_shown, answer, shown))
    return shown if shown == "…" and answer else answer


async def follow(page, folder, settle):
    for language, code in page.fenced():
        if language in FILES:
            (folder / FILES[language]).write_text(code)
        elif language == "json":
            assert as_shown(json.loads((folder / "answer").read_text()), json.loads(code)) == json.loads(code)
        elif language == "sh" and "feedloom export" not in code:  # which needs two sites, and has its own test
            for command in COMMAND.findall(code):
                await page.type(command if command.endswith("&\n") else f"{{ {command}}} > answer\n")
                await settle()


@pytest.mark.parametrize("name", PAGES, ids=lambda page: page.name)
async def test_the_answers_are_as_shown(name, tmp_path, tmp_path_factory):
    program("jq", "jq")
    (tmp_path / ".curlrc").write_text("silent\nshow-error\nfail\n")
    env, port = {"CURL_HOME": str(tmp_path)}, quiet_port()
    ports = {"localhost:8000": f"127.0.0.1:{port}", "--port 8000": f"--port {port}"}
    if "feedloom serve --port 8000 &" in name.read_text():
        with guide(name, tmp_path, env, ports) as page:
            await follow(page, tmp_path, lambda: asyncio.sleep(0))
        return
    async with new_site(tmp_path_factory) as api, served(api.site, port):
        with guide(name, tmp_path, env | api.site.settings.to_env(), ports) as page:
            await follow(page, tmp_path, api.settle)


@pytest.mark.slow
async def test_the_stream_in_a_browser_outlasts_its_token(tmp_path_factory):
    example, asked, shown = re.search("```js\n(.*?)```", (DOCS / "live.md").read_text(), re.DOTALL)[1], [], []

    def new_token():
        asked.append(True)
        return token("ben", exp=int(time.time()) + 3)

    async with (
        new_site(tmp_path_factory) as site,
        served(site.site, api_keys=KEY, jwt_secret=SECRET) as api,
        chromium() as browser,
    ):
        api.headers.update(bearing(KEY))
        await api.follow("ben", "ada")
        poll, page = (await api.json(path("ben", "home")))["poll"], await browser.new_page()
        await page.goto(f"{api.url}/healthz")
        await page.expose_function("newToken", new_token)
        await page.expose_function("show", lambda post: shown.append(post["text"]))
        await page.evaluate(f"poll => ({example.replace('http://localhost:8000', '')})(poll, newToken, show)", poll)
        await api.create("ada", text="Before")
        await eventually(lambda: shown and len(asked) > 1)
        await api.create("ada", text="After")
        await eventually(lambda: shown, lambda texts: texts == ["Before", "After"])
