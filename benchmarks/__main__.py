"""Measures Feedloom beside a Redis pipeline and PostgreSQL, and writes results.json and charts.

    eval "$(feedloom stack env)" && python -m benchmarks --graph twitter.txt.gz

It takes about an hour, on sites of its own. Run nothing else beside it.
"""

import argparse
from pathlib import Path

import uvloop

from benchmarks.charts import draw
from benchmarks.harness import throwaway_site
from benchmarks.report import Report
from benchmarks.scenarios import (
    audiences,
    graph_reads,
    graph_writes,
    growth,
    live,
    notifications,
    overload,
    screens,
    sources,
    uniform,
)
from benchmarks.scenarios.graph_site import GraphSite

ON_OWN_SITES = {
    "uniform": uniform.measure,
    "live": live.measure,
    "screens": screens.measure,
    "sources": sources.measure,
    "notifications": notifications.measure,
    "processes": growth.measure_processes,
    "shards": growth.measure_shards,
    "overload": overload.measure,
    "large": audiences.measure_large,
    "huge": audiences.measure_huge,
}
ON_THE_GRAPH = {
    "graph-fan-out": graph_writes.measure_fan_out,
    "graph-reads": graph_reads.measure,
    "thresholds": graph_writes.measure_thresholds,
}


async def run(options, report):
    for name, measure in ON_OWN_SITES.items():
        if name in options.scenarios:
            kept_as = options.keep and name == "huge" and f"{options.keep}_huge"
            async with throwaway_site(kept_as, cached=options.cached) as site:
                await measure(site, report, options)
    if chosen := [measure for name, measure in ON_THE_GRAPH.items() if name in options.scenarios]:
        async with throwaway_site(options.keep, cached=options.cached) as site:
            graph = GraphSite(site, options.graph)
            await graph.load_follows()
            for measure in chosen:
                await measure(graph, report, options)


def main():
    names = [*ON_OWN_SITES, *ON_THE_GRAPH]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", dest="scenarios", nargs="*", choices=names, default=names, help="none just draws")
    parser.add_argument("--graph", type=Path, help="an edge list, `follower followee`")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--keep", metavar="NAME", help="keep the slow loads in this namespace, for the next run")
    parser.add_argument("--no-redis", dest="cached", action="store_false", help="leave Redis to the ZADD pipeline")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6, help="of each round of HTTP load")
    parser.add_argument("--stored-posts", type=int, default=2_000_000)
    parser.add_argument("--huge-followers", type=int, default=10_000_000)
    options = parser.parse_args()
    if not options.graph and ON_THE_GRAPH.keys() & options.scenarios:
        parser.error(f"{', '.join(ON_THE_GRAPH)} need --graph")
    report = Report(options.out)
    try:
        uvloop.run(run(options, report))
    finally:
        draw(report)


if __name__ == "__main__":
    main()
