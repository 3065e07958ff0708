"""Who may call what."""

import re

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from httpx import ASGITransport

from feedloom.api.access.gate import Gate
from feedloom.api.access.rate_limit import RateLimit
from feedloom.api.access.tokens import Tokens, mint_token
from feedloom.api.app import build_app
from feedloom.api.services import Services
from feedloom.schemas.settings import Settings
from feedloom.streams.publishing.post_ids import LeasedNodes
from feedloom_client.errors import RateLimited, SetupError, Unauthorized
from tests.support.commands import run, running
from tests.support.credentials import KEY, LOCKED, MONITORING_KEY, SECRET, bearing, token
from tests.support.events import unique
from tests.support.logins import jwks, signer
from tests.support.sites import Api, configured, path
from tests.support.waiting import ManualClock

# Written out, and not taken from the routes: a new one needs a server key here until someone decides otherwise.
FOR_ANYONE = {"healthz", "readyz"}
FOR_USERS = FOR_ANYONE | {"get_post", "get_posts", "list_posts", "list_replies"}
FOR_USERS |= {"get_profile", "get_profiles", "list_following", "list_followers"}
FOR_USERS |= {"get_thread", "list_reactions", "list_reposts", "list_tag_posts"}
FOR_USERS |= {"get_group", "list_group_posts", "list_group_members"}
FOR_OWNERS = FOR_USERS | {"home", "ranked_home", "new_posts", "stream", "list_blocks", "list_mutes"}
FOR_OWNERS |= {"list_follow_requests", "list_reacted_posts", "export_user"}
FOR_OWNERS |= {"list_tags", "list_groups", "list_lists", "list_members", "list_timeline"}
FOR_OWNERS |= {"list_notifications", "unread_notifications"}
FOR_WRITERS = FOR_OWNERS | {"create_post", "edit_post", "delete_post", "like", "unlike", "update_profile"}
FOR_WRITERS |= {"follow", "unfollow", "block", "unblock", "mute", "unmute"}
FOR_WRITERS |= {"react", "unreact", "repost", "unrepost", "approve_follower", "remove_follower"}
FOR_WRITERS |= {"follow_tag", "unfollow_tag", "join_group", "leave_group", "add_to_list", "remove_from_list"}
FOR_WRITERS |= {"mark_notifications_seen"}


@pytest.fixture(scope="module")
async def locked(embedded_api):
    async with configured(embedded_api, **LOCKED, cors_origins="https://app.example") as api:
        yield api


async def outcomes(api, user, headers):
    """For each operation, its status if it is refused, else None. Bad tokens and cursors keep the streams shut."""
    found = {}
    await api.services.subscription_actions.update_group("1", {"access": "open"})
    for route, methods in (await api.json("/openapi.json"))["paths"].items():
        url = re.sub(r"{\w+}", "1", route.replace("{user}", user).replace("{kind}", "love"))
        for method, operation in methods.items():
            status = (await api.request(method, url, params={"poll": "bad"}, headers=headers)).status_code
            assert status < 500
            found[operation["operationId"]] = status if status in (401, 403) else None
    assert found.keys() > FOR_WRITERS
    return found


@pytest.mark.parametrize(
    ("credential", "allowed", "refusal"),
    [
        pytest.param(lambda _: None, FOR_ANYONE, 401, id="none"),
        pytest.param(lambda _: KEY, None, None, id="server key"),
        pytest.param(lambda _: MONITORING_KEY, FOR_ANYONE | {"status", "metrics"}, 403, id="monitoring key"),
        pytest.param(token, FOR_WRITERS, 403, id="own token"),
        pytest.param(lambda user: token(user, scope=["write"]), FOR_WRITERS, 403, id="scopes in a list"),
        pytest.param(lambda user: token(user, scope="read rewrite"), FOR_OWNERS, 403, id="reading token"),
        pytest.param(lambda user: token(user, scope=None), FOR_OWNERS, 403, id="no scope"),
        pytest.param(lambda user: token(user.upper()), FOR_USERS, 403, id="another's token"),
        *(
            pytest.param(bad, FOR_ANYONE, 401, id=name)
            for name, bad in {
                "part of a key": lambda _: KEY[:-1],
                "the secret": lambda _: SECRET,
                "expired": lambda user: token(user, exp=1),
                "endless": lambda user: token(user, exp=None),
                "no user": lambda _: token(None),
                "bad user": lambda _: token("a/b"),
                "another secret": lambda user: token(user, "x" * 32),
                "unsigned": lambda user: token(user, None, "none"),
                "another audience": lambda user: token(user, aud="billing"),
                "garbage": lambda _: "a.b.c",
            }.items()
        ),
    ],
)
async def test_every_route_with_every_credential(locked, ann, credential, allowed, refusal):
    found = await outcomes(locked, ann, bearing(credential(ann)))
    assert found == {name: None if allowed is None or name in allowed else refusal for name in found}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8000"},
        {"Host": "localhost.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
    ids=str,
)
async def test_with_no_credentials_another_site_can_call_nothing(embedded_api, ann, headers):
    found = await outcomes(embedded_api, ann, headers)
    assert {name for name, status in found.items() if status != 403} == {"healthz", "readyz"}


