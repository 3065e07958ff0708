"""How Kafka, Cassandra and Redis of the local stack are configured, launched and greeted."""

import json
import shutil
import signal
import struct
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from feedloom.deploy.stack import jars
from feedloom.deploy.stack.programs import find_java, find_redis
from feedloom_client.errors import SetupError

HOST = "127.0.0.1"
# A server is known by its working folder, which a starting JVM leaves for a moment to share its counters.
_JVM_FLAGS = ("-XX:+PerfDisableSharedMem", "-XX:+UseParallelGC")
# After each statement Cassandra's threads nap for 10 µs at a time, which on a small machine costs more than the
# statement. Linux lets a process have longer naps.
_TIMER_SLACK = Path("/proc/self/timerslack_ns")
_COARSE_TIMERS = ("sh", "-c", f'echo 400000 > {_TIMER_SLACK}; exec "$@"', "sh")


@dataclass(frozen=True)
class Server:
    name: str
    program: Callable[[], object]
    """Raises `MissingProgram` when the server cannot run here."""
    release: jars.Release | None
    port_count: int
    """Clients use the first port."""
    prepare: Callable[[Path, Sequence[int]], list[str]]
    """Writes the configuration into the server's folder, and returns the command to run there."""
    greeting: bytes
    """The smallest request that the server answers once it is up."""
    address_format: str = "{host}:{port}"
    answer: bytes = b""
    """How that answer begins."""
    stop_signal: int = signal.SIGTERM

    @property
    def kind(self) -> str:
        return self.name.partition("-")[0]


@dataclass(frozen=True)
class Node:
    """One of the servers of a kind."""

    number: int = 0
    count: int = 1
    ports_of: Callable[[str], Sequence[int]] = lambda _: ()
    extra: Mapping[str, object] = field(default_factory=dict)
    """Settings in the server's own words, which override ours."""

    def name(self, kind: str, number: int | None = None) -> str:
        number = self.number if number is None else number
        return f"{kind}-{number + 1}" if number else kind

    def peer_addresses(self, kind: str, own_port: int) -> list[str]:
        ports = [own_port if n == self.number else self.ports_of(self.name(kind, n))[1] for n in range(self.count)]
        return [f"{HOST}:{port}" for port in ports]


def _prepare_kafka(node: Node, folder: Path, ports: Sequence[int]) -> list[str]:
    port, controller_port = ports
    voters, majority = node.peer_addresses("kafka", controller_port), node.count // 2 + 1
    properties = {
        "process.roles": "broker,controller",
        "node.id": node.number + 1,
        "controller.quorum.voters": ",".join(f"{number}@{address}" for number, address in enumerate(voters, 1)),
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller_port}",
        "log.dirs": "data",  # relative, because this file mangles commas and non-ASCII letters
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        "broker.session.timeout.ms": 2_000,  # a killed broker is back in 4 s instead of 13
        "broker.heartbeat.interval.ms": 500,
        "offsets.topic.replication.factor": node.count,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": node.count,
        "transaction.state.log.min.isr": majority,
        "transaction.state.log.num.partitions": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        "share.coordinator.state.topic.num.partitions": 1,
        **node.extra,
    }
    (folder / "server.properties").write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    java = [str(find_java()), "-Xmx512m", *_JVM_FLAGS, "-cp", f"{jars.KAFKA.folder}/*"]
    _format_kafka_once(folder, java)
    return [*java, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "kafka.Kafka", "server.properties"]


def _format_kafka_once(folder: Path, java: list[str]) -> None:
    # Formatting happens aside and is moved into place, so that an interruption leaves nothing half made.
    if (folder / "data").exists():
        return
    aside = folder / "formatting"
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir()
    options = ["--cluster-id", "FeedloomLocalStack000A", "--config", "../server.properties"]
    tool = subprocess.run(
        [*java, "kafka.tools.StorageTool", "format", *options], cwd=aside, capture_output=True, text=True, check=False
    )
    if tool.returncode:
        raise SetupError(f"kafka could not format its data folder:\n{(tool.stdout + tool.stderr)[-2_000:]}")
    (aside / "data").rename(folder / "data")
    aside.rmdir()


