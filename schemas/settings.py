"""Settings, each read from the environment variable `FEEDLOOM_<NAME>`."""

import fnmatch
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from feedloom.schemas.errors import BadSettings
from feedloom.schemas.events import WEBHOOK_TYPES
from feedloom.schemas.topics import KEYSPACE_TOPICS, Topic
from feedloom.schemas.variables import ENV_PREFIX, misspelt_variables
from feedloom_client.errors import SetupError
from feedloom_client.names import WORD_PATTERN

DEFAULT_REPLICAS = 3
DEFAULT_RETENTION_DAYS = 30
DEFAULT_TIMELINE_CACHE_SIZE = 1_000
DEFAULT_NOTIFICATION_DAYS = 90

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_NAMESPACE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_KEYSPACE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_]{0,39}")  # Cassandra allows 48, and `_derived` takes 8
_SECRETS = (
    "api_keys",
    "monitoring_keys",
    "jwt_secret",
    "postgres",
    "redis",
    "kafka_password",
    "cassandra_password",
    "webhook_url",
    "webhook_secrets",
)
_CLUSTER_URL = re.compile(r"(rediss?)\+cluster(://(?:[^/?#]*@)?)([^/?#]*)(.*)", re.DOTALL)
_WEBHOOK_URL = re.compile(r"https?://[^\s/?#]+\S*")
_WEBHOOK_SECRET = re.compile(r"whsec_(?:[A-Za-z0-9+/]{4}){8,}(?:[A-Za-z0-9+/]{2,3}=*)?")

Mode = Literal["embedded", "postgres", "cluster"]
_Weight = Annotated[float, Meta(ge=-1e6, le=1e6)]


