"""Checks of the environment."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from feedloom.deploy.doctor.finding import Finding, warning
from feedloom.schemas.settings import ENV_PREFIX, Settings

_READ_ELSEWHERE = ("STACK_DIR", "TEST_STACK_DIR")


def check_names(environment: Mapping[str, str]) -> Iterator[Finding]:
    known = [*map(str.upper, Settings.__struct_fields__), *_READ_ELSEWHERE]
    for variable in sorted(environment):
        if variable.startswith(ENV_PREFIX) and (name := variable.removeprefix(ENV_PREFIX)) not in known:
            close = get_close_matches(name, known, 1)
            yield warning(f"{variable} is no setting", f"Rename it to {ENV_PREFIX}{close[0]}" if close else "Unset it")


def check_secrecy(settings: Settings) -> Iterator[Finding]:
    encrypted = {
        "KAFKA": settings.kafka_tls or settings.kafka_ca_file,
        "CASSANDRA": settings.cassandra_tls or settings.cassandra_ca_file or settings.cassandra_tls_name,
    }
    for server, password in (("KAFKA", settings.kafka_password), ("CASSANDRA", settings.cassandra_password)):
        if password and not encrypted[server]:
            yield warning(f"{server.title()} is logged in to without TLS", f"Set {ENV_PREFIX}{server}_TLS=true")