async def test_only_the_owner_and_the_server_see_the_options_of_a_follow(embedded_api, locked, ann, bob, cy):
    await embedded_api.follow(ann, bob, close_friend=True)
    options = {"close_friend": True, "reposts": True}
    for credential, shown in ((KEY, options), (token(ann), options), (token(cy), {})):
        answer = await locked.get(path(ann, "following"), headers=bearing(credential))
        assert answer.json()["items"] == [{"id": bob, **shown}]


async def test_with_no_credentials_loopback_and_the_listed_may_call(embedded_api):
    async with configured(embedded_api, allowed_hosts="Feed.internal", cors_origins="https://App.example:443/") as api:
        for headers in (
            {"Host": "[::1]:8000", "Origin": "http://[::1]:8000"},
            {"Host": "127.0.0.1:1"},
            {"Host": "feed.internal:8000"},
            {"Origin": "https://app.example", "Sec-Fetch-Site": "cross-site"},
        ):
            assert (await api.get("/v1/status", headers=headers)).status_code == 200


async def test_cors_names_only_the_listed_origins_and_covers_errors(locked, ann):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,idempotency-key",
    }
    for origin, named in (("https://app.example", "https://app.example"), ("https://app.example.org", None)):
        preflight = await locked.options(path(ann, "posts"), headers=asking | {"Origin": origin})
        refused = await locked.get(path(ann, "home"), headers={"Origin": origin})
        assert (preflight.is_success, refused.headers["WWW-Authenticate"]) == (bool(named), "Bearer")
        assert [each.headers.get("Access-Control-Allow-Origin") for each in (preflight, refused)] == [named, named]


async def test_a_token_is_the_viewer_and_its_answers_are_private(embedded_api, locked, ann, bob):
    public, private = await embedded_api.create(ann), await embedded_api.create(ann, visibility="private")
    own = await locked.get(f"/v1/posts/{private}", headers=bearing(token(ann)))
    assert (own.status_code, own.headers["Cache-Control"]) == (200, "private, no-store")
    for credential, viewer, status in (
        (None, {}, 401),
        (None, {"viewer": ann}, 401),
        (MONITORING_KEY, {"viewer": ann}, 403),
        (token(bob), {}, 404),
        (KEY, {"viewer": ann}, 200),
    ):
        assert (
            await locked.get(f"/v1/posts/{private}", params=viewer, headers=bearing(credential))
        ).status_code == status
    for url in (f"/v1/posts/{private}", f"/v1/posts/{public}/replies", path(ann, "posts"), "/v1/posts"):
        answer = await locked.get(url, params={"viewer": ann, "ids": private}, headers=bearing(token(bob)))
        assert answer.status_code == 403


async def test_by_default_no_post_is_served_without_a_credential_or_kept_by_a_cdn(api, ann):
    post = await api.create(ann, key=ann)
    async with configured(api, **LOCKED) as locked:
        for name in (post, f"key:{ann}"):
            answers = [
                await locked.get(f"/v1/posts/{name}", headers=bearing(each)) for each in (None, MONITORING_KEY, KEY)
            ]
            assert [each.status_code for each in answers] == [401, 403, 200]
            known = bearing(KEY) | {"If-None-Match": answers[2].headers["ETag"]}
            answers.append(await locked.get(f"/v1/posts/{name}", headers=known))
            assert answers[3].status_code == 304
            assert {each.headers["Cache-Control"] for each in answers} == {"private, no-store"}


async def test_anonymous_reads_serve_public_posts_by_id_and_never_by_key(api, ann):
    public, private = await api.create(ann, key=ann), await api.create(ann, visibility="followers")
    async with configured(api, **LOCKED, anonymous_reads=True, cors_origins="https://app.example") as site:
        headers = (await site.get(f"/v1/posts/{public}", headers={"Origin": "https://app.example"})).headers
        assert (headers["Cache-Control"], headers["Vary"]) == ("public, max-age=60", "Authorization, Origin")
        assert await site.view(private) is None
        for name in (f"key:{ann}", f"%6Bey%3A{ann}", "key:unknown", f"{public}?viewer={ann}", f"{public}/replies"):
            assert (await site.get(f"/v1/posts/{name}")).status_code == 401
        by_key = await site.get(f"/v1/posts/key:{ann}", headers=bearing(KEY))
        assert (by_key.status_code, by_key.headers["Cache-Control"]) == (200, "private, no-store")


