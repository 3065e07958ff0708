"""What an operator sees of running processes: health, metrics and logs."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from feedloom.deploy.doctor.redis_checks import check_redis
from feedloom.site import open_site
from tests.support import commands
from tests.support.commands import running
from tests.support.events import created, unique
from tests.support.missing import program
from tests.support.scrapes import scrape
from tests.support.sites import Api, SiteApi, fresh_namespace, redis_user_without
from tests.support.waiting import eventually

MONITORING = Path(__file__).parents[2] / "deploy/monitoring"


@pytest.fixture(scope="module")
async def api(servers, redis_url):
    made = fresh_namespace(servers, partitions=1, celebrity_threshold=2)
    async with made as settings, open_site(settings) as site, SiteApi(site) as api:
        yield api


async def test_a_worker_counts_its_work_under_the_names_that_the_dashboard_uses(api, tmp_path):
    env = replace(api.site.settings, log_format="json").to_env()
    with running("worker", "--port", 0, env=env, log_path=tmp_path / "log") as worker:
        for reader, author in (("ann", "bob"), ("ann", "star"), ("bob", "star")):
            await api.follow(reader, author)
        await api.settle()
        await api.activate("ann")
        await api.publish(created("bob"), created("bob"), created("star"), created("bob", at=2**52))
        await api.settle()
        assert len(await api.home("ann")) == 3
        async with Api(base_url=await worker.url()) as probes:
            counted, text = await scrape(probes), (await probes.get("/metrics")).text
            assert (await probes.get("/readyz")).is_success
    expected = {("deliveries_total",): 2, ("posts_total", "push"): 2, ("posts_total", "pull"): 1}
    expected |= {("events_total", "posts"): 4, ("refused_events_total", "posts"): 1, ("dead_letters",): 1}
    expected |= {("delivery_seconds_count",): 3, ("lag_events",): 0, ("stalled_partitions",): 0}
    assert {name: counted[name] for name in expected} == expected
    served = await scrape(api)
    assert (served["home_entries_total", "inbox"], served["home_entries_total", "outbox"]) == (2, 1)
    assert 0 < served["cache_hits_total", "redis"] < served["lookups_total",]

    used = set(re.findall(r"feedloom_(\w+)", "".join(file.read_text() for file in MONITORING.iterdir())))
    assert used <= {name for name, *_ in (*counted, *served)}
    subprocess.run([program("promtool", "prometheus"), "check", "metrics"], input=text, text=True, check=True)
    logged = [json.loads(line) for line in worker.output().splitlines()[1:]]
    assert {"level": "INFO", "pid": worker.pid, "message": "Consuming 6 partitions"}.items() <= logged[0].items()


async def test_a_stalled_worker_fails_its_health_check(api, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "FEEDLOOM", [sys.executable, "-m", "tests.faults.plants", "hang-on-posts"])
    env = replace(api.site.settings, stall_seconds=1).to_env()
    with running("worker", "--port", 0, env=env, log_path=tmp_path / "log") as worker:
        await worker.prints("Consuming")
        async with Api(base_url=await worker.url()) as probes:
            assert (await probes.get("/healthz")).is_success
            await api.publish(created(unique("author")))
            answer = await eventually(lambda: probes.get("/healthz"), lambda answer: not answer.is_success)
            assert answer.json()["detail"] == "stalled: partition 0 of posts has not moved for 1 s"
        worker.kill()


@pytest.mark.parametrize(
    ("right", "said"),
    [("debug", None), ("client|tracking", "changed keys"), ("ping", "changed keys"), ("evalsha", "EVALSHA")],
)
async def test_doctor_names_each_missing_right_that_slows_pages(redis_url, right, said):
    findings = [each async for each in check_redis(redis_user_without(right, redis_url), "doctor")]
    assert [said in each.text for each in findings if each.level != "ok"] == [True] * bool(said)
