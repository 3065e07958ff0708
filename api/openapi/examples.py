"""The examples in the OpenAPI document. Answers are built from the real types, so they cannot drift."""

import shlex
from typing import Any
from urllib.parse import urlencode

import msgspec

from feedloom.schemas.ids import created_at
from feedloom.timeline.cursors import PollToken, encode_cursor
from feedloom_client import views

_ID = "3571410066328260608"
_CURSOR, _POLL = "k6FozzGQNPHYwAAAkA", "k6FukSqQ"
_POST = views.Post(
    _ID,
    author=views.Author("observatory", "The Observatory"),
    text="First light",
    visibility="public",
    tags=["astronomy"],
    extra={},
    created_at=created_at(int(_ID)),
    edited_at=None,
    counts=views.PostCounts(likes=2),
)
_RANKED = views.RankedPost(**msgspec.structs.asdict(_POST), rank=views.Rank(0.55, 0.5, 2, 1, 0))
_ANSWER: dict[str, Any] = {
    "reply_to_author": "observatory",
    "id": "3571410070522564608",
    "author": views.Author("birders"),
    "text": "Lovely",
    "reply_to": _ID,
}
_REPLY = views.Reply(**msgspec.structs.asdict(_POST) | _ANSWER, depth=1)
_EVENT = '{"v":1,"type":"follow.added","at":"2026-01-01T09:00:00Z","user":"birders","target":"bakers"}'
_NOTIFICATION = views.Notification(
    id="5f0c9d1e7b3a4c68a2d4e6f8091b3d57",
    kind="reaction",
    reaction="like",
    at=_POST.created_at,
    seen=False,
    count=2,
    actors=[views.Author("birders"), views.Author("bakers")],
    post=_POST,
)
_PROFILE = views.Profile(
    id="observatory", name="The Observatory", interests=["astronomy"], counts=views.ProfileCounts(200, 3)
)

_PARAMETERS = {
    "user": "observatory",
    "target": "birders",
    "follower": "birders",
    "kind": "love",
    "tag": "astronomy",
    "group": "stargazers",
    "list": "science",
    "id": "key:first-light",
    "ids": "key:first-light",
    "poll": encode_cursor(PollToken(())),  # the start of a site's log
}

BODIES: dict[str, Any] = {
    "create_post": {"text": "First light", "tags": ["astronomy"], "key": "first-light"},
    "edit_post": {"text": "First light, at last"},
    "follow": {"close_friend": True},
    "update_profile": {"name": "The Observatory"},
    "update_group": {"name": "Stargazers", "access": "open"},
    "mark_notifications_seen": {"until": "2026-01-01T09:00:00Z"},
    "send_notification": {"key": "prize-2026", "extra": {"prize": "Photo of the year"}},
    "publish_events": _EVENT,
}

ANSWERS: dict[object, Any] = {
    views.Post: _POST,
    views.Posts: views.Posts([_POST]),
    views.Page[views.Post]: views.Page([_POST], _CURSOR),
    views.Page[views.RankedPost]: views.Page([_RANKED], None),
    views.Page[views.ListedUser]: views.Page([views.ListedUser("birders")], None),
    views.Page[views.Followee]: views.Page([views.Followee("birders", close_friend=True, reposts=True)], None),
    views.HomePage: views.HomePage([_POST], _CURSOR, _POLL),
    views.NewPosts: views.NewPosts([_POST], _POLL, more=False),
    views.Page[views.UserReaction]: views.Page([views.UserReaction(views.Author("birders"), _POST.created_at)], None),
    views.Thread: views.Thread([_REPLY], None, [], _POST),
    views.Page[views.Listed]: views.Page([views.Listed("stargazers")], None),
    views.Group: views.Group(id="stargazers", name="Stargazers", access="open", counts=views.GroupCounts(20)),
    views.NotificationPage: views.NotificationPage([_NOTIFICATION], None, unread=1),
    views.Unread: views.Unread(1),
    views.Profile: _PROFILE,
    views.Profiles: views.Profiles([_PROFILE]),
    views.Explanation: views.Explanation(shown=False, reason="muted", via="inbox"),
    views.Accepted: views.Accepted(1),
    views.NodeLease: views.NodeLease(64, 1_798_175_313_000, 1_798_175_373_000),
    views.Health: views.Health(),
    views.Status: views.Status("cluster", 0, 0, 0, 0, 100_000, "up", 0, "0.1.0", deliveries=1_200, streams=2),
    "follow": views.FollowState("requested"),
    "export_user": _EVENT,
    "stream": f'event: delete\nid: {_POLL}\ndata: {{"id":"{_ID}"}}\n\n',
    "metrics": "# TYPE feedloom_lag_events gauge\nfeedloom_lag_events 0.0\n",
}
"""By the type that a route returns, or by its name if it builds its own response."""


def parameter(route: str, name: str) -> str | list[str]:
    if (route, name) == ("get_profiles", "id"):
        return ["observatory", "birders"]
    # Whoever tries these must not lose the user of all the other examples.
    return "spammer" if route in ("delete_user", "suspend", "unsuspend") else _PARAMETERS[name]


def curl_command(method: str, path: str, operation: dict[str, Any]) -> str:
    given = [each for each in operation.get("parameters", ()) if "example" in each]
    query = urlencode({each["name"]: each["example"] for each in given if each["in"] == "query"}, True, safe=":")
    url = "localhost:8000" + path.format_map({each["name"]: each["example"] for each in given})
    words = ["curl", *([] if method == "get" else ["-X", method.upper()]), f"{url}?{query}" if query else url]
    lines = [shlex.join(words), *(['-H "Authorization: Bearer $KEY"'] if operation["security"] else [])]
    for content in operation.get("requestBody", {}).get("content", {}).values():
        body = content["example"]
        lines.append(shlex.join(["-d", body if isinstance(body, str) else msgspec.json.encode(body).decode()]))
    return " \\\n  ".join(lines)
