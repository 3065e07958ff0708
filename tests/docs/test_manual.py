"""The manual's links lead somewhere, and what it tells you to type is understood."""

import re
import shlex

import pytest
from typer.main import get_command

from feedloom.api.openapi.document import build_document
from feedloom.cli.main import app
from feedloom.schemas.settings import Settings
from feedloom.schemas.variables import ENV_PREFIX
from tests.support.guides import DOCS
from tests.support.settings_page import settings_page

README = DOCS.parent / "README.md"
each_page = pytest.mark.parametrize("page", [README, *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_in(target), f"{name}#{anchor}"
    assert page == README or f"docs/{page.name}" in README.read_text()


@each_page
def test_commands_flags_and_settings_exist(page):
    text = page.read_text()
    for line in re.findall(r"(?m)(?:^|[`(]|\| )feedloom ([a-z][^`|&;)#>\n\\]*)", text):
        command, words = get_command(app), shlex.split(re.sub(r"[][\"']", "", line))
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        named = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert named <= flags | {"--help"}, line
    known = {*map(str.upper, Settings.__struct_fields__), "STACK_DIR", "TEST_STACK_DIR"}
    assert set(re.findall(rf"{ENV_PREFIX}([A-Z_]*[A-Z])\b", text)) <= known


@each_page
def test_the_source_files_that_it_names_exist(page):
    named = set(re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text())) - {"facts/pins.py"}  # which is only an example
    assert [name for name in named if not (DOCS.parent / name).exists()] == []


def test_the_settings_page_is_current():
    assert (DOCS / "settings.md").read_text() == settings_page(), "run `make generated`"


def test_the_routes_and_hooks_of_the_screens_exist():
    text, hooks = (DOCS / "screens.md").read_text(), (DOCS.parent / "clients/typescript/src/react.ts").read_text()
    routes = {
        (method.lower(), "/v1" + path.replace("other", "user"))
        for method, path in re.findall(r"`([A-Z]+) (/\S+)`", text)
    }
    assert len(routes) > 20
    assert routes <= {(method, path) for path, methods in build_document()["paths"].items() for method in methods}
    assert set(re.findall(r"`(use\w+)", text)) <= set(re.findall(r"export const (\w+)", hooks))
