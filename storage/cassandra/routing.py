"""Which keys may share a statement: so many, on the same replicas."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from feedloom.schemas.tables import K, P, Table
from feedloom.storage.cassandra.schema import CassandraSchema
from feedloom.storage.cassandra.session import CassandraSession

STATEMENTS_IN_FLIGHT = 8
"""Of one call."""


def route_of(key: str | int) -> bytes:
    """A key as Cassandra serializes it."""
    return key.encode() if isinstance(key, str) else key.to_bytes(8, signed=True)


class Routing:
    def __init__(self, session: CassandraSession, schema: CassandraSchema, most_keys: int) -> None:
        self._session, self._schema, self.most_keys = session, schema, most_keys

    def split(self, table: Table[K, P], keys: Sequence[K]) -> list[tuple[Hashable, Sequence[K]]]:
        """Each group of keys with its replicas."""
        groups: dict[Hashable, Sequence[K]] = {None: keys}
        if self._session.has_many_nodes:
            by_replicas: dict[Hashable, list[K]] = defaultdict(list)
            for key in keys:
                by_replicas[self._session.replicas(self._schema.keyspace_of(table), route_of(key))].append(key)
            groups = dict(by_replicas)
        most = self.most_keys
        return [(replicas, own[at : at + most]) for replicas, own in groups.items() for at in range(0, len(own), most)]
