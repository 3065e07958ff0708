import os
from pathlib import Path

import pytest

from feedloom.deploy.migrate import migrate
from feedloom.deploy.stack.local_stack import Stack
from feedloom.deploy.stack.programs import MissingProgram, find_redis
from feedloom.schemas.settings import Settings
from feedloom.site import connect
from tests.support.events import unique
from tests.support.missing import go_without, start
from tests.support.sites import THRESHOLD, fresh_namespace, new_site

MODES = ["embedded", "postgres", "cluster"]
KEPT_STACK = os.environ.get("FEEDLOOM_TEST_STACK_DIR")
for variable in [name for name in os.environ if name.startswith("FEEDLOOM_")]:
    del os.environ[variable]  # tests must never reach the site that the shell points at

# These JVMs live for minutes, and their optimizing compiler would take much of two cores from the tests.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of the servers take turns in one process, since some kill them. The rest run beside those."""
    for item in items:
        variants = item.callspec.id.split("-") if hasattr(item, "callspec") else []
        own = {"guarded", "three_nodes"} & set(item.fixturenames)
        if "stack" not in item.fixturenames and ("postgres_stack" in item.fixturenames or "postgres" in variants):
            own.add("postgres")
        if own or "stack" in item.fixturenames or {"cluster", "redis"} & set(variants):
            item.add_marker(pytest.mark.xdist_group(min(own, default="servers")))
            item.add_marker(pytest.mark.servers)


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    stack = Stack(Path(KEPT_STACK) if KEPT_STACK else tmp_path_factory.mktemp("stack"))
    try:
        yield start(stack)
    finally:
        if not KEPT_STACK:
            stack.down(wipe=True)


@pytest.fixture(scope="session")
def servers(stack):
    return Settings.from_env(stack.environment() | {"FEEDLOOM_PARTITIONS": "3"})


@pytest.fixture(scope="session")
def postgres_stack(tmp_path_factory):
    """With a Redis of its own."""
    stack = Stack(tmp_path_factory.mktemp("postgres"), postgres=True)
    try:
        yield start(stack)
    finally:
        stack.down(wipe=True)


@pytest.fixture(scope="session")
def postgres_servers(postgres_stack):
    return Settings.from_env(postgres_stack.environment() | {"FEEDLOOM_PARTITIONS": "3"})


@pytest.fixture(scope="session")
def redis_url(servers):
    try:
        find_redis()
    except MissingProgram as missing:
        go_without(missing)
    return servers.redis


@pytest.fixture(scope="session")
async def cassandra_and_kafka(servers):
    """One keyspace and its topics, which no worker consumes."""
    async with fresh_namespace(servers) as settings, connect(settings) as backends:
        yield backends


@pytest.fixture
def embedded_settings(tmp_path):
    return Settings(data_dir=str(tmp_path / "data"))


@pytest.fixture
async def sqlite_and_log(embedded_settings):
    async with connect(embedded_settings) as backends:
        await migrate(embedded_settings, *backends)
        yield backends


@pytest.fixture(scope="session")
async def postgres_backends(postgres_servers):
    async with fresh_namespace(postgres_servers) as settings, connect(settings) as backends:
        yield backends


@pytest.fixture(params=MODES)
def backends(request):
    names = {"embedded": "sqlite_and_log", "postgres": "postgres_backends", "cluster": "cassandra_and_kafka"}
    return request.getfixturevalue(names[request.param])


@pytest.fixture
def store(backends):
    return backends[0]


@pytest.fixture
def log(backends):
    return backends[1]


def _site_fixtures(scope):
    async def embedded(tmp_path_factory):
        async with new_site(tmp_path_factory, celebrity_threshold=THRESHOLD) as api:
            yield api

    async def postgres(postgres_servers, tmp_path_factory):
        async with new_site(tmp_path_factory, postgres_servers, celebrity_threshold=THRESHOLD) as api:
            yield api

    async def cluster(servers, tmp_path_factory):
        async with new_site(tmp_path_factory, servers, celebrity_threshold=THRESHOLD) as api:
            yield api

    return [pytest.fixture(each, scope=scope) for each in (embedded, postgres, cluster)]


embedded_api, postgres_api, cluster_api = _site_fixtures("session")
own_embedded_api, own_postgres_api, own_cluster_api = _site_fixtures("module")


@pytest.fixture(params=MODES)
def api(request):
    return request.getfixturevalue(f"{request.param}_api")


@pytest.fixture(params=MODES)
def own_api(request):
    """A site that only this module's tests share, for those that look at all of it or damage it."""
    return request.getfixturevalue(f"own_{request.param}_api")


@pytest.fixture(scope="module", params=MODES)
def servers_of_mode(request):
    """None for the embedded one."""
    name = {"postgres": "postgres_servers", "cluster": "servers"}.get(request.param)
    return name and request.getfixturevalue(name)


@pytest.fixture
def ann():
    return unique("ann")


@pytest.fixture
def bob():
    return unique("bob")


@pytest.fixture
def cy():
    return unique("cy")
