"""Which node of the cluster has which bucket."""

from typing import Any, NamedTuple

from feedloom.schemas.settings import parse_addresses, split_cluster_url
from feedloom.storage.cache.redis_cluster.buckets import SLOTS
from feedloom.storage.cache.redis_connection import RedisConnection

Address = tuple[str, int]


class ClusterUrl:
    def __init__(self, url: str) -> None:
        self._before, hosts, self._after = split_cluster_url(url)
        self.seeds: list[Address] = list(parse_addresses(hosts, "FEEDLOOM_REDIS"))

    def of_node(self, address: Address) -> str:
        """With the same login and options."""
        host, port = address
        return f"{self._before}{f'[{host}]' if ':' in host else host}:{port}{self._after}"


class Topology(NamedTuple):
    owners: list[Address | None]
    """The primary of each bucket."""
    first_node_id: str
    """Tells this cluster from another."""


async def ask_topology(connection: RedisConnection, asked: Address) -> Topology | None:
    """None if the node fails, or knows of no slot."""
    ranges: list[list[Any]] = await connection.call("CLUSTER", "SLOTS") or []

    def owner_of(slot: int) -> Address | None:
        for first, last, (host, port, *_), *_replicas in ranges:
            if first <= slot <= last and host != b"?":  # a node that should announce a host name, and has none
                return (host.decode() if host else asked[0]), port  # a node may not know its own address
        return None

    node_ids = [node[2].decode() for _, _, *nodes in ranges for node in nodes]
    return Topology(list(map(owner_of, SLOTS)), min(node_ids)) if ranges else None
