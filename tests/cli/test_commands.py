"""The commands as processes, in the embedded mode."""

import asyncio
import gzip
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from feedloom.schemas.tables import META
from feedloom.site import open_site
from feedloom.storage.store import Write
from tests.support.commands import run, running
from tests.support.sites import Api, path
from tests.support.waiting import eventually


@pytest.fixture
def env(embedded_settings):
    return embedded_settings.to_env()


async def test_acknowledged_posts_survive_kill_9(env, tmp_path):
    acknowledged = []

    async def keep_posting(api):
        with suppress(httpx.TransportError):
            while True:
                acknowledged.append(await api.create("bob"))

    with running("serve", "--port", 0, env=env, log_path=tmp_path / "first") as server:
        async with Api(base_url=await server.url()) as api:
            await api.follow("ann", "bob")
            await api.home("ann")
            posting = asyncio.gather(*(keep_posting(api) for _ in range(8)))
            await eventually(lambda: len(acknowledged) > 200)
            server.kill()
            await posting
    with running("serve", "--port", 0, env=env, log_path=tmp_path / "second") as server:
        async with Api(base_url=await server.url()) as api:
            await api.settle()
            home = await api.home("ann", 100)
            assert set(acknowledged) <= set(home)
            assert home == await api.all_ids(path("bob", "posts"), 100)
        server.terminate()
        assert await server.exit_status() == 0


async def test_an_import_works_with_or_without_a_server(env, tmp_path):
    alone = run("import", "follows", "-", env=env, stdin=gzip.compress(b"1 2\n3 3\n4\n5 2\n"))
    assert (alone.returncode, alone.stderr) == (1, "line 3: target: is empty\n")
    assert "Loaded 2 follows" in alone.stdout
    assert "Self-follows skipped: 1" in alone.stdout

    (tmp_path / "follows.csv").write_text("user,target\n1,2\n5,2\n6,2\n")
    with running("serve", "--port", 0, env=env, log_path=tmp_path / "log") as server:
        async with Api(base_url=await server.url()) as api:
            await api.delete(path("1", "following", "2"))
            assert run("import", "follows", tmp_path / "follows.csv", env=env).returncode == 0
            assert await api.all_ids(path("2", "followers")) == ["5", "6"]


async def test_an_import_that_waits_on_a_pipe_can_be_stopped(env, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with running("import", "follows", pipe, env=env, log_path=tmp_path / "log") as importing, pipe.open("w") as writer:
        print("user,target,note", *["ann,bob,"] * 1_000, sep="\n", file=writer, flush=True)
        await importing.prints("Ignoring the columns")
        importing.terminate()
        assert await importing.exit_status() == 130, importing.output()


async def test_the_demo_shows_both_paths_and_keeps_serving(tmp_path):
    with running("demo", "--port", 0, env={"TMPDIR": str(tmp_path)}, log_path=tmp_path / "log") as demo:
        url = await demo.prints(r"http://[^']+")
        assert "\n pushed " in demo.output()
        assert "\n pulled  observatory" in demo.output()
        assert re.search(r"  reposted .*\n.*  to ", demo.output(), re.DOTALL)
        async with Api() as api:
            assert len((await api.get(url)).json()["items"]) == 3
            console = await demo.prints(r"(?<=Console:) +\S+")
            assert "<title>Feedloom console" in (await api.get(console.strip())).text
            home = url.partition("?")[0]
            poll = (await api.json(home))["poll"]
            await eventually(lambda: api.json(f"{home}/new", poll=poll), lambda answer: answer["items"])
        demo.terminate()
        assert await demo.exit_status() == 0
    assert [each.name for each in tmp_path.iterdir()] == ["log"]


async def test_a_newer_store_is_refused(embedded_settings, env):
    async with open_site(embedded_settings) as site:
        await site.data.store.write(META, [Write(["format"], "version", b"99", 99)])
    for command in (["serve", "--port", 0], ["migrate"]):
        done = run(*command, env=env)
        assert done.returncode == 1
        assert "format 99, newer" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["serve", "--host", "0.0.0.0"], {}, "loopback only"),
        (["serve"], {"FEEDLOOM_CELEBRITY_THRESHOLD": "many"}, "FEEDLOOM_CELEBRITY_THRESHOLD=many"),
        (["serve"], {"FEEDLOOM_KAFKA": "127.0.0.1:1"}, "set both"),
        (["serve", "--port", 0], {"FEEDLOOM_REDIS": "redis://127.0.0.1:1?foo=1"}, "FEEDLOOM_REDIS: "),
        (["serve", "--port", 0], {"FEEDLOOM_RANKER": "absent:score"}, "No module named 'absent'"),
        (["serve", "--port", 0], {"FEEDLOOM_RANKER": "math:pi"}, "not callable"),
        (["stack", "up", "--dir", f"{__file__}/inside"], {}, "cannot create"),
        (["worker"], {}, "a worker needs"),
        (["import", "follows", "absent.txt"], {}, "cannot read absent.txt"),
        (["import", "follows", "-", "--timezone", "Mars"], {}, "--timezone"),
    ],
)
def test_a_mistake_gets_one_line(env, arguments, variables, cause):
    done = run(*arguments, env=env | variables)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in line


def test_a_taken_port_is_named(env):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in run("serve", "--port", port, env=env).stderr


def test_a_service_that_hangs_while_it_stops_is_ended():
    script = """
import os, signal, threading
from feedloom.cli import running
async def service(stop):
    os.kill(os.getpid(), signal.SIGTERM)
    await stop.wait()
    threading.Event().wait()
running.STOP_SECONDS = 0.1
running.run_service(service)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, "in service" in done.stderr) == (1, True)
