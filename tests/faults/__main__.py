"""Harms a site of its own while users work on it, and checks that nothing is lost.

    python -m tests.faults --seeds 20
    python -m tests.faults --seeds 5 --nodes 3
    python -m tests.faults --seeds 5 --postgres --cache cluster --isolated

A seed fixes the faults and the users' choices, though not their timing. A changed threshold lasts into the next seed.
"""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import uvloop

from feedloom.cli.logs import start_logging
from feedloom.cli.running import stop_cleanly_on_signals
from feedloom.deploy.migrate import migrate
from feedloom.deploy.stack.local_stack import Stack
from feedloom.schemas.settings import Settings
from feedloom.site import connect
from tests.faults.checker import check
from tests.faults.cluster import Cluster
from tests.faults.isolation import isolate, small_disks
from tests.faults.nemesis import possible_faults
from tests.faults.plants import PLANTS
from tests.faults.run import SETTINGS, run_seed
from tests.faults.standby import Pair
from tests.support.redis_cluster import redis_cluster


async def run_seeds(stack, options):
    async with (
        redis_cluster(stack.folder, options.redis_program) if options.cache == "cluster" else nullcontext() as redis
    ):
        return await _run_seeds(stack, redis, options)


async def _run_seeds(stack, redis, options):
    settings, totals, fired = (
        msgspec.structs.replace(Settings.from_env(stack.environment()), **SETTINGS),
        Counter(),
        Counter(),
    )
    if redis or options.cache == "none":
        settings = msgspec.structs.replace(settings, redis=redis.url if redis else "")
    if pair := options.postgres and Pair(stack):
        settings = msgspec.structs.replace(settings, postgres=pair.url)
    async with connect(settings) as (store, log):
        await migrate(settings, store, log)
    async with Cluster(stack, settings, options.out, options.plant, pair, redis, options.isolated) as cluster:
        for seed in range(options.first, options.first + options.seeds):
            record = await run_seed(cluster, seed, options.faults or (options.plant and PLANTS[options.plant][1]))
            (options.out / f"seed-{seed}.json").write_bytes(msgspec.json.encode(record))
            violations, names = check(record), [fault.name for fault in record.faults]
            counts = Counter(write.outcome for write in record.writes)
            counts.update(pages=len(record.pages), faults=len(names), violations=len(violations))
            print(f"Seed {seed}: {_listed(counts)} ({' '.join(names)})", *violations[:5], sep="\n  ", flush=True)
            totals.update(counts)
            fired.update(names)
            if record.mishaps:
                break
    unfired = sorted({*possible_faults(settings.mode, settings.redis, redis, options.isolated)} - {*fired})
    print(f"Fired: {_listed(fired)}\nNever fired: {' '.join(unfired) or 'none'}")
    print(f"In all: {_listed(totals)}. The records and the logs are in {options.out}")
    return totals["violations"]


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1, help="how many")
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--nodes", type=int, choices=(1, 3), default=1)
    parser.add_argument(
        "--cache", choices=("tracked", "untracked", "cluster", "none"), default="tracked", help="how Redis is used"
    )
    parser.add_argument("--redis-program", help="for the cluster, such as valkey-server")
    parser.add_argument("--isolated", action="store_true", help="also cut links and fill disks, which needs root")
    parser.add_argument("--postgres", action="store_true", help="in place of Kafka and Cassandra")
    names = sorted({*possible_faults("cluster", True, False, True), *possible_faults("postgres", True, True, True)})
    parser.add_argument("--faults", nargs="+", choices=names, metavar="FAULT", help=f"of {', '.join(names)}")
    parser.add_argument("--plant", choices=PLANTS, help="a bug that the checker should then report")
    parser.add_argument("--out", type=Path, default=Path("fault-results"))
    options = parser.parse_args()
    if options.isolated:
        isolate()
    options.out.mkdir(parents=True, exist_ok=True)
    start_logging()
    stop_cleanly_on_signals()
    with TemporaryDirectory(prefix="feedloom-faults-") as folder:
        refused = "-client|tracking" if options.cache == "untracked" else ""
        (rights := Path(folder, "users.acl")).write_text(f"user default on nopass ~* +@all {refused}\n")
        stack = Stack(
            Path(folder), nodes=options.nodes, extra={"redis": {"aclfile": rights}}, postgres=options.postgres
        )
        disks = [each.folder for each in stack.instances.values() if each.server.kind != "redis"]
        with small_disks(disks + [stack.folder / "postgres-2"] * options.postgres if options.isolated else []):
            try:
                stack.up()
                return bool(uvloop.run(run_seeds(stack, options)))
            finally:
                stack.down()


if __name__ == "__main__":
    sys.exit(main())
