"""How the local stack's PostgreSQL is made and launched."""

import os
import secrets
import shutil
import signal
import struct
import subprocess
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from feedloom.deploy.stack.programs import find_postgres
from feedloom.deploy.stack.servers import HOST, Server
from feedloom_client.errors import SetupError

ROLE = DATABASE = "feedloom"
SUPERUSER = "postgres"
# As root it refuses to run. Its folder may lie where only root can go, so it gets that as an open file.
_ACCOUNT = "nobody"
_AS_ACCOUNT = f'exec 9<"$0" && exec setpriv --reuid {_ACCOUNT} --regid "$(id -g {_ACCOUNT})" --clear-groups "$@"'
# A superuser can run programs, so only the one who can read the stack's folder may log in as one.
_ACCESS = f"""host replication {SUPERUSER} {HOST}/32 scram-sha-256
host all {SUPERUSER} {HOST}/32 scram-sha-256
host all all {HOST}/32 trust
"""
_LOGIN = struct.pack(">i", 3 << 16) + f"user\0{ROLE}\0database\0{DATABASE}\0\0".encode()


def postgres_server(extra: Mapping[str, object], name: str = "postgres") -> Server:
    return Server(
        name,
        find_postgres,
        release=None,
        port_count=1,
        prepare=partial(_prepare, extra),
        greeting=struct.pack(">i", 4 + len(_LOGIN)) + _LOGIN,
        address_format=f"postgresql://{ROLE}@{{host}}:{{port}}/{DATABASE}",
        answer=b"R",  # while it recovers, it answers with an error
        stop_signal=signal.SIGINT,  # after SIGTERM it waits for its clients to leave
    )


def superuser_password(folder: Path) -> str:
    return (folder / "password").read_text()


def run_on_data(data: Path, program: str, *arguments: str, stdin: str = "") -> None:
    """Runs one of PostgreSQL's programs on a data folder, which it makes if need be."""
    data.mkdir(mode=0o700, exist_ok=True)
    if os.geteuid() == 0:
        shutil.chown(data, _ACCOUNT)
    command = _command(data, program, *arguments)
    done = subprocess.run(command, cwd="/", input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SetupError(f"{program} failed in {data}:\n{(done.stdout + done.stderr)[-2_000:]}")


def data_path(data: Path) -> str:
    """The name by which those programs reach the folder."""
    return "/proc/self/fd/9" if os.geteuid() == 0 else str(data)


def _command(data: Path, program: str, *arguments: str) -> list[str]:
    as_account = ["sh", "-c", _AS_ACCOUNT, str(data)] if os.geteuid() == 0 else []
    return [*as_account, "env", f"PGDATA={data_path(data)}", str(find_postgres() / program), *arguments]


def _prepare(extra: Mapping[str, object], folder: Path, ports: Sequence[int]) -> list[str]:
    if not (folder / "data").exists():
        _create(folder)
    options = {"listen_addresses": HOST, "port": ports[0], "unix_socket_directories": "", **extra}
    return _command(folder / "data", "postgres", *(f"--{name}={value}" for name, value in options.items()))


def _create(folder: Path) -> None:
    """It is made aside and moved into place, so that an interruption leaves nothing half made."""
    aside, password = folder / "formatting", secrets.token_hex(16)
    shutil.rmtree(aside, ignore_errors=True)
    (folder / "password").touch(0o600)
    (folder / "password").write_text(password)
    run_on_data(aside, "initdb", "-U", SUPERUSER, "-A", "trust", "-E", "UTF8", "--no-locale")
    with (aside / "postgresql.conf").open("a") as settings:
        settings.write("shared_buffers = 512MB\nmax_wal_size = 4GB\n")
    (aside / "pg_hba.conf").write_text(_ACCESS)
    statements = [
        f"ALTER ROLE {SUPERUSER} PASSWORD '{password}'",
        f"CREATE ROLE {ROLE} LOGIN",
        f"CREATE DATABASE {DATABASE} OWNER {ROLE}",
    ]
    run_on_data(aside, "postgres", "--single", "--exit_on_error=on", "postgres", stdin="\n".join([*statements, ""]))
    aside.rename(folder / "data")
