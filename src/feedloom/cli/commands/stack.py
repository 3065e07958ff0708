"""`feedloom stack`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from feedloom.cli.running import notes, out
from feedloom.deploy.stack.local_stack import Stack

app = typer.Typer(no_args_is_help=True, help="Run Redis with PostgreSQL, or with Kafka and Cassandra, on loopback.")

Folder = Annotated[
    Path | None,
    typer.Option("--dir", envvar="FEEDLOOM_STACK_DIR", file_okay=False, help="Where the servers keep their data."),
]
Kind = Annotated[
    bool | None,
    typer.Option("--postgres/--cluster", help="Which servers to use. A new stack has Kafka and Cassandra."),
]


def start(stack: Stack) -> None:
    with notes.status("Waiting for the servers"):
        stack.up()


@app.command()
def up(
    folder: Folder = None,
    nodes: Annotated[
        int | None, typer.Option(help="Kafka brokers, and Cassandra nodes, of a new stack: 1 or 3.")
    ] = None,
    postgres: Kind = None,
) -> None:
    """Start whichever server is not running, and return when all answer."""
    start(Stack(folder, notes.print, nodes, postgres=postgres))
    option = f" --dir {shlex.quote(str(folder))}" if folder else ""
    option += {True: " --postgres", False: " --cluster", None: ""}[postgres]
    notes.print(f'To use them: eval "$(feedloom stack env{option})"')


@app.command()
def down(
    folder: Folder = None, wipe: Annotated[bool, typer.Option("--wipe", help="Delete the data too.")] = False
) -> None:
    """Stop the servers, keeping their data."""
    Stack(folder, notes.print).down(wipe=wipe)


@app.command()
def status(folder: Folder = None, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show each server's process and port."""
    servers = {
        name: {"pid": (pid := instance.pid), "port": instance.ports[0] if pid else None}
        for name, instance in Stack(folder).instances.items()
    }
    if as_json:
        out.print(json.dumps(servers))
        return
    for name, server in servers.items():
        out.print(f"{name:<12}" + ("pid {pid}, port {port}".format_map(server) if server["pid"] else "stopped"))


@app.command()
def env(folder: Folder = None, postgres: Kind = None) -> None:
    """Print the `export` lines that point Feedloom at these servers."""
    for name, value in Stack(folder, postgres=postgres).environment().items():
        out.print(f"export {name}={shlex.quote(value)}")
