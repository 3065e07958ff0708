"""The rates and memory of the publisher, import, replay and export, on a small file and on one ten times larger.

    eval "$(feedloom stack env)" && python -m benchmarks.data_in_and_out

Each size has a site of its own, with one worker and no active reader. Run nothing else beside it.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil
import uvloop

from benchmarks.harness import TEXT, throwaway_site, timed_command, worker, write_posts
from feedloom import Publisher
from feedloom.streams.log import ends_of

AUTHORS = [f"author-{number}" for number in range(5_000)]


async def measure_size(count, folder):
    """Returns the seconds of each command."""
    plain, keyed = folder / "plain.csv", folder / "keyed.csv"
    write_posts(plain, AUTHORS, count)
    write_posts(keyed, AUTHORS, count // 4, with_ids=True, seed=2)
    async with throwaway_site() as site:
        settings = site.settings
        with worker(settings) as process:
            await timed_command(settings, "verify")  # waits for the worker to start
            since = f"{time.time():.6f}"
            runs = {
                "import": (count, await timed_command(settings, "import", "posts", plain)),
                "replay": (count, await timed_command(settings, "replay", "--since", since)),
                "export": (count, await timed_command(settings, "export", output=folder / "export.jsonl")),
            }
            since = f"{time.time():.6f}"
            runs["import with keys"] = (
                count // 4,
                await timed_command(settings, "import", "posts", keyed, "--ids-as-keys"),
            )
            runs["replay with keys"] = (count // 4, await timed_command(settings, "replay", "--since", since))
        for name, (posts, run) in runs.items():
            print(
                f"{name}: {posts:,} posts in {run.seconds:.1f} s, {posts / run.seconds:,.0f}/s, {run.megabytes:.0f} MB"
            )
        print(f"worker: {process.peak_megabytes:.0f} MB")
    return {name: run.seconds for name, (_, run) in runs.items()}


async def measure_publisher(count):
    async with throwaway_site() as site:
        started = time.perf_counter()
        with Publisher(site.settings.kafka, namespace=site.settings.namespace, node=1_023) as publisher:
            for number in range(count):
                publisher.post_created(AUTHORS[number % len(AUTHORS)], TEXT)
        seconds = time.perf_counter() - started
        assert sum(end for (topic, _), end in (await ends_of(site.log)).items() if topic == "posts") == count
    print(f"Publisher: {count:,} posts, {count / seconds:,.0f}/s, {psutil.Process().memory_info().rss / 1e6:.0f} MB")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--posts", type=int, default=200_000, help="of the larger file")
    posts = parser.parse_args().posts
    with tempfile.TemporaryDirectory() as folder:
        print("Warming the servers:")
        await measure_size(posts // 5, Path(folder))
        await measure_publisher(posts)
        print("Measuring:")
        await measure_publisher(posts)
        small, large = [await measure_size(count, Path(folder)) for count in (posts // 10, posts)]
    print("ten times the posts:", ", ".join(f"{name} {large[name] / small[name]:.1f} times" for name in large))


if __name__ == "__main__":
    uvloop.run(main())