async def test_a_suspended_users_token_only_reads_deletes_and_undoes(api, ann, bob):
    own, others = await api.create(ann), await api.create(bob)
    await api.follow(ann, bob)
    async with configured(api, **LOCKED) as locked:
        locked.headers.update(bearing(token(ann)))
        await locked.do("PUT", path(ann, "likes", others))
        await api.do("PUT", path(ann, "suspended"))
        found = await outcomes(locked, ann, {})
        allowed = FOR_OWNERS | {"delete_post", "unlike", "unfollow", "unblock", "unmute", "mark_notifications_seen"}
        allowed |= {"unreact", "unrepost", "remove_follower", "unfollow_tag", "leave_group", "remove_from_list"}
        assert found == {name: None if name in allowed else 403 for name in found}
        assert "suspended" in (await locked.patch(path(ann), json={"name": "Spam"})).json()["detail"]
        for parts in (("posts", own), ("likes", others), ("following", bob)):
            await locked.do("DELETE", path(ann, *parts))
        assert ((await api.view(others, ann))["liked"], await api.all_ids(path(ann, "following"))) == (False, [])
        assert (await locked.post(path(ann, "posts"), json={}, headers=bearing(KEY))).status_code == 201
        await api.do("DELETE", path(ann, "suspended"))
        await locked.follow(ann, bob)


async def test_only_the_application_can_follow_across_a_block(api, ann, bob):
    await api.do("PUT", path(ann, "blocks", bob))
    async with configured(api, **LOCKED) as locked:
        for user, target in ((ann, bob), (bob, ann)):
            url, own = path(user, "following", target), bearing(token(user))
            assert (await locked.put(url, headers=own)).status_code == 403
            assert await api.all_ids(path(user, "following")) == []
            assert (await locked.put(url, headers=bearing(KEY))).status_code == 204
            assert (await locked.delete(url, headers=own)).status_code == 204
        await api.do("DELETE", path(ann, "blocks", bob))
        assert (await locked.put(url, headers=own)).status_code == 204


async def test_interests_are_for_the_user_and_the_server(api, ann, bob):
    async with configured(api, **LOCKED) as locked:
        changed = await locked.patch(path(ann), json={"interests": ["owls"]}, headers=bearing(token(ann)))
        read = [await locked.get(path(ann), headers=bearing(each)) for each in (token(ann), KEY, token(bob))]
    assert [each.raise_for_status().json().get("interests") for each in (changed, *read)] == [["owls"]] * 3 + [None]


async def test_what_a_token_may_not_write(embedded_api, ann, bob, cy):
    async with configured(embedded_api, **LOCKED, user_follows=2) as api:
        api.headers.update(bearing(token(ann)))
        assert (await api.post(path(ann, "posts"), json={"key": "mine"})).status_code == 403
        await embedded_api.do("PATCH", path(bob), locked=True)
        assert (await api.put(path(ann, "following", bob))).status_code == 403
        await embedded_api.follow(ann, bob)
        await api.follow(ann, cy)
        await api.follow(ann, bob, close_friend=True)
        refused = await api.put(path(ann, "following", "third"))
        assert (refused.status_code, "at most 2" in refused.json()["detail"]) == (422, True)
        assert (await api.put(path(ann, "following", "third"), headers=bearing(KEY))).status_code == 204


async def test_odd_ids_match_their_tokens(locked):
    for sub, user in ((7, "7"), ("민준 50%?#", "민준 50%?#"), ("a%62", "a%62")):
        assert (await locked.get(path(user, "home"), headers=bearing(token(sub)))).status_code == 200
    assert (await locked.get("/v1/users/a%62/home", headers=bearing(token("a%62")))).status_code == 403


async def test_only_the_stream_takes_a_credential_in_its_url(locked, ann):
    query = {"access_token": token(ann), "poll": "bad"}
    answers = [await locked.get(path(ann, "home", route), params=query) for route in ("stream", "new")]
    assert [each.status_code for each in answers] == [400, 401]


async def test_each_user_has_a_rate_limit_and_keys_have_none(embedded_api, ann, bob):
    async with configured(embedded_api, **LOCKED, user_requests_per_minute=2) as api:
        answers = [
            await api.get(path(ann), headers=bearing(each)) for each in [token(ann)] * 3 + [token(bob)] + [KEY] * 3
        ]
    assert [each.status_code for each in answers] == [200, 200, 429, 200, 200, 200, 200]
    assert 0 < int(answers[2].headers["Retry-After"]) <= 60