class Settings(Struct, frozen=True, kw_only=True):
    """Each heading and description here is a part of the manual's table, which `make generated` writes."""

    ## Servers
    data_dir: str = ".feedloom"
    """The folder in which the embedded mode keeps its data"""
    postgres: str = ""
    """The `postgresql://` URL of the database. Setting it chooses [the PostgreSQL mode](postgres.md)"""
    kafka: str = ""
    """Kafka's brokers, as `host:port,...`. Setting this and `FEEDLOOM_CASSANDRA` chooses the cluster mode"""
    cassandra: str = ""
    """Some of Cassandra's nodes, as `host:port,...`"""
    redis: str = ""
    """The URL of [a Redis server or cluster](redis.md). Give every process the same one"""
    namespace: str = "feedloom"
    """The word with which the names of the topics begin"""
    keyspace: str = ""
    """The name of the keyspace or schema, the consumer group and the cache's keys. If unset, it is the namespace"""
    retention_days: Annotated[int, Meta(ge=-1, le=36_500)] | None = None
    """How long the log keeps events, where -1 is for ever. If unset, new topics get 30 days and others keep theirs"""
    partitions: Annotated[int, Meta(ge=1, le=1_000)] = 8
    """How many partitions each new topic has"""
    replication: Annotated[int, Meta(ge=1)] | None = None
    """How many replicas new topics and keyspaces have. If unset, there is one on each node, up to 3"""
    cassandra_keys_per_statement: Annotated[int, Meta(ge=1, le=1_000)] = 100
    """The most partition keys that one query lists in an `IN`"""
    cassandra_datacenter: str = ""
    """The data centre to use. If unset, it is that of the first node to answer"""
    postgres_connections: Annotated[int, Meta(ge=1, le=100)] = 6
    """The most connections that one process opens. A worker opens one more"""
    key_wait_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 30
    """How long an event given to `publish` waits for the post that it names by key, before it is a dead letter"""

    ## Secure connections
    kafka_tls: bool = False
    """Use TLS, trusting the system's authorities"""
    kafka_ca_file: str = ""
    """Use TLS, trusting the authorities in this PEM file"""
    kafka_cert_file: str = ""
    """Use TLS, and show the client certificate in this PEM file"""
    kafka_key_file: str = ""
    """The file with the key of the client certificate, unless the key is in the certificate's file"""
    kafka_username: str = ""
    """The user to log in as. Setting it turns SASL on"""
    kafka_password: str = ""
    """The password of the Kafka user"""
    kafka_sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    """How to log in. The other choices are `SCRAM-SHA-256` and `PLAIN`"""
    cassandra_tls: bool = False
    """Use TLS, trusting the system's authorities"""
    cassandra_ca_file: str = ""
    """Use TLS, trusting the authorities in this PEM file"""
    cassandra_cert_file: str = ""
    """Use TLS, and show the client certificate in this PEM file"""
    cassandra_key_file: str = ""
    """The file with the key of the client certificate, unless the key is in the certificate's file"""
    cassandra_tls_name: str = ""
    """Use TLS, and demand this name in every node's certificate instead of the node's address"""
    cassandra_username: str = ""
    """The role to log in as"""
    cassandra_password: str = ""
    """The password of the Cassandra role"""

    ## Timelines
    celebrity_threshold: Annotated[int, Meta(ge=0)] = 100_000
    """An author, group or tag with this many followers is pulled, so 0 pulls all. You can change it at any time"""
    active_seconds: Annotated[int, Meta(ge=1, le=366 * 86_400)] = 7 * 86_400
    """A reader is pushed to for at least this long after a read, and at most about twice this"""
    timeline_cache_size: Annotated[int, Meta(ge=1, le=5_000)] = DEFAULT_TIMELINE_CACHE_SIZE
    """How many entries of each reader's inbox are kept in Redis, up to 5,000"""

    ## Processes
    process_requests: Annotated[int, Meta(ge=1)] = 256
    """How many reads one API process holds at once, and also how many writes. Any more get a 503"""
    queue_seconds: Annotated[float, Meta(gt=0)] = 0.25
    """How long a read may wait for its turn in an overloaded process. Raise it if pages take longer even at rest"""
    process_cache_mb: Annotated[int, Meta(ge=1)] = 128
    """The memory in which one API process keeps posts, profiles and relations, when it has Redis"""
    stall_seconds: Annotated[float, Meta(ge=1)] = 60
    """A worker whose waiting events do not move for this long fails its health check"""
    log_format: Literal["text", "json"] = "text"
    """The format of the logs. The other choice is `json`, which writes one object on each line"""

    ## Access
    api_keys: str = ""
    """Server keys of 16 characters or more, separated by commas. To change one, list the old and the new for a while"""
    monitoring_keys: str = ""
    """Keys in the same form that open only `/v1/status` and `/metrics`"""
    jwt_secret: str = ""
    """The secret with which users' tokens are signed by HS256. It must have 32 bytes or more"""
    jwt_public_key: str = ""
    """The URL or the path of [your login's public keys](access.md#public-keys), for use instead of a secret"""
    jwt_issuer: str = ""
    """The exact `iss` that a token must have. If unset, any will do"""
    jwt_audience: str = ""
    """The `aud` that a token must have, or its `client_id` or `azp` if it has none. If unset, any `aud` is refused"""
    jwt_write_scope: str = "write"
    """The scope that lets a token write as its user. `*` lets every user's token do so"""
    anonymous_reads: bool = False
    """On a site with credentials, serve a public post by its id to a caller who has none, and let a CDN keep it"""
    cors_origins: str = ""
    """The origins whose pages may call the API, such as `https://app.example`, with commas. `*` needs credentials"""
    allowed_hosts: str = ""
    """Further names that a server with no credentials accepts in the `Host` header"""
    user_follows: Annotated[int, Meta(ge=0)] = 20_000
    """How many follows and requests to follow a user's token may add up to. One more gets a 422"""
    user_tags: Annotated[int, Meta(ge=0)] = 500
    """How many tags a user may follow with their token. One more gets a 422"""
    user_groups: Annotated[int, Meta(ge=0)] = 500
    """How many groups a user may join with their token. One more gets a 422"""
    user_lists: Annotated[int, Meta(ge=0)] = 50
    """How many lists a user may make with their token. One more gets a 422"""
    list_members: Annotated[int, Meta(ge=0)] = 1_000
    """How many members a user may put in one list with their token. One more gets a 422"""
    reaction_kinds: str = "love,laugh,wow,sad,angry"
    """The kinds of reaction that a user may give with their token, besides `like` and `bookmark`"""
    user_streams: Annotated[int, Meta(ge=0)] = 10
    """How many streams a user may have open with their token, on each API process. One more gets a 429"""
    user_requests_per_minute: Annotated[int, Meta(ge=1)] = 1_200
    """How many requests a user may make with their token, on each API process. Any more get a 429"""

    ## Live updates
    process_streams: Annotated[int, Meta(ge=0)] = 5_000
    """How many streams one API process keeps open. One more gets a 503"""
    news_size: Annotated[int, Meta(ge=1, le=1_000_000)] = 50_000
    """How many events about posts each API process remembers, which decides [how long a poll token lasts](live.md)"""
    heartbeat_seconds: Annotated[float, Meta(ge=0.1, le=30)] = 15
    """The time between the heartbeats of a quiet stream, up to 30"""

    ## Notifications and webhooks
    notification_days: Annotated[int, Meta(ge=1, le=3_650)] = DEFAULT_NOTIFICATION_DAYS
    """How long a notification is shown. After raising it, `feedloom replay` brings back those that had expired"""
    webhook_url: str = ""
    """Where the workers send [webhooks](webhooks.md). Setting it turns them on"""
    webhook_secrets: str = ""
    """`whsec_` and then 24 or more random bytes in Base64. To change it, list the old and the new, with a comma"""
    webhook_events: str = "notification.created"
    """The types of event to send, separated by commas. `*` stands for any text, as in `like.*`"""
    webhook_retry_seconds: Annotated[float, Meta(ge=0)] = 86_400
    """How long a webhook waits for an endpoint that is down. Then it is a dead letter"""

    ## Ranking
    ranker: str = ""
    """The name of [a scorer of your own](ranking.md#a-scorer-of-your-own), as `module:callable`"""
    ranker_seconds: Annotated[float, Meta(gt=0, le=60)] = 1.0
    """How long your scorer may take before the formula is used instead"""
    rank_candidates: Annotated[int, Meta(ge=1, le=200)] = 100
    """How many posts are ranked together, up to 200"""
    rank_decay: Annotated[float, Meta(ge=0, le=10)] = 1.5
    """The exponent of a post's age in [the formula](ranking.md#the-formula)"""
    rank_engagement_weight: _Weight = 0.4
    """The weight of engagement"""
    rank_relationship_weight: _Weight = 0.3
    """The weight of the relationship"""
    rank_interest_weight: _Weight = 0.3
    """The weight of interest"""
    rank_like: _Weight = 1.0
    """What a like adds to engagement"""
    rank_reply: _Weight = 3.0
    """What a reply adds to engagement"""
    rank_repost: _Weight = 5.0
    """What a repost adds to engagement"""
    rank_close_friend: _Weight = 5.0
    """The value of the relationship with a close friend"""
    rank_frequent: _Weight = 3.0
    """The value of the relationship with an author to whom the reader often reacts"""
    rank_other: _Weight = 1.0
    """The value of the relationship with anyone else"""
    rank_frequent_times: Annotated[int, Meta(ge=1)] = 3
    """How many of the reader's reactions to an author count as often"""
    rank_frequent_days: Annotated[int, Meta(ge=0, le=36_500)] = 30
    """How many days back those reactions are counted"""
    rank_recent_reactions: Annotated[int, Meta(ge=0, le=5_000)] = 1_000
    """How many of the reader's newest reactions are looked at"""

    def __post_init__(self) -> None:
        if problems := list(self._problems()):
            raise BadSettings(problems)

    def _problems(self) -> Iterator[str]:
        if self.postgres and (self.kafka or self.cassandra):
            yield (
                "FEEDLOOM_POSTGRES takes the place of FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA, and a site has one store "
                "and one log. Unset it, or them"
            )
        elif self.postgres and not self.postgres.startswith(("postgresql://", "postgres://")):
            yield "FEEDLOOM_POSTGRES: expected a postgresql:// URL"
        elif self.postgres and self.keyspace_name.startswith("pg_"):
            yield "FEEDLOOM_KEYSPACE (the namespace, unless set): PostgreSQL reserves the names that begin with pg_"
        elif bool(self.kafka) != bool(self.cassandra):
            yield "set both FEEDLOOM_KAFKA and FEEDLOOM_CASSANDRA, or neither for the embedded mode"
        for server in ("kafka", "cassandra"):
            prefix = ENV_PREFIX + server.upper()
            if addresses := getattr(self, server):
                try:
                    parse_addresses(addresses, prefix)
                except SetupError as error:
                    yield str(error)
            if bool(getattr(self, f"{server}_username")) != bool(getattr(self, f"{server}_password")):
                yield f"set both {prefix}_USERNAME and {prefix}_PASSWORD, or neither"
            if getattr(self, f"{server}_key_file") and not getattr(self, f"{server}_cert_file"):
                yield f"{prefix}_KEY_FILE needs {prefix}_CERT_FILE"
        if self.has_redis_cluster:
            if not all(map(_ADDRESS.fullmatch, split_list(split_cluster_url(self.redis)[1]) or [""])):
                yield "FEEDLOOM_REDIS: expected host:port,... Percent-encode any / ? # in the password"
        elif self.redis and not self.redis.startswith(("redis://", "rediss://")):
            yield "FEEDLOOM_REDIS: expected a URL that begins redis://, rediss://, redis+cluster:// or rediss+cluster://"
        if not _NAMESPACE.fullmatch(self.namespace):
            yield "FEEDLOOM_NAMESPACE: expected up to 200 letters, digits, dots, dashes and underscores"
        elif not _KEYSPACE.fullmatch(self.keyspace_name):
            yield (
                "FEEDLOOM_KEYSPACE (the namespace, unless set): "
                f"expected up to 40 letters, digits and underscores, not {self.keyspace_name!r}"
            )
        if bad := [kind for kind in split_list(self.reaction_kinds) if not re.fullmatch(WORD_PATTERN, kind)]:
            yield f"FEEDLOOM_REACTION_KINDS: a kind is 1 to 32 of a-z, 0-9 and _, which {bad[0]!a} is not"
        if self.retention_days == 0:
            yield "FEEDLOOM_RETENTION_DAYS: 0 would drop events unread; -1 keeps them for ever"
        yield from self._webhook_problems()

    @property
    def has_redis_cluster(self) -> bool:
        return bool(_CLUSTER_URL.fullmatch(self.redis))

    def _webhook_problems(self) -> Iterator[str]:
        if self.webhook_url and not _WEBHOOK_URL.fullmatch(self.webhook_url):
            yield "FEEDLOOM_WEBHOOK_URL: expected an http:// or https:// URL"
        secrets = split_list(self.webhook_secrets)
        if (self.webhook_url and not secrets) or not all(map(_WEBHOOK_SECRET.fullmatch, secrets)):
            yield "FEEDLOOM_WEBHOOK_SECRETS: expected whsec_ and then the output of `openssl rand -base64 32`"
        for pattern in split_list(self.webhook_events):
            if not fnmatch.filter(WEBHOOK_TYPES, pattern):
                yield f"FEEDLOOM_WEBHOOK_EVENTS: {pattern!a} matches no type of event"

    def __rich_repr__(self) -> Iterator[tuple[str, object]]:  # type: ignore[override]
        for field, value in msgspec.structs.asdict(self).items():
            yield field, "***" if value and field in _SECRETS else value

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{field}={value!r}' for field, value in self.__rich_repr__())})"

    @classmethod
    def from_env(cls, environment: Mapping[str, str]) -> Self:
        """Raises `BadSettings`, with every problem that there is."""
        problems, values = list(misspelt_variables(environment, cls.__struct_fields__)), {}
        for field in msgspec.structs.fields(cls):
            if given := environment.get(variable := ENV_PREFIX + field.name.upper(), "").strip():
                try:
                    values[field.name] = msgspec.convert(given, field.type, strict=False)
                except msgspec.ValidationError as error:
                    problems.append(f"{variable}={given}: {error}")
        try:
            settings = cls(**values)
        except BadSettings as error:
            problems += error.problems
        if problems:
            raise BadSettings(problems)
        return settings

    def to_env(self) -> dict[str, str]:
        values = msgspec.structs.asdict(self)
        return {ENV_PREFIX + field.upper(): "" if value is None else str(value) for field, value in values.items()}

    @property
    def embedded_file(self) -> Path:
        return Path(self.data_dir, f"{self.keyspace_name}.sqlite")

    @property
    def consumer_lock(self) -> Path:
        """Whichever process holds it applies the embedded log."""
        return Path(self.data_dir, "consumer.lock")

    @property
    def mode(self) -> Mode:
        return "cluster" if self.kafka else "postgres" if self.postgres else "embedded"

    @property
    def embedded(self) -> bool:
        return self.mode == "embedded"

    @property
    def has_credentials(self) -> bool:
        return bool(self.api_keys or self.monitoring_keys or self.jwt_secret or self.jwt_public_key)

    @property
    def webhook_types(self) -> set[str]:
        """Empty while webhooks are off."""
        patterns = split_list(self.webhook_events) if self.webhook_url else []
        return {each for pattern in patterns for each in fnmatch.filter(WEBHOOK_TYPES, pattern)}

    @property
    def lease_seconds(self) -> int:
        return 2 * self.active_seconds

    @property
    def keyspace_name(self) -> str:
        return self.keyspace or self.namespace

    def topic_name(self, topic: Topic) -> str:
        return f"{self.keyspace_name if topic in KEYSPACE_TOPICS else self.namespace}.{topic}"


def split_list(text: str) -> list[str]:
    return [item for each in text.split(",") if (item := each.strip())]


def parse_addresses(text: str, variable: str) -> list[tuple[str, int]]:
    if "@" in text:
        raise SetupError(f"{variable}: expected host:port. The rest goes in {variable}_USERNAME and _PASSWORD")
    addresses = []
    for address in text.split(","):
        found = _ADDRESS.fullmatch(address.strip())
        if not found or not 0 < int(found["port"]) < 2**16:
            raise SetupError(f"{variable}: expected host:port, not {address!r}")
        addresses.append((found["ipv6"] or found["host"], int(found["port"])))
    return addresses


def split_cluster_url(url: str) -> tuple[str, str, str]:
    """Its addresses, between what comes before and after one in the URL of a single node."""
    scheme, login, addresses, options = _CLUSTER_URL.findall(url)[0]
    return scheme + login, addresses, options
