"""The stack, migrations and the demo, on real servers."""

import json
import shlex
import shutil
import signal

import msgspec
import psutil
import pytest

from feedloom.deploy.migrate import migrate
from feedloom.deploy.stack import programs
from feedloom.deploy.stack.instance import Instance
from feedloom.deploy.stack.servers import Server
from feedloom.site import connect, open_site
from feedloom_client.errors import SetupError
from tests.support.commands import run, running
from tests.support.events import created, unique
from tests.support.sites import Api, SiteApi, fresh_namespace


def test_up_again_changes_nothing_and_env_matches_status(stack):
    before = json.loads(run("stack", "status", "--json", "--dir", stack.folder).stdout)
    assert run("stack", "up", "--dir", stack.folder).returncode == 0
    assert json.loads(run("stack", "status", "--json", "--dir", stack.folder).stdout) == before
    exports = shlex.split(run("stack", "env", "--dir", stack.folder).stdout)
    assert exports[:2] == ["export", f"FEEDLOOM_KAFKA=127.0.0.1:{before['kafka']['port']}"]


def test_a_stack_that_is_down_says_so(tmp_path):
    assert "Run `feedloom stack up`" in run("stack", "env", "--dir", tmp_path).stderr
    assert json.loads(run("stack", "status", "--json", "--dir", tmp_path).stdout)["kafka"] == {
        "pid": None,
        "port": None,
    }


def test_wiping_spares_folders_that_the_stack_did_not_make(tmp_path):
    (tmp_path / "kafka").mkdir()
    assert run("stack", "down", "--wipe", "--dir", tmp_path).returncode == 0
    assert (tmp_path / "kafka").exists()


def test_a_server_that_dies_shows_the_end_of_its_log(tmp_path):
    command = [shutil.which("sh"), "-c", "echo out of luck"]
    instance = Instance(Server("doomed", object, None, 1, lambda *_: command, b""), tmp_path)
    instance.launch(set())
    with pytest.raises(SetupError, match=r"doomed stopped.*\nout of luck"):
        instance.wait_until_it_answers()


@pytest.mark.parametrize("name", ["kafka", "cassandra"])
def test_a_starting_jvm_is_never_taken_for_stopped(stack, tmp_path, name):
    instance = Instance(stack.instances[name].server, tmp_path)
    instance.launch(set())
    jvm = psutil.Process(instance.pid)
    try:
        while jvm.num_threads() < 10:  # with no pause, since a JVM can leave its folder for under a millisecond
            assert instance.pid == jvm.pid
    finally:
        jvm.kill()


def test_a_missing_program_gets_one_line(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(programs.MissingProgram, match=r"^Redis is missing: `apt install redis-server`.*$"):
        programs.find_redis()


@pytest.mark.usefixtures("stack")
@pytest.mark.parametrize(("option", "cause"), [("-XX:+Misspelt", "Unrecognized VM option"), ("-Xmx1k", "Too small")])
def test_a_java_that_cannot_start_is_not_called_missing(tmp_path, option, cause):
    done = run("stack", "up", "--dir", tmp_path, env={"JAVA_TOOL_OPTIONS": option})
    assert done.returncode == 1
    assert "java does not start" in done.stderr
    assert cause in done.stderr


def test_a_process_without_tables_says_to_migrate(servers):
    env = msgspec.structs.replace(servers, namespace=unique("absent")).to_env()
    for command in (["worker"], ["serve", "--port", 0]):
        done = run(*command, env=env)
        assert (done.returncode, done.stderr) == (
            1,
            "feedloom: the store has no Feedloom tables yet. Run `feedloom migrate`\n",
        )


async def test_a_dropped_keyspace_is_rebuilt_from_the_topics(servers, tmp_path):
    post = created("ann")
    async with fresh_namespace(servers) as settings:
        assert run("migrate", env=settings.to_env()).stdout.startswith("The topics are in place")
        for events in ([post], []):
            async with open_site(settings) as site, SiteApi(site) as api:
                await api.publish(*events)
                with running("worker", env=settings.to_env(), log_path=tmp_path / "log"):
                    await api.settle()
                assert await api.home("ann") == [post.id]
            if events:
                async with connect(settings) as (store, log):
                    await store.drop()
                    await migrate(settings, store, log)


async def test_the_cluster_demo_serves_a_file_and_leaves_running_servers_alone(stack, tmp_path):
    (tmp_path / "follows.txt").write_text("1 2\n1 3\n4 3\n")
    arguments = ["--cluster", "--dir", stack.folder, "--follows", tmp_path / "follows.txt", "--port", 0]
    before = stack.running()
    with running("demo", *arguments, env={"FEEDLOOM_CELEBRITY_THRESHOLD": "2"}, log_path=tmp_path / "log") as demo:
        async with Api(base_url=await demo.url()) as api:
            assert len(await api.home("1")) >= 5
        assert "\n pushed  2 " in demo.output()
        assert "\n pulled  3 " in demo.output()
        [worker] = psutil.Process(demo.pid).children()
        demo.send_signal(signal.SIGHUP)
        assert await demo.exit_status() == 0
        assert not worker.is_running()
    assert stack.running() == before


async def test_migrate_says_that_it_leaves_the_replication_as_it_is(servers):
    async with fresh_namespace(servers, partitions=1) as settings:
        said = run("migrate", env=settings.to_env() | {"FEEDLOOM_REPLICATION": "3"}).stderr
    assert f"FEEDLOOM_REPLICATION is 3, but the keyspace {settings.keyspace_name} has 1" in said
    assert f"{settings.namespace}.posts has 1" in said
