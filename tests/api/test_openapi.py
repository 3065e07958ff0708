"""The server against its own OpenAPI document."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.support.commands import running
from tests.support.credentials import KEY, LOCKED
from tests.support.polling import first_poll
from tests.support.sites import Api, new_site, served

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
HOOKS = """
import schemathesis
schemathesis.serializer("application/x-ndjson")(lambda _, value: str(value).encode(errors="surrogatepass"))
"""


async def test_each_example_fits_its_schema(embedded_api):
    document, checked = await embedded_api.json("/openapi.json"), 0
    for operation in (each for methods in document["paths"].values() for each in methods.values()):
        messages = [operation.get("requestBody", {}), *operation["responses"].values()]
        contents = [item for message in messages for item in message.get("content", {}).items()]
        described = [content for media_type, content in contents if "problem" not in media_type]
        for each in [*described, *(p for p in operation.get("parameters", ()) if p["required"])]:
            jsonschema.validate(each["example"], each["schema"] | {"components": document["components"]})
            checked += 1
    assert checked > 100


async def test_each_example_works_and_its_answer_fits_its_schema(tmp_path_factory):
    async with new_site(tmp_path_factory) as site, served(site.site, **LOCKED) as api:
        document = await api.json("/openapi.json")
        operations = [(method, each) for methods in document["paths"].values() for method, each in methods.items()]
        first_and_last = {"create_post": 0, "hide": 2, "delete_post": 4, "delete_user": 4}
        operations.sort(key=lambda pair: first_and_last.get(pair[1]["operationId"], 3 if pair[0] == "delete" else 1))
        for _, operation in (pair for pair in operations if pair[1]["operationId"] != "stream"):
            command = operation["description"].split("```")[1].removeprefix("sh").strip()
            command = command.replace("localhost:8000", api.url) + " -s --noproxy '*' -w '\\n%{http_code}'"
            said = await asyncio.to_thread(subprocess.check_output, f"KEY={KEY}; {command}", shell=True, text=True)
            body, _, status = said.rpartition("\n")
            assert status < "300", (command, body)
            if content := operation["responses"][status].get("content", {}).get("application/json"):
                jsonschema.validate(json.loads(body), content["schema"] | {"components": document["components"]})


@pytest.mark.slow
async def test_schemathesis_finds_no_fault(embedded_settings, tmp_path):
    env = embedded_settings.to_env() | {"FEEDLOOM_API_KEYS": KEY}
    with running("serve", "--port", 0, env=env, log_path=tmp_path / "log") as server:
        async with Api(base_url=await server.url(), headers={"Authorization": f"Bearer {KEY}"}) as api:
            await api.follow("bob", "ann")
            post = await api.create("bob", text="hello", key="first")
            await api.create("ann", reply_to=post, quote_of=await api.create("bob", quote_of=post))
            await api.create("ann", repost_of=post)
            poll = await first_poll(api, "bob")
        # Random ids find nothing, so the routes that destroy nothing are given real ones.
        (tmp_path / "schemathesis.toml").write_text(
            'hooks = "hooks"\n[[operations]]\ninclude-method = ["GET", "PATCH"]\n'
            f'parameters = {{user = "bob", id = "{post}", poll = "{poll}"}}\n'
        )
        (tmp_path / "hooks.py").write_text(HOOKS)
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.base_url}/openapi.json"),
            *("--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--exclude-operation-id", "stream"),
            *("--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing", "--generation-database", "none"),
        ]
        done = await asyncio.to_thread(subprocess.run, command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in server.output()