_CASSANDRA_EXPORTS = {
    "java.base": "jdk.internal.misc jdk.internal.ref sun.nio.ch",
    "java.management.rmi": "com.sun.jmx.remote.internal.rmi",
    "java.rmi": "sun.rmi.registry sun.rmi.server",
    "java.sql": "java.sql",
}
_CASSANDRA_OPENS = {
    "jdk.management": "com.sun.management.internal",
    "java.base": "sun.nio.ch jdk.internal.loader jdk.internal.ref jdk.internal.reflect jdk.internal.math "
    "jdk.internal.module jdk.internal.util.jar java.io java.nio java.net java.math java.lang java.lang.module "
    "java.lang.reflect java.util java.util.concurrent java.util.concurrent.atomic",
}
_CASSANDRA_LOGGING = """<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date %-5level %msg%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>"""


def _prepare_cassandra(node: Node, folder: Path, ports: Sequence[int]) -> list[str]:
    port, storage_port = ports
    seeds = {
        "class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
        "parameters": [{"seeds": ",".join(node.peer_addresses("cassandra", storage_port))}],
    }
    configuration = {
        "cluster_name": "feedloom",
        "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
        "endpoint_snitch": "SimpleSnitch",
        "seed_provider": [seeds],
        "listen_address": HOST,
        "rpc_address": HOST,
        "storage_port": storage_port,
        "native_transport_port": port,
        "num_tokens": 1,
        "auto_snapshot": False,
        "paxos_variant": "v2",
        "column_index_size": "4KiB",  # as Cassandra ships; left out, a slice of a long inbox scans 64 KiB
        "memtable_allocation_type": "offheap_objects",
        "batch_size_warn_threshold": "45KiB",  # Feedloom fills its batches up to this
        "commitlog_sync": "batch",  # the default acknowledges before it syncs, and loses writes when killed
    }
    if node.count > 1:
        configuration |= {"initial_token": str(node.number * 2**64 // node.count - 2**63 + 1), "auto_bootstrap": False}
    configuration |= node.extra
    (folder / "cassandra.yaml").write_text(json.dumps(configuration, indent=1))  # JSON is YAML
    (folder / "logback.xml").write_text(_CASSANDRA_LOGGING)
    return [
        *(_COARSE_TIMERS if _TIMER_SLACK.exists() else ()),
        str(find_java()),
        *(["-Xms2g", "-Xmx2g"] if node.count == 1 else ["-Xmx1500m"]),  # a growing heap costs full collections
        "-XX:+ExitOnOutOfMemoryError",
        *_JVM_FLAGS,
        f"-javaagent:{next(jars.CASSANDRA.folder.glob('jamm-*.jar'))}",
        *_module_flags("--add-exports", _CASSANDRA_EXPORTS),
        *_module_flags("--add-opens", _CASSANDRA_OPENS),
        f"-Dcassandra.config={(folder / 'cassandra.yaml').as_uri()}",
        "-Dcassandra.storagedir=data",
        "-Dcassandra-foreground=yes",
        "-Dcassandra.skip_wait_for_gossip_to_settle=0",
        "-Dcassandra.superuser_setup_delay_ms=0",
        "-Dchronicle.analytics.disable=true",
        "-Dlogback.configurationFile=logback.xml",
        *("-cp", f"{jars.CASSANDRA.folder}/*"),
        "org.apache.cassandra.service.CassandraDaemon",
    ]


def _module_flags(flag: str, modules: dict[str, str]) -> list[str]:
    return [f"{flag}={module}/{name}=ALL-UNNAMED" for module, names in modules.items() for name in names.split()]


def _prepare_redis(node: Node, folder: Path, ports: Sequence[int]) -> list[str]:
    options = {"bind": HOST, "port": ports[0], "save": "", "maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"}
    options |= node.extra
    return [find_redis(), *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


_KAFKA_API_VERSIONS = struct.pack(">ihhih", 10, 18, 0, 1, -1)
_CASSANDRA_OPTIONS = struct.pack(">BBhBi", 4, 0, 0, 5, 0)


def servers_of(
    nodes: int, ports_of: Callable[[str], Sequence[int]], extra: Mapping[str, Mapping[str, object]]
) -> list[Server]:
    """There is always one Redis."""
    java_servers = (
        ("kafka", jars.KAFKA, _prepare_kafka, _KAFKA_API_VERSIONS),
        ("cassandra", jars.CASSANDRA, _prepare_cassandra, _CASSANDRA_OPTIONS),
    )
    prepare_redis = partial(_prepare_redis, Node(extra=extra.get("redis", {})))
    return [
        *(
            Server(node.name(kind), find_java, release, 2, partial(prepare, node), greeting)
            for kind, release, prepare, greeting in java_servers
            for node in (Node(number, nodes, ports_of, extra.get(kind, {})) for number in range(nodes))
        ),
        Server("redis", find_redis, None, 1, prepare_redis, b"PING\r\n", "redis://{host}:{port}"),
    ]
