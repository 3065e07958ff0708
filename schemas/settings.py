"""Settings, each read from the environment variable `FEEDLOOM_<NAME>`."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from feedloom.schemas.errors import SetupError
from feedloom.schemas.fields import field_first
from feedloom.schemas.topics import Topic

ENV_PREFIX = "FEEDLOOM_"
DEFAULT_RETENTION_DAYS = 30
DEFAULT_TIMELINE_CACHE_SIZE = 1_000

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_NAMESPACE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_KEYSPACE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_]{0,39}")  # Cassandra allows 48, and `_derived` takes 8
_SECRETS = ("api_keys", "monitoring_keys", "jwt_secret", "redis")

_Weight = Annotated[float, Meta(ge=-1e6, le=1e6)]


class Settings(Struct, frozen=True, kw_only=True):
    data_dir: str = ".feedloom"
    kafka: str = ""
    cassandra: str = ""
    redis: str = ""
    namespace: str = "feedloom"
    keyspace: str = ""
    retention_days: Annotated[int, Meta(ge=-1, le=36_500)] | None = None
    celebrity_threshold: Annotated[int, Meta(ge=0)] = 100_000
    active_seconds: Annotated[int, Meta(ge=1, le=366 * 86_400)] = 7 * 86_400
    timeline_cache_size: Annotated[int, Meta(ge=1, le=5_000)] = DEFAULT_TIMELINE_CACHE_SIZE
    partitions: Annotated[int, Meta(ge=1, le=1_000)] = 8
    replication: Annotated[int, Meta(ge=1)] | None = None
    cassandra_keys_per_statement: Annotated[int, Meta(ge=1, le=1_000)] = 100

    api_keys: str = ""
    monitoring_keys: str = ""
    jwt_secret: str = ""
    jwt_public_key: str = ""
    jwt_audience: str = ""
    cors_origins: str = ""
    allowed_hosts: str = ""
    user_follows: Annotated[int, Meta(ge=0)] = 20_000
    user_streams: Annotated[int, Meta(ge=0)] = 10
    user_requests_per_minute: Annotated[int, Meta(ge=1)] = 1_200
    process_streams: Annotated[int, Meta(ge=0)] = 5_000
    news_size: Annotated[int, Meta(ge=1, le=1_000_000)] = 50_000
    heartbeat_seconds: Annotated[float, Meta(ge=0.1, le=30)] = 15

    ranker: str = ""
    ranker_seconds: Annotated[float, Meta(gt=0, le=60)] = 1.0
    rank_candidates: Annotated[int, Meta(ge=1, le=200)] = 100
    rank_decay: Annotated[float, Meta(ge=0, le=10)] = 1.5
    rank_engagement_weight: _Weight = 0.4
    rank_relationship_weight: _Weight = 0.3
    rank_interest_weight: _Weight = 0.3
    rank_like: _Weight = 1.0
    rank_reply: _Weight = 3.0
    rank_repost: _Weight = 5.0
    rank_close_friend: _Weight = 5.0
    rank_frequent: _Weight = 3.0
    rank_other: _Weight = 1.0
    rank_frequent_times: Annotated[int, Meta(ge=1)] = 3
    rank_frequent_days: Annotated[int, Meta(ge=0, le=36_500)] = 30
    rank_recent_reactions: Annotated[int, Meta(ge=0, le=5_000)] = 1_000

    def __post_init__(self) -> None:
        if bool(self.kafka) != bool(self.cassandra):
            raise SetupError("set both FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA, or neither for the embedded mode")
        if self.clustered:
            parse_addresses(self.kafka, "FEEDLOOM_KAFKA")
            parse_addresses(self.cassandra, "FEEDLOOM_CASSANDRA")
        if self.redis and not self.redis.startswith(("redis://", "rediss://")):
            raise SetupError("FEEDLOOM_REDIS: expected a redis:// or rediss:// URL")
        if not _NAMESPACE.fullmatch(self.namespace):
            raise SetupError("FEEDLOOM_NAMESPACE: expected up to 200 letters, digits, dots, dashes and underscores")
        if not _KEYSPACE.fullmatch(self.keyspace_name):
            raise SetupError(
                "FEEDLOOM_KEYSPACE (the namespace, unless set): "
                f"expected up to 40 letters, digits and underscores, not {self.keyspace_name!r}"
            )
        if self.retention_days == 0:
            raise SetupError("FEEDLOOM_RETENTION_DAYS: 0 would drop events unread; -1 keeps them for ever")

    def __rich_repr__(self) -> Iterator[tuple[str, object]]:  # type: ignore[override]
        for field, value in msgspec.structs.asdict(self).items():
            yield field, "***" if value and field in _SECRETS else value

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{field}={value!r}' for field, value in self.__rich_repr__())})"

    @classmethod
    def from_env(cls, environment: Mapping[str, str]) -> Self:
        given = {
            field: value
            for field in cls.__struct_fields__
            if (value := environment.get(ENV_PREFIX + field.upper(), "").strip())
        }
        try:
            return msgspec.convert(given, cls, strict=False)
        except msgspec.ValidationError as error:
            field, _, cause = field_first(error).partition(": ")
            raise SetupError(f"{ENV_PREFIX}{field.upper()}={given[field]}: {cause}") from None

    def to_env(self) -> dict[str, str]:
        values = msgspec.structs.asdict(self)
        return {ENV_PREFIX + field.upper(): "" if value is None else str(value) for field, value in values.items()}

    @property
    def clustered(self) -> bool:
        return bool(self.kafka)

    @property
    def has_credentials(self) -> bool:
        return bool(self.api_keys or self.monitoring_keys or self.jwt_secret or self.jwt_public_key)

    @property
    def lease_seconds(self) -> int:
        return 2 * self.active_seconds

    @property
    def keyspace_name(self) -> str:
        return self.keyspace or self.namespace

    def topic_name(self, topic: Topic) -> str:
        return f"{self.keyspace_name if topic is Topic.WORK else self.namespace}.{topic}"


def split_list(text: str) -> list[str]:
    return [item for each in text.split(",") if (item := each.strip())]


def parse_addresses(text: str, variable: str) -> list[tuple[str, int]]:
    addresses = []
    for address in text.split(","):
        found = _ADDRESS.fullmatch(address.strip())
        if not found or not 0 < int(found["port"]) < 2**16:
            raise SetupError(f"{variable}: expected host:port, not {address!r}")
        addresses.append((found["ipv6"] or found["host"], int(found["port"])))
    return addresses
