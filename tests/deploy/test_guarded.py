"""Servers that demand TLS and passwords, and give Feedloom only the rights that the manual lists."""

import asyncio
import re
import shlex
import sys
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from msgspec.structs import replace

from feedloom import DeliveryError, Publisher
from feedloom.deploy.stack import jars
from feedloom.deploy.stack.programs import find_java
from feedloom.site import open_site
from tests.simulation.comparison import compare_everything
from tests.simulation.history import history_of
from tests.support.commands import command, running
from tests.support.events import unique
from tests.support.guarded import PASSWORD, admit_to_kafka, guarded_stack, run_cql
from tests.support.guides import DOCS, guide
from tests.support.sites import SiteApi, working_site
from tests.support.waiting import eventually

MANUAL = (DOCS / "securing.md").read_text()


@pytest.fixture(scope="module")
async def guarded(tmp_path_factory):
    async with guarded_stack(tmp_path_factory.mktemp("guarded")) as guarded:
        printed = (await command(replace(guarded.settings, replication=1), "migrate", "--print")).stdout
        commands, statements = printed.split("-- In cqlsh")
        admin = AdminClient({"bootstrap.servers": guarded.root.kafka})
        for made in admin.create_topics([*map(topic_in, commands.strip().splitlines()[1:])]).values():
            made.result()
        await run_cql(guarded.root, [*statements.split(";"), *re.findall("(?m)^(GRANT .*);", MANUAL)])
        rows = re.findall(r"(?m)^\| (topic|group)s? starting with `(.+?)` \| (.+?) \|", MANUAL)
        admit_to_kafka(
            guarded.root,
            [
                (kind.upper(), prefix, re.sub("(?<=.)([A-Z])", r"_\1", operation).upper())
                for kind, prefix, operations in rows
                for operation in operations.split(", ")
            ],
        )
        await command(guarded.settings, "migrate")
        yield guarded


def topic_in(line):
    words = shlex.split(line)
    options = list(pairwise(words))
    config, named = dict(value.split("=") for flag, value in options if flag == "--config"), dict(options)
    return NewTopic(named["--topic"], int(named["--partitions"]), int(named["--replication-factor"]), config=config)


def publish_with(settings, monkeypatch, author):
    for name, value in settings.to_env().items():
        monkeypatch.setenv(name, value)
    with Publisher(node=700, timeout_seconds=4) as publisher:
        return publisher.post_created(author, "sealed")


async def doctor_as_in_the_manual(settings, folder):
    stand_ins = {
        "rediss://:PASSWORD@cache.example:6380?ssl_ca_certs=redis-ca.pem": settings.redis,
        "=PASSWORD": f"={shlex.quote(PASSWORD)}",
        "kafka-ca.pem": settings.kafka_ca_file,
        "cassandra-ca.pem": settings.cassandra_ca_file,
        "feedloom doctor\n": "feedloom doctor || [ $? = 1 ]\n",
    }
    left_to_the_page = re.compile("_(USERNAME|PASSWORD|CA_FILE|REDIS)$")
    env = {name: value for name, value in settings.to_env().items() if not left_to_the_page.search(name)}
    with guide("securing.md", folder, env, stand_ins) as page:
        return await page.run("Passwords and TLS")


async def test_every_client_gets_through(guarded, tmp_path, monkeypatch):
    reader, author = unique("reader"), unique("author")
    async with working_site(guarded.settings, tmp_path / "worker.log") as api:
        await api.follow(reader, author)
        await api.activate(reader)
        await asyncio.to_thread(publish_with, guarded.settings, monkeypatch, author)
        await api.settle()
        [post] = await api.home(reader)
        assert await api.via(reader, post) == "inbox"
        await eventually(lambda: api.json("/v1/status"), lambda status: status["cache"] == "up")
        report = await doctor_as_in_the_manual(guarded.settings, tmp_path)
    assert re.findall("(?m)^problem +(.*?),", report) == ["Cassandra: with one replica and `commitlog_sync: periodic`"]
    assert "To mend: Set `commitlog_sync: batch`" in report
    assert "Kafka: workers: 1" in report
    assert "Redis: its clock is within" in report
    assert PASSWORD not in report + (tmp_path / "worker.log").read_text()


def by_certificate(guarded):
    """In place of SASL."""
    login = {"kafka_username": "", "kafka_password": "", "kafka_cert_file": guarded.client}
    return login | {
        "kafka": f"127.0.0.1:{guarded.ports['tls']}",
        "kafka_key_file": guarded.client.replace(".crt", ".key"),
    }


