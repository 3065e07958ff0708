"""Runs the TypeScript client's own tests against a server, and checks what is generated and built."""

import filecmp
import json
import re

import pytest

from tests.support.commands import running
from tests.support.credentials import KEY, SECRET
from tests.support.guides import DOCS
from tests.support.node import ROOT, output_of
from tests.support.openapi_document import document_for_types

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("typescript")]

CLIENT = ROOT / "clients/typescript"


@pytest.fixture(scope="module")
async def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    settings = {"DATA_DIR": str(folder), "API_KEYS": KEY, "JWT_SECRET": SECRET, "USER_REQUESTS_PER_MINUTE": "100000"}
    env = {f"FEEDLOOM_{name}": value for name, value in settings.items()}
    with running("serve", "--port", 0, env=env, log_path=folder / "log") as server:
        yield await server.url()


@pytest.mark.parametrize("file", sorted(CLIENT.glob("test/*.test.ts")), ids=lambda file: file.name)
async def test_its_own_tests_pass(url, file):
    said = await output_of("tsx", file, env={"TEST_URL": url, "TEST_KEY": KEY, "TEST_SECRET": SECRET})
    assert re.search(r"pass [1-9]", said), said


async def test_the_examples_in_the_docs(url, tmp_path):
    example = "".join(re.findall("```ts\n(.*?)```", (DOCS / "typescript.md").read_text(), re.DOTALL))
    example = example.replace("http://localhost:8000", url).replace('"feedloom"', f'"{CLIENT}/src/index.ts"')
    (tmp_path / "example.mts").write_text(example)
    printed = await output_of("tsx", tmp_path / "example.mts", env={"SERVER_KEY": KEY})
    assert printed == "post\nada First light\n[ 'First light' ]\n"


async def test_the_types_are_current():
    generated = await output_of("npm", "run", "--silent", "types", stdin=document_for_types())
    assert generated == (CLIENT / "src/schema.ts").read_text(), "run `make generated`"


async def test_the_built_console_is_current(tmp_path):
    await output_of("node", "console/build.js", tmp_path)
    names = {each.name for folder in (tmp_path, ROOT / "api/console") for each in folder.iterdir()}
    assert filecmp.cmpfiles(tmp_path, ROOT / "api/console", names, shallow=False)[1:] == ([], []), "run `make console`"


async def test_a_stock_generator_makes_types_that_compile(embedded_api, tmp_path):
    document = json.dumps(await embedded_api.json("/openapi.json"))
    uses = """
    type Home = paths["/v1/users/{user}/home"]["get"]["responses"];
    export const likes = (page: Home[200]["content"]["application/json"]): number => page.items[0].counts.likes;
    export const cause = (problem: Home[401]["content"]["application/problem+json"]): string => problem.detail;
    """
    (tmp_path / "api.ts").write_text(await output_of("openapi-typescript", stdin=document) + uses)
    await output_of("tsc", "--strict", "--noEmit", "--lib", "es2022", "api.ts", cwd=tmp_path)


def test_the_lock_file_names_no_registry():
    assert not re.search(r'"resolved": "\w+://', (ROOT / "package-lock.json").read_text())
