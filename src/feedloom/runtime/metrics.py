"""What one process counts for Prometheus. Every label has a fixed set of values."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess, values
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from feedloom.schemas.topics import CONSUMED_TOPICS, STAGING

MEDIA_TYPE = "text/plain; version=0.0.4"

_SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_REQUEST_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_DELIVERY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Tally:
    """A counter for the path of a page, where each call of Prometheus's own would show. It is passed on later."""

    def __init__(self, counter: Counter) -> None:
        self._counter, self.unreported = counter, 0

    def report(self) -> None:
        self._counter.inc(self.unreported)
        self.unreported = 0


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str) -> Counter:
            return Counter(name, meaning, namespace="feedloom", registry=registry)

        def counters(name: str, meaning: str, label: str, kinds: Iterable[str]) -> list[Counter]:
            return list(map(Counter(name, meaning, [label], "feedloom", registry=registry).labels, kinds))

        def by_topic(name: str, meaning: str, *others: str) -> dict[str, Counter]:
            topics = (*CONSUMED_TOPICS, *others)
            return dict(zip(topics, counters(name, meaning, "topic", topics), strict=True))

        self.events = by_topic("events", "Records that were handled")
        self.refused = by_topic("refused_events", "Records that went to the dead letters", STAGING)
        self.deliveries = counter("deliveries", "Inbox rows that were pushed")
        self.pushed_posts, self.pulled_posts = counters(
            "posts", "New posts, by whether they are pushed or left to be pulled", "mode", ("push", "pull")
        )
        self.inbox_entries, self.outbox_entries = map(
            Tally, counters("home_entries", "Entries that were read for home pages", "via", ("inbox", "outbox"))
        )
        self.lookups = Tally(counter("lookups", "Records that were asked for, such as posts and profiles"))
        self.memory_hits, self.redis_hits = map(
            Tally, counters("cache_hits", "Lookups that a cache answered", "tier", ("memory", "redis"))
        )
        self.shed = counter("shed_requests", "Requests that were refused because the process was full")
        self.streams = Gauge("feedloom_streams", "Open streams", registry=registry, multiprocess_mode="livesum")
        self.delivery_seconds = Histogram(
            "feedloom_delivery_seconds",
            "From the log taking a post until it is in every inbox",
            registry=registry,
            buckets=_DELIVERY_BUCKETS,
        )
        self.request_seconds = Histogram(
            "feedloom_request_seconds",
            "From a request until its answer begins",
            ["route", "status"],
            registry=registry,
            buckets=_REQUEST_BUCKETS,
        )

    def render(self, gauges: Mapping[str, tuple[str, float]]) -> bytes:
        """`gauges` were just measured, and each comes with its meaning."""
        self._report_tallies()
        counted = multiprocess.MultiProcessCollector(None) if _SHARED_FOLDER in os.environ else self._registry  # type: ignore[no-untyped-call]
        measured = [GaugeMetricFamily(f"feedloom_{name}", *gauge) for name, gauge in gauges.items()]
        return generate_latest(_Collected([*counted.collect(), *measured]))

    async def keep_reporting(self) -> None:
        """For a scrape that another process answers."""
        while True:
            await asyncio.sleep(1)
            self._report_tallies()

    def _report_tallies(self) -> None:
        for each in vars(self).values():
            if isinstance(each, Tally):
                each.report()


class _Collected:
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


@contextmanager
def shared_by_forks() -> Iterator[None]:
    """Any process that is forked inside the block renders the sum of them all."""
    with TemporaryDirectory(prefix="feedloom-metrics-") as folder:
        os.environ[_SHARED_FOLDER] = folder
        values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        yield


def forget_process(pid: int) -> None:
    """Its gauges end with it. Its counts stay in the sums."""
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
