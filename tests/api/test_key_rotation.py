"""A login's keys change, and the login fails."""

import asyncio
import ssl

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from httpx_sse import aconnect_sse

from feedloom.api.access import key_sources, public_keys
from feedloom.api.access.public_keys import check_public_keys
from feedloom.schemas.settings import Settings
from feedloom_client.errors import FeedloomError, Unavailable
from tests.support.credentials import KEY, bearing
from tests.support.logins import hosted_login, jwks, signer
from tests.support.sites import configured, path, served
from tests.support.waiting import eventually

OLD, NEW = signer("old"), signer("new")


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr(public_keys, "PAUSE_SECONDS", 0)


@pytest.fixture
def often(monkeypatch, no_pause):
    monkeypatch.setattr(public_keys, "REFRESH_SECONDS", 0.05)


@pytest.fixture
async def login():
    async with hosted_login(jwks(OLD.jwk())) as login:
        yield login


async def status_of(api, key):
    return (await api.get(path("ann"), headers=bearing(key.token("ann")))).status_code


async def fetched_again(login):
    """A fetch has seen the login's present state, and is over once the next begins."""
    seen = login.fetches
    await eventually(lambda: login.fetches > seen + 1)


def test_a_change_is_seen_within_a_minute():
    assert public_keys.PAUSE_SECONDS + public_keys.REFRESH_SECONDS + 2 * key_sources.FETCH_SECONDS <= 60


async def test_an_unknown_key_is_fetched_for_the_request_that_names_it(embedded_api, login, no_pause):
    async with configured(embedded_api, jwt_public_key=login.url) as api:
        assert await status_of(api, OLD) == 200
        login.document = jwks(OLD.jwk(), NEW.jwk())
        assert [await status_of(api, each) for each in (NEW, OLD, NEW)] == [200, 200, 200]
        assert login.fetches == 2


async def test_unknown_keys_cause_one_fetch_between_them(embedded_api, login, monkeypatch):
    monkeypatch.setattr(public_keys, "PAUSE_SECONDS", 3_600)
    async with configured(embedded_api, jwt_public_key=login.url) as api:
        for wave in range(3):
            statuses = await asyncio.gather(*(status_of(api, signer(f"{wave}-{n}")) for n in range(20)))
            assert set(statuses) == {401}
        assert (await status_of(api, OLD), login.fetches) == (200, 1)


@pytest.mark.parametrize("left", [[NEW], []], ids=["another is left", "none is left"])
async def test_a_withdrawn_key_stops_working_and_its_streams_end(embedded_api, login, often, left):
    async with served(embedded_api.site, jwt_public_key=login.url, heartbeat_seconds=0.1) as api:
        async with aconnect_sse(api, "GET", path("ann", "home", "stream"), headers=bearing(OLD.token("ann"))) as stream:
            frames = stream.aiter_sse()
            await fetched_again(login)
            assert "expired" not in [(await anext(frames)).event for _ in range(5)]
            login.document = jwks(*(each.jwk() for each in left))
            assert [frame.event async for frame in frames][-1] == "expired"
        assert [await status_of(api, each) for each in (OLD, *left)] == [401] + [200] * len(left)


async def test_a_changed_file_is_read_again_and_a_broken_one_is_not_used(embedded_api, tmp_path, often, caplog):
    (file := tmp_path / "key").write_bytes(OLD.pem())
    async with served(embedded_api.site, jwt_public_key=str(file)) as api:
        assert await status_of(api, OLD) == 200
        for damage, cause in ((lambda: file.write_bytes(NEW.pem()[:50]), "a PEM"), (file.unlink, "No such file")):
            damage()
            await eventually(lambda cause=cause: cause in caplog.text)
            assert await status_of(api, OLD) == 200
        file.write_bytes(NEW.certificate())
        await eventually(lambda: status_of(api, OLD), lambda status: status == 401)
        assert await status_of(api, NEW) == 200


FAILURES = {
    "answered 500": {"status": 500, "document": jwks()},
    "redirects": {"status": 302},
    "expected a PEM": {"document": b"<html>Back soon</html>"},
    "certificates by key id": {"document": b'{"error": "try later"}'},
    "a JWKS": {"document": b'{"keys": ' + b"[" * 100_000},
    "over the limit": {"document": b" " * 2**16, "endless": True},
}


@pytest.mark.parametrize("cause", FAILURES)
async def test_the_last_keys_serve_through_a_failure_whose_cause_is_named(embedded_api, login, often, caplog, cause):
    async with served(embedded_api.site, jwt_public_key=login.url) as api:
        await fetched_again(login)
        vars(login).update(FAILURES[cause])
        await fetched_again(login)
        assert [await status_of(api, each) for each in (OLD, NEW)] == [200, 401]
        with pytest.raises(FeedloomError, match=f"FEEDLOOM_JWT_PUBLIC_KEY: .*{cause}"):
            await check_public_keys(api.services.settings)
    assert sum(cause in message for message in caplog.messages) == 1


async def test_a_silent_login_holds_up_only_a_few_requests_with_unknown_keys(
    embedded_api, login, no_pause, monkeypatch
):
    monkeypatch.setattr(public_keys, "MOST_WAITING", 2)
    async with configured(embedded_api, jwt_public_key=login.url) as api:
        assert await status_of(api, OLD) == 200
        login.answering.clear()
        requests = [asyncio.create_task(status_of(api, NEW)) for _ in range(5)]
        await eventually(lambda: sum(each.done() for each in requests) == 3)
        assert await status_of(api, OLD) == 200
        login.document = jwks(NEW.jwk())
        login.answering.set()
        assert sorted(await asyncio.gather(*requests)) == [200, 200, 503, 503, 503]


async def test_a_fetch_has_a_deadline(login, monkeypatch):
    monkeypatch.setattr(key_sources, "FETCH_SECONDS", 0.3)
    login.document, login.endless = b"", True
    with pytest.raises(Unavailable, match=r"within 0\.3 s"):
        await check_public_keys(Settings(jwt_public_key=login.url))


async def test_a_server_starts_while_its_login_is_down(embedded_api, login, often):
    login.status = 503
    async with served(embedded_api.site, jwt_public_key=login.url, api_keys=KEY) as api:
        assert (await api.get(path("ann"), headers=bearing(KEY))).status_code == 200
        assert await status_of(api, OLD) == 503
        login.status = 200
        await eventually(lambda: status_of(api, OLD), lambda status: status == 200)


async def test_the_logins_certificate_is_checked(tmp_path, monkeypatch):
    own, tls = signer("tls"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "certificate").write_bytes(own.certificate())
    (tmp_path / "key").write_bytes(own.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    async with hosted_login(jwks(OLD.jwk(), NEW.jwk()), tls) as login:
        with pytest.raises(Unavailable, match="certificate verify failed"):
            await check_public_keys(settings := Settings(jwt_public_key=login.url))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
        assert await check_public_keys(settings) == 2


async def test_the_check_needs_a_usable_key_if_any_are_set(login):
    login.document = jwks()
    with pytest.raises(FeedloomError, match="no public key"):
        await check_public_keys(Settings(jwt_public_key=login.url))
    assert await check_public_keys(Settings()) == 0
