"""One server of one stack: its folder, its ports and its process."""

import random
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from feedloom.deploy.stack.servers import HOST, Server
from feedloom_client.errors import SetupError

_PORTS = range(20_000, 32_000)  # below the ephemeral range, where a client could take a stopped server's port
_START_SECONDS = 180
_STOP_SECONDS = 60
_POLL_SECONDS = 0.1
_LOG_TAIL_LINES = 25


class _Launch(msgspec.Struct):
    pid: int
    ports: list[int]


class Instance:
    def __init__(self, server: Server, stack_folder: Path) -> None:
        self.server = server
        self.folder = stack_folder / server.name
        self.log_path = self.folder / "server.log"
        self._launch_path = self.folder / "launch.json"
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def ports(self) -> list[int]:
        launch = self._last_launch()
        return launch.ports if launch else []

    @property
    def was_launched(self) -> bool:
        return self._launch_path.exists()

    @property
    def address(self) -> str:
        return self.server.address_format.format(host=HOST, port=self.ports[0])

    @property
    def pid(self) -> int | None:
        """None unless running. A process id can be reused, so the process must also live in this folder."""
        if self._child and self._child.poll() is None:
            return self._child.pid  # a starting PostgreSQL leaves its folder for a moment
        with suppress(psutil.Error, OSError):
            if (
                (launch := self._last_launch())
                and launch.pid
                and Path(psutil.Process(launch.pid).cwd()).is_relative_to(self.folder.resolve())
            ):
                return launch.pid
        return None

    def reserve_ports(self, taken: set[int], *, may_move: bool = True) -> None:
        """Keeps the ports of the last launch where it can, so that clients find the server again."""
        self.folder.mkdir(exist_ok=True)
        if not self.ports or (may_move and not all(map(_is_free, self.ports))):
            candidates = (port for port in random.sample(_PORTS, 500) if port not in taken and _is_free(port))
            self._note(_Launch(0, [next(candidates) for _ in range(self.server.port_count)]))

    def launch(self, reserved_ports: set[int]) -> None:
        self.reserve_ports(reserved_ports, may_move=False)
        command = self.server.prepare(self.folder, self.ports)
        with self.log_path.open("wb") as log:
            self._child = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self._note(_Launch(self._child.pid, self.ports))

    def wait_until_it_answers(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._answers():
            if self.pid is None:
                raise self._failure("stopped")
            if time.monotonic() > deadline:
                raise self._failure(f"did not answer within {_START_SECONDS} s")
            time.sleep(_POLL_SECONDS)

    def stop(self) -> None:
        if (pid := self.pid) is None:
            return
        deadline = time.monotonic() + _STOP_SECONDS
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            process.send_signal(self.server.stop_signal)
            process.resume()  # a frozen process would not act on the signal
            while self.pid is not None:
                if time.monotonic() > deadline:
                    process.kill()
                time.sleep(_POLL_SECONDS)

    def wipe(self) -> None:
        if self.was_launched:  # a folder that the stack never ran in is somebody else's
            shutil.rmtree(self.folder)

    def _note(self, launch: _Launch) -> None:
        pending = self._launch_path.with_suffix(".pending")
        pending.write_bytes(msgspec.json.encode(launch))
        pending.replace(self._launch_path)

    def _last_launch(self) -> _Launch | None:
        if not self.was_launched:
            return None
        return msgspec.json.decode(self._launch_path.read_bytes(), type=_Launch)

    def _answers(self) -> bool:
        try:
            with socket.create_connection((HOST, self.ports[0]), timeout=2) as connection:
                connection.sendall(self.server.greeting)
                return bool(answer := connection.recv(4_096)) and answer.startswith(self.server.answer)
        except OSError:
            return False

    def _failure(self, what: str) -> SetupError:
        tail = self.log_path.read_text(errors="replace").splitlines()[-_LOG_TAIL_LINES:]
        return SetupError("\n".join([f"{self.server.name} {what}. The end of {self.log_path}:", *tail]))


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