async def test_putting_a_fast_clock_right_does_not_lengthen_a_rate_limit(embedded_api, ann):
    services = Services(Settings(**LOCKED, user_requests_per_minute=1), embedded_api.site.log, embedded_api.site.data)
    services.clock = clock = ManualClock()
    async with Api(transport=ASGITransport(build_app(services)), base_url="http://localhost") as api:
        for seconds in (300, -300):
            clock.advance(seconds)
            answer = await api.get(path(ann), headers=bearing(token(ann)))
    assert (answer.status_code, int(answer.headers["Retry-After"]) <= 60) == (429, True)


async def test_a_remembered_token_is_refused_once_it_expires():
    settings, clock = Settings(jwt_secret=SECRET), ManualClock()
    tokens, minted = Tokens(settings, clock), mint_token(settings, "ann", None, 600)
    assert await tokens.identify(minted) is await tokens.identify(minted)
    clock.advance(3_600)
    with pytest.raises(Unauthorized, match="expired"):
        await tokens.identify(minted)


def test_a_rate_limit_ends_when_it_says():
    limit = RateLimit(1, clock := ManualClock())
    limit.count("ann")
    clock.advance(20.5)
    with pytest.raises(RateLimited) as refused:
        limit.count("ann")
    assert refused.value.retry_seconds == 40
    clock.advance(40)
    limit.count("ann")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"api_keys": f"{KEY},tiny"}, "API_KEYS: each needs 16"),
        ({"api_keys": ","}, "API_KEYS: each needs 16"),
        ({"monitoring_keys": "tiny"}, "MONITORING_KEYS: each needs 16"),
        ({"api_keys": KEY, "monitoring_keys": KEY}, "also in"),
        ({"jwt_secret": "tiny"}, "32 bytes"),
        ({"jwt_secret": SECRET, "jwt_public_key": "x"}, "not both"),
        ({"jwt_public_key": "tiny"}, "path of a file"),
        ({"jwt_public_key": "https://ann:tiny@127.0.0.1/keys"}, "no user or password"),
        ({"jwt_public_key": "htps://127.0.0.1/keys"}, "expected an https://"),
        ({"jwt_public_key": "https:///keys"}, "with a host"),
        ({"jwt_public_key": "https://127.0.0.1:99999/keys"}, "expected an https://"),
        ({"jwt_secret": SECRET, "jwt_write_scope": "read write"}, "one scope"),
        ({"cors_origins": "*"}, "any web page"),
        ({"cors_origins": "app.example"}, "expected origins"),
        ({"cors_origins": "https://*.example"}, "expected origins"),
        ({"allowed_hosts": "http://feed"}, "expected host names"),
    ],
)
def test_a_weak_or_wrong_setting_is_refused_without_repeating_a_secret(changes, cause):
    with pytest.raises(SetupError, match=cause) as refused:
        Gate(Settings(**changes), ManualClock())
    assert "tiny" not in str(refused.value)


def test_a_file_with_no_usable_public_key_is_refused(tmp_path):
    private = signer("own").key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    shared = b'{"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}'
    for content in (
        private,
        shared,
        rsa.generate_private_key(65537, 1024).public_key().public_bytes(Encoding.PEM, PublicFormat.PKCS1),
        jwks(),
        signer("own").certificate()[:99],
        b"",
        b"{}",
        b'{"keys": [1]}',
        b"\xff",
    ):
        (tmp_path / "key").write_bytes(content)
        with pytest.raises(SetupError, match="FEEDLOOM_JWT_PUBLIC_KEY"):
            Gate(Settings(jwt_public_key=str(tmp_path / "key")), ManualClock())


async def test_a_minted_token_works_and_no_secret_reaches_the_log(embedded_settings, tmp_path):
    settings, user = msgspec.structs.replace(embedded_settings, **LOCKED, jwt_audience="feed"), unique("민준")
    with running("serve", "--port", 0, env=settings.to_env(), log_path=tmp_path / "log") as server:
        minted = run("token", user, env=settings.to_env()).stdout.strip()
        async with Api(base_url=await server.url(), headers=bearing(minted)) as api:
            assert [await api.create(user)] == await api.home(user)
            assert (await api.get("/v1/status", headers=bearing(KEY + "x"))).status_code == 401
            api.headers.clear()
            async with api.stream("GET", path(user, "home", "stream"), params={"access_token": minted}) as stream:
                assert stream.status_code == 200
        assert LeasedNodes(await server.url(), KEY).take().ticks
    assert not [each for each in (KEY, MONITORING_KEY, SECRET, minted) if each in server.output() + repr(settings)]
    assert "FEEDLOOM_JWT_SECRET is not set" in run("token", user).stderr
