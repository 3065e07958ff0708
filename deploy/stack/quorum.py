"""Nodes answer before they know each other. A topic or a keyspace made by then would have too few replicas."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from feedloom.schemas.settings import Settings, parse_addresses
from feedloom.storage.cassandra.session import connect_cassandra
from feedloom.streams.kafka.admin import KafkaAdmin
from feedloom_client.errors import SetupError, Unavailable

_MEETING_SECONDS = 120


def wait_until_nodes_meet(settings: Settings, nodes: int) -> None:
    deadline = time.monotonic() + _MEETING_SECONDS
    with ThreadPoolExecutor(1) as thread:  # the caller's may have a running loop
        while not thread.submit(asyncio.run, _have_met(settings, nodes)).result():
            if time.monotonic() > deadline:
                raise SetupError(f"the nodes did not find each other within {_MEETING_SECONDS} s. See their server.log")
            time.sleep(0.5)


async def _have_met(settings: Settings, nodes: int) -> bool:
    with suppress(Unavailable):
        for address in parse_addresses(settings.cassandra, "FEEDLOOM_CASSANDRA"):
            async with connect_cassandra([address]) as session:
                if len(session.data_centres) < nodes or session.nodes_down:
                    return False
                await session.execute("SELECT * FROM system_distributed.repair_history LIMIT 1")  # needs a quorum
        layout = KafkaAdmin(settings).layout()
        return layout.brokers == nodes
    return False
