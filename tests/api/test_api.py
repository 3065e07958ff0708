"""The routes, in both modes."""

import json
import re

import pytest

from feedloom.schemas.events import encode_event
from feedloom.schemas.ids import snowflake
from feedloom.schemas.times import SECOND, system_clock
from feedloom.schemas.topics import Topic
from feedloom.streams.log import Message
from tests.support.events import created, edited, followed, unfollowed, unique
from tests.support.sites import path


async def test_a_post_is_created_edited_and_deleted(api, ann):
    fields = {"text": "<b>é</b> 😀", "tags": ["a"], "extra": {"z": [1, 2.5, None], "a": 2**70}}
    answer = await api.post(path(ann, "posts"), json=fields)
    post = answer.json()
    assert answer.status_code == 201
    assert post | fields | {"visibility": "public", "edited_at": None} == post
    assert await api.json(f"/v1/posts/{post['id']}") == post

    changed = (await api.patch(path(ann, "posts", post["id"]), json={"text": "new"})).json()
    assert changed == post | {"text": "new", "edited_at": changed["edited_at"]}
    assert changed["edited_at"] is not None
    assert await api.json(f"/v1/posts/{post['id']}") == changed

    assert [(await api.delete(path(ann, "posts", post["id"]))).status_code for _ in range(2)] == [204, 204]
    assert (await api.get(f"/v1/posts/{post['id']}", params={"viewer": ann})).status_code == 404
    assert (await api.patch(path(ann, "posts", post["id"]), json={"text": "back"})).status_code == 404


async def test_another_users_post_cannot_be_changed(api, ann, bob):
    post = await api.create(ann, text="mine")
    assert (await api.patch(path(bob, "posts", post), json={"text": "x"})).status_code == 404
    assert (await api.delete(path(bob, "posts", post))).status_code == 404


async def test_each_visibility_has_its_audience_on_every_route(api, ann, bob):
    await api.follow(bob, ann)
    public, followers, private = [await api.create(ann, visibility=v) for v in ("public", "followers", "private")]
    audiences = {
        ann: [private, followers, public],
        bob: [followers, public],
        unique("stranger"): [public],
        None: [public],
    }
    for viewer, expected in audiences.items():
        query = {"viewer": viewer} if viewer else {}
        assert await api.all_ids(path(ann, "posts"), 1, **query) == expected
        by_ids = await api.json("/v1/posts", ids=f"{public},{followers},1,{private}", **query)
        assert [post["id"] for post in by_ids["items"]] == expected[::-1]
    assert await api.home(bob) == [followers, public]


async def test_an_author_is_pushed_until_they_reach_the_threshold(api, ann, bob):
    await api.follow(ann, bob)
    await api.activate(ann)
    pushed = await api.create(bob)
    await api.settle()
    await api.publish(*(followed(unique("fan"), bob) for _ in range(2)))
    await api.settle()
    pulled = await api.create(bob)
    await api.settle()
    assert [await api.via(ann, post) for post in (pushed, pulled)] == ["inbox", "outbox"]
    assert await api.home(ann) == [pulled, pushed]


async def test_a_dormant_follower_gets_no_rows_and_misses_nothing(api, ann, bob):
    await api.follow(ann, bob)
    post = await api.create(bob)
    await api.settle()
    assert await api.via(ann, post) == "outbox"
    assert await api.home(ann) == [post]


async def test_follow_lists_and_counts(api, ann, bob):
    fans = sorted(unique("fan") for _ in range(5))
    await api.publish(*(followed(fan, bob) for fan in fans * 2), unfollowed(fans[0], bob), unfollowed(ann, "nobody"))
    await api.follow(ann, bob, close_friend=True)
    await api.settle()
    assert await api.all_ids(path(bob, "followers"), 2) == [ann, *fans[1:]]
    assert (await api.json(path(ann, "following")))["items"] == [{"id": bob, "close_friend": True, "reposts": True}]
    assert (await api.json(path(bob)))["counts"] == {"followers": 5, "following": 0}
    assert (await api.json(path(ann)))["counts"] == {"followers": 0, "following": 1}


async def test_a_write_beats_an_event_from_a_faster_clock(api, ann, bob):
    post, ahead = await api.create(bob), system_clock() + 120 * SECOND
    await api.publish(followed(ann, bob, ahead), edited(bob, post, ahead, text="from the future"))
    await api.settle()
    await api.delete(path(ann, "following", bob))
    await api.patch(path(bob, "posts", post), json={"text": "last"})
    assert await api.home(ann) == []
    assert (await api.json(f"/v1/posts/{post}"))["text"] == "last"


