"""The three servers together. Every operation is safe to repeat or interrupt."""

from collections.abc import Callable, Collection
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from feedloom.deploy.instance import Instance
from feedloom.deploy.programs import MissingProgram
from feedloom.deploy.servers import SERVERS
from feedloom.schemas.errors import SetupError
from feedloom.schemas.settings import ENV_PREFIX

_OPTIONAL = "redis"


class Stack:
    def __init__(self, folder: Path | None = None, report: Callable[[str], None] = lambda step: None) -> None:
        self.folder = (folder or user_data_path("feedloom") / "stack").resolve()
        self.instances = {server.name: Instance(server, self.folder) for server in SERVERS}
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
            wanted = [instance for instance in self.instances.values() if instance.pid or self._obtain(instance)]
            for instance in wanted:
                if not instance.pid:
                    self._report(f"Starting {instance.server.name}")
                    instance.launch({port for other in wanted for port in other.ports})
            for instance in wanted:
                instance.wait_until_it_answers()
                self._report(f"{instance.server.name} answers at {instance.address}")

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
        running = self.running()
        if stopped := self.instances.keys() - running - {_OPTIONAL}:
            raise SetupError(f"not running: {', '.join(sorted(stopped))}. Run `feedloom stack up`")
        return {ENV_PREFIX + name.upper(): each.address for name, each in self.instances.items() if name in running}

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
