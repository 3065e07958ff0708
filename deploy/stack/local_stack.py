"""The servers together. Every operation is safe to repeat or interrupt."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from feedloom.deploy.stack.instance import Instance
from feedloom.deploy.stack.postgres import postgres_server
from feedloom.deploy.stack.programs import MissingProgram
from feedloom.deploy.stack.servers import servers_of
from feedloom.schemas.settings import Settings
from feedloom.schemas.variables import ENV_PREFIX
from feedloom_client.errors import SetupError

_OPTIONAL = "redis"


class Stack:
    def __init__(
        self,
        folder: Path | None = None,
        report: Callable[[str], None] = lambda step: None,
        nodes: int | None = None,
        extra: Mapping[str, Mapping[str, object]] | None = None,
        postgres: bool | None = None,
    ) -> None:
        """A stack keeps the number of nodes that it began with. `extra` has more settings for each kind.

        `postgres` chooses that in place of Kafka and Cassandra. By default it does if only that is there, or runs.
        """
        self.folder = (folder or user_data_path("feedloom") / "stack").resolve()
        began_with = len(list(self.folder.glob("kafka*/launch.json")))
        if nodes not in (None, 1, 3):
            raise SetupError(f"--nodes: expected 1 or 3, not {nodes}")
        if began_with and nodes not in (None, began_with):
            raise SetupError(
                f"the stack in {self.folder} has {began_with}, not {nodes}, of each. Wipe it, or pass another --dir"
            )
        self.nodes = nodes or began_with or 1
        servers = servers_of(self.nodes, lambda name: self.instances[name].ports, extra or {})
        servers.append(postgres_server((extra or {}).get("postgres", {})))
        self.instances: dict[str, Instance] = {server.name: Instance(server, self.folder) for server in servers}
        if postgres is None:
            own, kafka = self.instances["postgres"], self.instances["kafka"]
            postgres = own.was_launched and (not kafka.was_launched or bool(own.pid and not kafka.pid))
        if postgres and nodes == 3:
            raise SetupError("--nodes is for Kafka and Cassandra. The stack has one PostgreSQL")
        self._needed = {"postgres"} if postgres else {"kafka", "cassandra"}
        self._chosen = [each for each in self.instances.values() if each.server.kind in {*self._needed, _OPTIONAL}]
        self.instances = {
            name: each for name, each in self.instances.items() if each in self._chosen or each.was_launched
        }
        self._report = report

    def running(self) -> set[str]:
        return {name for name, instance in self.instances.items() if instance.pid}

    def up(self) -> None:
        """Starts whichever server is not running, and returns when all answer."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"cannot create {self.folder}: {error.strerror}") from None
        with self._lock():
            wanted = [instance for instance in self._chosen if instance.pid or self._obtain(instance)]
            stopped = [instance for instance in wanted if not instance.pid]
            for instance in stopped:  # peers are told each other's ports, which then cannot move
                instance.reserve_ports(
                    {port for other in self.instances.values() for port in other.ports}, may_move=self.nodes == 1
                )
            for instance in stopped:
                self._report(f"Starting {instance.server.name}")
                instance.launch(set())
            for instance in wanted:
                instance.wait_until_it_answers()
                self._report(f"{instance.server.name} answers at {instance.address}")
            if self.nodes > 1 and "kafka" in self._needed:
                from feedloom.deploy.stack.quorum import wait_until_nodes_meet

                wait_until_nodes_meet(Settings.from_env(self.environment()), self.nodes)

    def down(self, *, wipe: bool = False, keep: Collection[str] = ()) -> None:
        if not self.folder.is_dir():
            return
        with self._lock():
            for name, instance in self.instances.items():
                if name in keep:
                    continue
                if instance.pid:
                    self._report(f"Stopping {name}")
                    instance.stop()
                if wipe:
                    instance.wipe()

    def environment(self) -> dict[str, str]:
        running = {self.instances[name].server.kind for name in self.running()}
        if stopped := self._needed - running:
            flag = " --postgres" * ("postgres" in stopped)
            raise SetupError(f"not running: {', '.join(sorted(stopped))}. Run `feedloom stack up{flag}`")
        addresses: dict[str, list[str]] = defaultdict(list)
        for each in self._chosen:
            if each.server.kind in running:
                addresses[ENV_PREFIX + each.server.kind.upper()].append(each.address)
        replication = {f"{ENV_PREFIX}REPLICATION": str(self.nodes)} if self.nodes > 1 else {}
        return {variable: ",".join(each) for variable, each in addresses.items()} | replication

    def _obtain(self, instance: Instance) -> bool:
        server = instance.server
        try:
            server.program()
        except MissingProgram as missing:
            if server.name != _OPTIONAL:
                raise
            self._report(f"{missing}. Going on without it.")
            return False
        if server.release and not server.release.fetched:
            self._report(f"Fetching {server.release.name} from Maven Central")
            server.release.fetch()
        return True

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "stack.lock")