async def test_a_certificate_serves_in_place_of_sasl_and_a_name_for_the_nodes(guarded, tmp_path):
    settings = replace(guarded.settings, cassandra_tls_name="store.test", **by_certificate(guarded))
    with running("worker", env=settings.to_env(), log_path=tmp_path / "log") as worker:
        await worker.prints("Consuming 6 partitions")


async def test_a_wrong_password_or_certificate_is_named_and_not_waited_out(guarded):
    wrong = {
        "Kafka refused FEEDLOOM_KAFKA_USERNAME": {"kafka_password": "guess"},
        "Kafka's certificate is not trusted": {"kafka_ca_file": guarded.stranger},
        "another FEEDLOOM_CASSANDRA_USERNAME or password": {"cassandra_password": "guess"},
        "Cassandra's certificate is not trusted": {"cassandra_ca_file": guarded.stranger},
        "Kafka wants a client certificate": by_certificate(guarded) | {"kafka_cert_file": "", "kafka_key_file": ""},
        "Cassandra wants a client certificate": {"cassandra_cert_file": ""},
        "with its unencrypted key in that file": {"cassandra_cert_file": guarded.client},
        "FEEDLOOM_CASSANDRA_TLS_NAME": {"cassandra_tls_name": "other.test"},
        "FEEDLOOM_CASSANDRA_DATACENTER=moon: Cassandra has datacenter1": {"cassandra_datacenter": "moon"},
    }
    runs = (command(replace(guarded.settings, **each), "serve", "--port", 0, status=1) for each in wrong.values())
    for cause, done in zip(wrong, await asyncio.gather(*runs), strict=True):
        assert cause in done.stderr
        assert "guess" not in done.stderr


async def test_a_publisher_names_a_wrong_password(guarded, monkeypatch):
    with pytest.raises(DeliveryError, match="Kafka refused"):
        await asyncio.to_thread(publish_with, replace(guarded.settings, kafka_password="guess"), monkeypatch, "ann")


async def test_redis_is_bypassed_with_a_wrong_password_or_certificate(guarded, caplog):
    url = guarded.settings.redis
    for cause, wrong in (
        ("password", url.replace("not%20", "")),
        # In TLS 1.3 the client writes before it is judged, so the server's reset may overtake its alert.
        ("certificate required|reset by peer|Broken pipe|Connection lost|Connection closed", url.partition("&")[0]),
        ("verify failed", url.replace("server.", "stranger.")),
    ):
        async with open_site(replace(guarded.settings, redis=wrong)) as site, SiteApi(site) as api:
            assert (site.data.cache.state, await api.home("nobody")) == ("down", [])
        assert re.search(f"Going on without Redis: .*({cause})", caplog.text)
    await eventually(guarded.stack.instances["redis"].log_path.read_text, lambda log: "not return a certificate" in log)


@asynccontextmanager
async def applying(settings, events, log_path):
    async with working_site(settings, log_path) as api:
        await api.publish(*events)
        await api.settle()
        yield api


async def test_the_manuals_backup_restores_and_catches_up(guarded, tmp_path):
    history, root = history_of(200), guarded.root
    opened = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("sun.nio.ch", "jdk.internal.ref", "java.io")]
    nodetool = [
        find_java(),
        *opened,
        f"-Duser.home={tmp_path}",
        "-cp",
        f"{jars.CASSANDRA.folder}/*",
        "org.apache.cassandra.tools.NodeTool",
    ]
    stand_ins = {
        "nodetool ": shlex.join([*map(str, nodetool), "-p", str(guarded.ports["jmx"])]) + " ",
        "| cqlsh": f"| PYTHONPATH={shlex.quote(str(DOCS.parent))} {sys.executable} -m tests.support.run_cql",
        "/var/lib/cassandra/data": guarded.stack.instances["cassandra"].folder / "data/data",
    }
    with guide("upgrading.md", tmp_path, replace(root, replication=1).to_env(), stand_ins) as manual:
        async with applying(root, history.events[:100], tmp_path / "log") as api:
            await manual.run("Take a backup")
            await api.publish(*history.events[100:])
            await api.settle()
        await run_cql(root, ["DROP KEYSPACE feedloom", "DROP KEYSPACE feedloom_derived"])
        assert "Replayed" in await manual.run("Restore it")
    async with open_site(root) as site:
        await compare_everything(site.data, history)
