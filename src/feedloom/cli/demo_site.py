"""A throwaway site for the demo, which never touches the data that the environment points at."""

import asyncio
import os
import secrets
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from feedloom.cli.commands.stack import start
from feedloom.cli.running import notes
from feedloom.deploy.migrate import migrate
from feedloom.deploy.stack.local_stack import Stack
from feedloom.runtime.concurrency import background
from feedloom.schemas.settings import Mode, Settings
from feedloom.site import Site, connect, open_site
from feedloom_client.errors import SetupError

_HONOURED = ("FEEDLOOM_CELEBRITY_THRESHOLD", "FEEDLOOM_ACTIVE_SECONDS", "FEEDLOOM_RANK")


@contextmanager
def throwaway_settings(mode: Mode, stack_folder: Path | None, defaults: dict[str, str]) -> Iterator[Settings]:
    environment = defaults | {name: value for name, value in os.environ.items() if value and name.startswith(_HONOURED)}
    if mode == "embedded":
        with TemporaryDirectory(prefix="feedloom-demo-") as folder:
            yield Settings.from_env(environment | {"FEEDLOOM_DATA_DIR": folder})
        return
    stack = Stack(stack_folder, notes.print, postgres=mode == "postgres")
    already_running = stack.running()
    try:
        start(stack)
        namespace = {"FEEDLOOM_NAMESPACE": f"demo_{secrets.token_hex(4)}"}
        yield Settings.from_env(environment | stack.environment() | namespace)
    finally:
        stack.down(keep=already_running)


@asynccontextmanager
async def throwaway_site(settings: Settings) -> AsyncIterator[Site]:
    if settings.embedded:
        async with open_site(settings) as site, site.consuming_if_embedded():
            yield site
        return
    async with connect(settings) as (store, log):
        try:
            notes.print(f"Creating the site {settings.namespace}")
            await migrate(settings, store, log)
            async with open_site(settings) as site, background(_run_worker(settings)):
                yield site
        finally:
            notes.print("Removing the demo's site")
            await log.drop()
            await store.drop()


async def _run_worker(settings: Settings) -> None:
    # In a session of its own, so that Ctrl-C reaches the demo alone, which then stops things in order.
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "feedloom", "worker", env=os.environ | settings.to_env(), start_new_session=True
    )
    try:
        raise SetupError(f"the demo's worker stopped with status {await worker.wait()}")
    finally:
        with suppress(ProcessLookupError):
            worker.terminate()
        await worker.wait()
