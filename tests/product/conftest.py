import pytest

from feedloom.schemas.settings import Settings
from feedloom.site import open_site
from tests.support.commands import running
from tests.support.events import unique
from tests.support.sites import SiteApi, fresh_namespace

THRESHOLD = 3


@pytest.fixture(scope="session")
async def embedded_api(tmp_path_factory):
    settings = Settings(data_dir=str(tmp_path_factory.mktemp("site")), celebrity_threshold=THRESHOLD)
    async with open_site(settings) as site, site.consuming_if_embedded(), SiteApi(site) as api:
        yield api


@pytest.fixture(scope="session")
async def cluster_api(servers, tmp_path_factory):
    async with (
        fresh_namespace(servers, celebrity_threshold=THRESHOLD) as settings,
        open_site(settings) as site,
        SiteApi(site) as api,
    ):
        with running("worker", env=settings.to_env(), log_path=tmp_path_factory.mktemp("worker") / "log"):
            yield api


@pytest.fixture(params=["embedded", "cluster"])
def api(request):
    return request.getfixturevalue(f"{request.param}_api")


@pytest.fixture
def ann():
    return unique("ann")


@pytest.fixture
def bob():
    return unique("bob")


@pytest.fixture
def cy():
    return unique("cy")
