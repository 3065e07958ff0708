"""Which keys may share a statement: so many, on the same replicas."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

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

    def splitter(self, table: Table[K, P]) -> Callable[[Sequence[K]], list[tuple[Hashable, Sequence[K]]]]:
        """It gives each group of keys with its replicas."""
        keyspace, most, has_many_nodes = self._schema.keyspace_of(table), self.most_keys, self._session.has_many_nodes

        def split(keys: Sequence[K]) -> list[tuple[Hashable, Sequence[K]]]:
            if not has_many_nodes:
                return [(None, keys[at : at + most]) for at in range(0, len(keys), most)]
            groups: dict[Hashable, list[K]] = defaultdict(list)
            for key in keys:
                groups[self._session.replicas(keyspace, route_of(key))].append(key)
            return [(nodes, own[at : at + most]) for nodes, own in groups.items() for at in range(0, len(own), most)]

        return split
