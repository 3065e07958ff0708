"""Runs the simulation. A seed fixes the names, the ids, the clock and every move, so a failure comes again.

    python -m tests.simulation 0 1 2
    python -m tests.simulation 3 --plant long-fan-outs-dropped

It prints a line of JSON for each seed: what the run met, and a digest of its events and their outcome.
"""

import argparse
import asyncio
import hashlib
import json
import logging
import os
import sys
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from feedloom.schemas.settings import Settings
from feedloom.schemas.tables import ALL_TABLES, COUNTS, INBOX, MEMBERS
from feedloom.site import connect
from feedloom.storage.sqlite.file import open_sqlite
from feedloom.storage.sqlite.store import SqliteStore
from tests.simulation.blocking import SameThread
from tests.simulation.cached_simulation import CachedSimulation
from tests.simulation.plants import PLANTS
from tests.simulation.simulation import Simulation
from tests.support.damage import FACT_TABLES, contents
from tests.support.sites import fresh_namespace
from tests.support.waiting import ManualClock

MOVES = 500
COMPARED = [table for table in FACT_TABLES if table not in (MEMBERS, COUNTS)]  # whose versions start at the real time
START_MICROS = 1_780_000_000_000_000


@asynccontextmanager
async def on_sqlite(clock):
    with TemporaryDirectory() as folder:
        async with open_sqlite(Path(folder, "site.sqlite")) as file:
            file._thread = SameThread()
            await (store := SqliteStore(file, clock)).create_tables(ALL_TABLES)
            yield store, lambda: file.transact(lambda db: db.execute(f"DELETE FROM {INBOX.name}"))


@asynccontextmanager
async def on_servers(_):
    async with fresh_namespace(Settings.from_env(os.environ), partitions=1) as settings, connect(settings) as backends:
        yield backends[0], None


async def simulate(seed, options):
    clock = ManualClock(START_MICROS)
    kind = partial(CachedSimulation, options.redis, not options.no_tracking) if options.redis else Simulation
    async with (on_servers if options.servers else on_sqlite)(clock) as (store, lose_derived_rows):
        simulation = kind(store, clock, seed, lose_derived_rows)
        try:
            await simulation.run(MOVES)
        except AssertionError as error:
            return {"seed": seed, "failure": str(error)}
        whole = repr([simulation.history.events, await contents(store, COMPARED), simulation.rng.random()])
    return {"seed": seed, "met": sorted(+simulation.seen), "digest": hashlib.sha256(whole.encode()).hexdigest()}


def main():
    if os.environ.get("PYTHONHASHSEED") != "0":  # the order of a set of names decides the order of some calls
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--plant", choices=PLANTS)
    parser.add_argument("--redis", metavar="URL", help="Race readers that fill this Redis against the workers.")
    parser.add_argument("--no-tracking", action="store_true", help="Have that Redis tell of no change.")
    parser.add_argument("--servers", action="store_true", help="Use the store that the settings name.")
    options = parser.parse_args()
    if plant := PLANTS.get(options.plant):
        setattr(plant.owner, plant.name, plant.fault)
    logging.getLogger("asyncio").disabled = True  # a crashed job leaves its tasks behind
    failed = False
    for seed in options.seeds:
        print(json.dumps(run := asyncio.run(simulate(seed, options))), flush=True)
        failed |= "failure" in run
    sys.exit(failed)


main()