@pytest.mark.parametrize("spelling", ["a b", "민준", "50%?#", "a%2Fb", "{x}*'", "a+b;c", "x" * 119])
async def test_any_user_id_works_in_a_path(api, spelling):
    user = unique(spelling)
    post = await api.create(user)
    [item] = (await api.json(path(user, "posts"), viewer=user))["items"]
    assert (item["id"], item["author"]["id"]) == (post, user)


async def test_events_are_published_all_or_none(api, ann):
    good, tomorrow = created(ann), created(ann, snowflake(system_clock() // 1000 + 86_400_000, 512, 0))
    refused = await api.post("/v1/events", content=b"\n".join([encode_event(good), b"", encode_event(tomorrow)]))
    assert (refused.status_code, refused.json()["detail"]) == (400, "line 3: id: dated more than 5 minutes ahead")
    await api.settle()
    assert await api.home(ann) == []

    accepted = await api.post("/v1/events", content=encode_event(good) + b"\r\n\r\n")
    assert (accepted.status_code, accepted.json()) == (202, {"accepted": 1})
    await api.settle()
    assert await api.home(ann) == [good.id]


async def test_bad_records_go_to_the_dead_letters_and_hold_nothing_up(api, ann, bob):
    first = created(ann)
    await api.publish(first)
    await api.settle()
    reasons = {
        b"\xff{": b"not valid UTF-8 JSON",
        None: b"no value",
        b"x" * 999_000: b"not valid",
        encode_event(followed(ann, bob)): b"belongs in the topic",
        encode_event(created(bob, first.id)): b"belongs to another author",
    }
    key, last = unique("key").encode(), created(ann)
    await api.site.log.publish([Message(Topic.POSTS, key, value) for value in [*reasons, encode_event(last)]])
    await api.settle()
    assert (await api.home(ann), await api.home(bob)) == ([last.id, first.id], [])

    letters = {letter.value: dict(letter.headers) for letter in await api.dead_letters() if letter.key == key}
    assert len(letters) == len(reasons) <= (await api.json("/v1/status"))["dead_letters"]
    for value, reason in reasons.items():
        headers = letters[value and value[:900_000]]
        assert reason in headers["reason"]
        assert headers["topic"].decode() == f"{api.site.settings.namespace}.posts"
        assert ("truncated" in headers) == (len(value or b"") > 900_000)


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


@pytest.mark.parametrize(
    ("method", "url", "body", "status", "cause"),
    [
        ("POST", "/v1/users/u/posts", {"text": "x" * 10_001}, 422, "text"),
        ("POST", "/v1/users/u/posts", {"visibility": "friends"}, 422, "visibility"),
        ("POST", "/v1/users/u/posts", {"visibilty": "private"}, 422, "visibilty"),
        ("POST", "/v1/users/u/posts", {"tags": ["x"] * 33}, 422, "tags"),
        ("POST", "/v1/users/u/posts", {"extra": nested(33)}, 422, "extra"),
        ("POST", "/v1/users/u/posts", {"extra": {"a": "x" * 16_384}}, 422, "extra"),
        ("POST", "/v1/users/u/posts", b'{"text": "\\ud800"}', 400, "JSON"),
        ("POST", "/v1/users/u/posts", b'{"text": ', 400, "JSON"),
        ("POST", "/v1/users/u/posts", b" " * (2**20 + 1), 413, "1048576"),
        ("POST", "/v1/events", b" " * (2**24 + 1), 413, "16777216"),
        ("PUT", "/v1/users/u/following/u", None, 422, "target"),
        ("GET", "/v1/users/u/home?limit=101", None, 422, "limit"),
        ("GET", "/v1/users/u/home?limit=x", None, 422, "limit"),
        ("GET", "/v1/users/u/home?cursor=nonsense", None, 400, "cursor"),
        ("GET", "/v1/users/u%2Fhome", None, 422, "user"),
        ("GET", "/v1/users/%FF", None, 422, "user"),
        ("GET", "/v1/users/u%20", None, 422, "user"),
        ("GET", "/v1/posts/1e3", None, 422, "id"),
        ("GET", "/v1/posts?ids=" + "1," * 100 + "1", None, 422, "ids"),
        ("GET", "/v1/posts", None, 422, "ids"),
        ("GET", "/v1/nothing", None, 404, "Not Found"),
        ("GET", "/schema", None, 404, "Not Found"),
        ("PUT", "/v1/users/u/blocks/u", None, 422, "target"),
        ("PUT", "/v1/users/u/mutes/u", None, 422, "target"),
        ("PUT", "/v1/users/u/likes/1", None, 404, "id"),
        ("PUT", "/v1/posts/1/hidden", None, 404, "id"),
        ("GET", "/v1/posts/1/replies", None, 404, "id"),
        ("GET", "/v1/posts/key:absent", None, 404, "key"),
        ("GET", "/v1/posts/key:", None, 422, "id"),
        ("GET", "/v1/users/u/home/ranked?cursor=nonsense", None, 400, "cursor"),
        ("POST", "/v1/users/u/posts", {"reply_to": "first"}, 422, "reply_to"),
        ("POST", "/v1/users/u/posts", {"quote_of": "key:absent"}, 404, "quote_of"),
        ("POST", "/v1/users/u/posts", {"repost_of": 1, "text": "x"}, 422, "repost_of"),
        ("POST", "/v1/users/u/posts", {"key": "a/b"}, 422, "key"),
        ("PATCH", "/v1/users/u", {"name": "x" * 201}, 422, "name"),
        ("PATCH", "/v1/users/u", {"interests": ["x"] * 101}, 422, "interests"),
        (
            "POST",
            "/v1/events",
            {"v": 1, "type": "erasure.step", "at": "2024-01-01T00:00:00Z", "user": "u"},
            400,
            "type",
        ),
        ("PUT", "/v1/status", None, 405, "Not Allowed"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_request_names_its_cause(embedded_api, method, url, body, status, cause):
    answer = await embedded_api.request(method, url, **{"content" if isinstance(body, bytes) else "json": body})
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json")
    assert cause in answer.json()["detail"]


async def test_values_at_the_limits_are_kept(api, ann):
    fields = {"text": "😀" * 10_000, "tags": ["😀" * 100] * 32, "extra": nested(32)}
    post = await api.json(f"/v1/posts/{await api.create(ann, **fields)}")
    assert post | fields == post


async def test_status_and_health(api):
    status = await api.json("/v1/status")
    assert (status["mode"], status["celebrity_threshold"]) == (api.site.settings.mode, 3)
    assert await api.json("/healthz") == await api.json("/readyz") == {"status": "ok"}


async def test_openapi_describes_bodies_and_errors(embedded_api):
    document = await embedded_api.json("/openapi.json")
    create = document["paths"]["/v1/users/{user}/posts"]["post"]
    assert create["requestBody"]["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/NewPost"}
    assert " ".join(create["responses"]) == "201 400 401 403 404 408 409 413 422 429 503"
    assert [parameter["name"] for parameter in create["parameters"]] == ["user", "Idempotency-Key"]
    assert document["components"]["schemas"]["NewPost"]["properties"]["text"]["maxLength"] == 10_000
    assert set(re.findall(r'"#/components/schemas/([^"]+)', json.dumps(document))) == set(
        document["components"]["schemas"]
    )
    operations = [operation["operationId"] for route in document["paths"].values() for operation in route.values()]
    assert len(set(operations)) == len(operations)


@pytest.mark.parametrize("route", ["home", "posts"])
@pytest.mark.parametrize(
    "query",
    ["", "limit=1", "limit=0", "limit=01", "limit=1&limit=2", "cursor=", "cursor=bad", "viewer=7", "viewer=..", "&&"],
)
async def test_a_route_answers_alike_with_the_framework_and_without(embedded_api, ann, route, query):
    for _ in range(2):
        await embedded_api.create(ann, text='é"')
    for user in (ann, "a%2Fb", "%FF", "%6Eobody"):
        url = f"/v1/users/{user}/{route}?{query}"
        direct, framed = [await embedded_api.get(url, headers=h) for h in ({}, {"Origin": "http://localhost"})]
        assert direct.status_code == framed.status_code
        assert direct.json() | {"poll": None} == framed.json() | {"poll": None}
        assert dict(direct.headers, **{"content-length": ""}) == dict(framed.headers, **{"content-length": ""})


async def test_a_post_that_is_joined_from_ready_parts_equals_one_that_is_built(api, ann):
    await api.do("PATCH", path(ann), name='An"n', avatar_url="https://example.org/é.png")
    post = await api.create(ann, text="one\n", tags=["tea"], extra={"a": [1]}, key=ann)
    await api.do("PATCH", path(ann, "posts", post), text="two \N{OWL}")
    assert (await api.json(path(ann, "home")))["items"] == [await api.view(post, ann)]
