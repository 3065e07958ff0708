"""The tutorial, with both clients packed here and installed in an empty project."""

import subprocess

import httpx
import pytest
from playwright.async_api import expect

from tests.support.browser import HOSTILE, chromium
from tests.support.commands import quiet_port
from tests.support.guides import guide
from tests.support.node import ROOT, node_modules
from tests.support.sites import Api
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

MOST_MEGABYTES = 15


async def test_the_tutorial(tmp_path):
    node_modules()
    feed, app = quiet_port(), quiet_port()
    stand_ins = {"8000": feed, "5000": app, "~/feedloom": ROOT}
    with guide("tutorial.md", tmp_path, {"npm_config_prefer_offline": "true"}, stand_ins) as tutorial:
        await tutorial.run("1. Install the clients")
        assert_the_python_client_is_light(tmp_path / ".venv/bin/python")
        (tmp_path / "app.py").write_text("".join(tutorial.blocks("python")))
        (tmp_path / "app.jsx").write_text("".join(tutorial.blocks("jsx")))
        await tutorial.run("2. Start Feedloom")
        await tutorial.run("5. Try it")
        async with Api() as probe:
            await eventually(lambda: answers(probe, feed, app))
        async with chromium() as browser:
            ann, bob = await browser.new_page(), await browser.new_page()
            await ann.goto(f"http://127.0.0.1:{app}/login/ann")
            await bob.goto(f"http://127.0.0.1:{app}/login/bob")
            await bob.get_by_placeholder("Whom to follow").fill("ann")
            await bob.keyboard.press("Enter")
            await expect(ann.get_by_text("1 unread")).to_be_visible()
            await ann.get_by_placeholder("What is new?").fill(HOSTILE)
            await ann.keyboard.press("Enter")
            for page in (ann, bob):
                await expect(page.get_by_role("article")).to_contain_text(f"Ann: {HOSTILE}")
            await bob.get_by_role("button", name="Like").click()
            await expect(bob.get_by_role("button", name="Unlike (1)")).to_be_visible()
            await expect(ann.get_by_text("2 unread")).to_be_visible()
            await expect(ann.get_by_text("bob: reaction")).to_be_visible()


def assert_the_python_client_is_light(python):
    """It counts the client and all that it requires, compiled files too."""
    script = """
from importlib import metadata, util
from pip._vendor.packaging.requirements import Requirement
def needs(name):
    listed = [Requirement(each) for each in metadata.requires(name) or ()]
    wanted = [each.name for each in listed if not each.marker or each.marker.evaluate({"extra": ""})]
    return {name}.union(*map(needs, wanted))
assert not util.find_spec("feedloom") and any(file.name == "py.typed" for file in metadata.files("feedloom-client"))
print(sum(file.locate().stat().st_size for name in needs("feedloom-client") for file in metadata.files(name)))
"""
    assert 1 < int(subprocess.check_output([python, "-I", "-c", script])) / 10**6 < MOST_MEGABYTES


async def answers(probe, *ports):
    try:
        return [await probe.get(f"http://127.0.0.1:{port}/healthz") for port in ports]
    except httpx.TransportError:
        return False
