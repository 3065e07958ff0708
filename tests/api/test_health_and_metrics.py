"""Shedding, metrics, `doctor`, and the files under deploy/."""

import asyncio
import json
import os
import subprocess
import time
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from feedloom.api.middleware import shedding
from feedloom.api.routes import inputs
from feedloom.cli.main import app
from feedloom.deploy.doctor.finding import check_clock
from feedloom.deploy.doctor.kafka_checks import check_topics
from feedloom.schemas.settings import Settings
from feedloom.streams.kafka.admin import Layout, TopicState
from feedloom.streams.kafka.topic_plan import plan_topics
from tests.support.commands import run, running
from tests.support.credentials import KEY
from tests.support.holding import holding_calls
from tests.support.missing import program
from tests.support.scrapes import scrape
from tests.support.sites import Api, path, served
from tests.support.waiting import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
PAGE = "https://app.example"


async def begin_write(opened, api, user, sent=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", api.base_url.port)
    opened.callback(writer.close)
    writer.write(b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n" % path(user, "posts").encode())
    writer.write(sent)
    return reader


@pytest.mark.parametrize(
    ("places", "sent", "cause"), [(2, b"{}".ljust(999), "2 writes"), (9, b" " * 500, "request bodies")]
)
async def test_a_full_process_sheds_writes_and_still_reads(embedded_api, ann, monkeypatch, places, sent, cause):
    monkeypatch.setattr(shedding, "_BODY_BYTES", 9_000 // places)
    monkeypatch.setattr(shedding, "_SMALL_BODY_BYTES", 0)
    async with served(embedded_api.site, process_requests=places, cors_origins=PAGE) as api:

        def write():
            return api.post(path(ann, "posts"), json={}, headers={"Origin": PAGE})

        async with AsyncExitStack() as opened:
            held = await opened.enter_async_context(holding_calls(embedded_api.site.log, "publish"))
            for _ in range(2):
                await begin_write(opened, api, ann, sent)
            await eventually(lambda: len(held) == (2 if sent.strip() else 0))  # half a body is never published
            held.let_new_calls_through()
            refusal = await eventually(write, lambda answer: not answer.is_success)
            assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
            assert cause in refusal.json()["detail"]
            assert (await api.get(path(ann, "home"))).is_success
            asking = {"Origin": PAGE, "Access-Control-Request-Method": "GET"}
            assert (await api.options(path(ann, "home"), headers=asking)).is_success
            assert "access-control-allow-origin" in refusal.headers
            assert (await scrape(api))["shed_requests_total",] > 0
        await eventually(write, lambda answer: answer.is_success)


async def test_a_body_that_never_ends_gives_its_place_up_and_is_no_failure(embedded_api, ann, monkeypatch, caplog):
    monkeypatch.setattr(inputs, "_BODY_SECONDS", -1.5)
    async with served(embedded_api.site) as api, AsyncExitStack() as opened:
        async with AsyncExitStack() as leaving:
            await begin_write(leaving, api, ann)
        assert b" 408 " in await (await begin_write(opened, api, ann)).readline()
    assert "failed" not in caplog.text


@pytest.mark.parametrize("name", ["FEEDLOOM_REDIS", "FEEDLOOM_KAFKA"])
def test_a_mistaken_address_is_refused_as_json_without_its_password(name, tmp_path):
    env = {"FEEDLOOM_DATA_DIR": str(tmp_path), "FEEDLOOM_LOG_FORMAT": "json", name: "redis://:hush/up@127.0.0.1:1"}
    if name == "FEEDLOOM_KAFKA":
        env["FEEDLOOM_CASSANDRA"] = "127.0.0.1:1"
    said = run("serve", "--port", 0, env=env).stderr
    assert json.loads(said)["message"].startswith(name)
    assert "hush" not in said


async def test_metrics_add_up_over_processes_and_name_no_user(embedded_settings, tmp_path):
    arguments = ("serve", "--port", 0, "--workers", 2)
    with running(*arguments, env=embedded_settings.to_env(), log_path=tmp_path / "log") as server:
        async with Api(base_url=await server.url(), headers={"Connection": "close"}) as api:
            await asyncio.gather(*(api.home(f"reader-{number}") for number in range(60)), api.get("/reader-1"))
            for counted in await asyncio.gather(*(scrape(api) for _ in range(8))):
                assert counted["request_seconds_count", "home", "200"] == 60
                assert counted["request_seconds_count", "unknown", "404"] == 1
                assert "reader-" not in str(counted)


def test_doctor_names_a_misspelt_setting_and_a_bad_one(tmp_path):
    done = run("doctor", env={"FEEDLOOM_DATA_DIR": str(tmp_path), "FEEDLOOM_API_KEY": "x", "FEEDLOOM_JWT_SECRET": "x"})
    assert done.returncode == 1
    assert "Rename it to FEEDLOOM_API_KEYS" in done.stdout
    assert "problem  Settings: FEEDLOOM_JWT_SECRET" in done.stdout


@pytest.mark.parametrize(
    ("in_sync", "config", "mend"),
    [
        (3, {}, None),
        (2, {}, "let them catch up"),
        (1, {}, "Start the brokers"),
        (3, {"cleanup.policy": "compact,delete"}, "cleanup.policy=delete"),
        (3, {"message.timestamp.type": "CreateTime"}, "feedloom migrate"),
        (3, {"min.insync.replicas": "1"}, "a majority"),
        (3, {"unclean.leader.election.enable": "true"}, "enable=false"),
    ],
)
def test_doctor_judges_topics(in_sync, config, mend):
    topics = {plan.name: TopicState(8, 3, in_sync, plan.config | config) for plan in plan_topics(Settings())}
    assert [mend in finding.mend for finding in check_topics(Settings(), Layout(3, topics))] == [True] * bool(mend)


async def test_doctor_judges_a_clock():
    finding = await check_clock(lambda: asyncio.sleep(0, time.time() - 90))
    assert (finding.level, finding.text) == ("problem", "its clock is 90 s behind this machine's")


def test_promtool_accepts_the_rules_and_the_dashboards_queries(tmp_path):
    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    rules = [{"record": f"p{p['id']}{t['refId']}", "expr": t["expr"]} for p in panels for t in p["targets"]]
    (tmp_path / "panels.yml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    for arguments in (
        ["check", "rules", "alerts.yml", tmp_path / "panels.yml"],
        ["check", "config", "--syntax-only", "prometheus.yml"],
        ["test", "rules", "alerts_test.yml"],
    ):
        subprocess.run([program("promtool", "prometheus"), *arguments], cwd=DEPLOY / "monitoring", check=True)


@pytest.mark.parametrize("file", ["compose.yaml", "compose.postgres.yaml"])
def test_each_compose_file_is_valid_and_gives_feedloom_what_it_takes(file):
    command = [program("docker-compose", "docker-compose"), "-f", DEPLOY / file, "config"]
    printed = subprocess.check_output(command, env=os.environ | {"FEEDLOOM_API_KEYS": KEY, "DATABASE_PASSWORD": "x"})
    for service in map(yaml.safe_load(printed)["services"].get, ("api", "worker", "migrate")):
        settings = Settings.from_env({name: value or "" for name, value in service["environment"].items()})
        assert (service["environment"].keys() <= settings.to_env().keys(), settings.embedded) == (True, False)
        name, *arguments = service["command"]
        get_command(app).commands[name].make_context(name, arguments)
