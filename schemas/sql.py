"""What a site consists of in PostgreSQL. Keys are bytes, since text has no NUL and sorts by locale."""

from typing import Any

from feedloom.schemas.tables import ALL_TABLES, Table

SQL_TYPES = {str: "bytea", int: "bigint"}
HISTORY, LOG, LOG_PARTITIONS, STAGED = "feedloom_history", "log", "log_partitions", "staged"

# A few rows that change all the time. Truncating would take a lock that `publish` has to wait for.
_BUSY = "WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = off)"


def qualified(schema: str, name: str) -> str:
    return f'"{schema}"."{name}"'


def schema_definition(schema: str) -> str:
    return f'CREATE SCHEMA "{schema}"'


def history_definition(schema: str) -> str:
    """An unlogged table is empty after a crash, on a promoted standby and in a restored base backup."""
    return (
        f"CREATE UNLOGGED TABLE {qualified(schema, HISTORY)} "
        "(only_row boolean PRIMARY KEY DEFAULT true, token integer NOT NULL)"
    )


def table_definition(schema: str, table: Table[Any, Any]) -> str:
    return (
        f"CREATE TABLE {qualified(schema, table.name)} (stamp bigint NOT NULL, expires timestamptz NOT NULL, "
        f"position {SQL_TYPES[table.position_type]}, key {SQL_TYPES[table.key_type]}, value bytea NOT NULL, "
        "PRIMARY KEY (key, position))"
    )


def log_definitions(schema: str) -> list[str]:
    staged, publish = qualified(schema, STAGED), qualified(schema, "publish")
    return [
        f"CREATE TABLE {qualified(schema, LOG_PARTITIONS)} (topic text, number integer, "
        "end_offset bigint NOT NULL DEFAULT 0, appended bigint NOT NULL DEFAULT 0, retention_days integer NOT NULL, "
        f"PRIMARY KEY (topic, number)) {_BUSY}",
        f"CREATE TABLE {qualified(schema, LOG)} (log_offset bigint, appended bigint NOT NULL, number integer, "
        'topic text COLLATE "C", key bytea, value bytea, headers bytea NOT NULL, '
        "PRIMARY KEY (topic, number, log_offset))",
        f"CREATE TABLE {staged} (id bigint GENERATED ALWAYS AS IDENTITY, "
        "due timestamptz DEFAULT clock_timestamp(), published timestamptz NOT NULL DEFAULT clock_timestamp(), "
        f"waiting_since timestamptz, event jsonb, PRIMARY KEY (due, id)) {_BUSY}",
        # It checks nothing and wakes nobody: an error ends the caller's transaction, and NOTIFY makes commits queue.
        f"CREATE FUNCTION {publish}(event jsonb) RETURNS void LANGUAGE plpgsql SECURITY DEFINER "
        f"SET search_path = pg_catalog, pg_temp AS $$ BEGIN INSERT INTO {staged} (event) VALUES ($1); END $$",
        f"REVOKE ALL ON FUNCTION {publish}(jsonb) FROM PUBLIC",
    ]


def all_definitions(schema: str) -> list[str]:
    """But for the schema itself."""
    tables = (table_definition(schema, table) for table in ALL_TABLES)
    return [history_definition(schema), *tables, *log_definitions(schema)]
