"""`feedloom dead-letters`."""

import base64
from typing import Annotated, Any, BinaryIO

import msgspec
import typer
from rich.table import Column, Table
from rich.text import Text

from feedloom.cli.loading import catch_up, load_messages, progress_bars
from feedloom.cli.running import inert, inert_json, notes, out, piped_output, run_job, settings_from_env
from feedloom.runtime.concurrency import async_chunks
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import from_micros
from feedloom.site import open_site
from feedloom.streams.dead_letters import Letter, letter_ends, letters_between, open_letters
from feedloom.streams.postgres.log import PostgresLog

app = typer.Typer(no_args_is_help=True, help="Records that the workers refused.")

_SHOWN_BYTES = 200
_LETTERS_AT_ONCE = 50  # each may be nearly a megabyte
_TABLE_ROWS = 100


@app.command("list")
def list_letters(
    as_json: Annotated[bool, typer.Option("--json", help="Every letter whole, one object a line.")] = False,
) -> None:
    """Show those not yet retried, each with its reason."""
    settings = settings_from_env()
    if as_json:
        with piped_output() as output:
            run_job(_write_json(settings, output))
    else:
        run_job(_show_table(settings))


@app.command()
def retry() -> None:
    """Publish them again. Those still bad come back, and the exit status is then 1."""
    if run_job(_retry(settings_from_env())):
        raise typer.Exit(1)


async def _write_json(settings: Settings, output: BinaryIO) -> None:
    async with open_site(settings, create=False) as site:
        async for letter in open_letters(site.log, await site.data.progress.read(), await letter_ends(site.log)):
            output.write(inert_json(msgspec.json.encode(_as_json(letter))) + b"\n")


async def _show_table(settings: Settings) -> None:
    table = Table(*(Column(name, overflow="fold") for name in ("refused", "from", "reason", "value")), box=None)
    count = 0
    async with open_site(settings, create=False) as site:
        async for letter in open_letters(site.log, await site.data.progress.read(), await letter_ends(site.log)):
            count += 1
            if count <= _TABLE_ROWS:
                table.add_row(*(Text(inert(cell)) for cell in _as_cells(letter)))
    if not out.is_terminal:
        out.width = 10_000  # a row to a line, for grep
    if count:
        out.print(table, soft_wrap=False)
    more = f", of which the first {_TABLE_ROWS} are shown. --json gives all" if count > _TABLE_ROWS else ""
    out.print(f"Dead letters: {count:,}{more}")


async def _retry(settings: Settings) -> int:
    sent = kept = 0
    async with open_site(settings, create=False) as site, site.consuming_if_embedded():
        ends = await letter_ends(site.log)
        letters = open_letters(site.log, await site.data.progress.read(), ends)
        async for chunk in async_chunks(letters, _LETTERS_AT_ONCE):
            staged = [letter.record.value for letter in chunk if letter.goes_to_staging]
            messages = [message for letter in chunk if not letter.goes_to_staging and (message := letter.to_retry())]
            if staged and isinstance(site.log, PostgresLog):
                await site.log.staging.publish(staged)
            with progress_bars() as bars:
                await load_messages(site, messages, len(messages), bars, f"Retried {sent:,}")
            await site.data.progress.advance({letter.record.partition: letter.record.offset + 1 for letter in chunk})
            count = len(staged) + len(messages)
            sent, kept = sent + count, kept + len(chunk) - count
        await site.data.progress.advance(ends)
        if (await site.log.staged()).events:
            with progress_bars() as bars:
                await catch_up(site, bars)
        back = sum([1 async for _ in letters_between(site.log, ends, await letter_ends(site.log))])
    out.print(f"Retried {sent:,}. Refused since: {back:,}")
    if kept:
        notes.print(f"Dropped {kept:,} that were cut to fit, or came from no topic, and so cannot be sent again")
    return back + kept


def _as_cells(letter: Letter) -> list[str]:
    value = letter.record.value or b""
    return [
        f"{from_micros(letter.record.appended_micros):%Y-%m-%d %H:%M:%SZ}",
        f"{letter.topic[:200]}/{letter.partition}/{letter.offset}",
        letter.reason[:500],
        value[:_SHOWN_BYTES].decode(errors="replace") + "…" * (len(value) > _SHOWN_BYTES),
    ]


def _as_json(letter: Letter) -> dict[str, Any]:
    record, *origin = letter
    fields = dict(zip(Letter._fields[1:], origin, strict=True), refused_at=from_micros(record.appended_micros))
    for name, raw in (("key", record.key), ("value", record.value)):
        try:
            fields[name] = None if raw is None else raw.decode()
        except UnicodeDecodeError:
            fields |= {name: None, f"{name}_base64": base64.b64encode(raw or b"").decode()}
    return fields
