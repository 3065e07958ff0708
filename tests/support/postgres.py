from contextlib import contextmanager

from benchmarks.peers.postgres import MISSING, find_programs, running_postgres
from tests.support.missing import go_without


@contextmanager
def postgres():
    """Yields the environment that points `psql` at a new database."""
    with running_postgres(find_programs() or go_without(MISSING)) as environment:
        yield environment | {"PGTZ": "Asia/Kolkata"}
