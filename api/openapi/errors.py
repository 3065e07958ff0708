"""Which errors each route can answer with, and when."""

from feedloom.api.access.gate import Access

_SERVED = "The post does not exist, or is not served to this viewer"
_DELETED = "A user in the path is deleted"
_PRIVATE = "the account is private and the token's user does not follow it"
_CLOSED = "the token's user may not read the group"
_HIDDEN = "For a token, the group is hidden"
_VIEWER = "`viewer` is not the token's user"

_OWN: dict[str, dict[int, str]] = {
    "new_posts": {400: "Feedloom did not give this `poll`", 410: "`poll` is too old. Reload home for a new one"},
    "stream": {400: "Feedloom did not give this `poll`", 429: "the user has too many streams open"},
    "create_post": {
        403: "a token set `key`, or the author may not write in the group",
        404: "The author is deleted, the group is hidden, or a linked post is not served to the author",
        409: "The `key` or `Idempotency-Key` belongs to a deleted post, or to another user's",
    },
    "edit_post": {403: "the token's user has left the post's group"},
    "get_post": {403: "a token asked for `moderator`"},
    "react": {403: "a token may not use this kind"},
    "unreact": {403: "a token may not use this kind"},
    "get_profile": {404: _DELETED},
    "export_user": {404: _DELETED, 429: "the user's last export is still under way"},
    "follow": {403: "for a token, one of the two blocks the other or the target is locked"},
    "approve_follower": {404: f"{_DELETED} or, for a token, the follower has not asked"},
    "list_following": {403: _PRIVATE},
    "list_followers": {403: _PRIVATE},
    "get_group": {404: _HIDDEN},
    "list_group_posts": {404: _HIDDEN},
    "list_group_members": {403: _CLOSED, 404: _HIDDEN},
    "join_group": {
        403: "a token tried to join a closed group",
        404: f"{_DELETED} or, for a token, the group is hidden",
    },
    "send_notification": {404: "A user is deleted, or no post has this key"},
    "publish_events": {400: "A line is not a valid event. `detail` names the first, and none was published"},
}
"""What a route's signature does not tell. A reason in lower case is added to the usual one for its status."""


def errors_of(name: str, method: str, path: str, access: Access, inputs: set[str]) -> dict[int, str]:
    """`inputs` are the names of its parameters, and `body` if it takes one."""
    errors = {}
    if "cursor" in inputs:
        errors[400] = "Feedloom did not give this `cursor` for this route"
    if "body" in inputs:
        errors |= {400: "The body is not valid JSON", 408: "The body came too slowly", 413: "The body is too large"}
    if access is not Access.ANYONE:
        errors |= {401: "There is no valid credential", 403: "The credential is too weak for this route"}
    if access is Access.WRITER and method != "delete":
        errors[403] += ", or the token's user is suspended"
    if "viewer" in inputs:
        errors[403] += f", or {_VIEWER}"
    if method != "get" and "{user}" in path:
        errors[404] = _DELETED
    if "{id}" in path and name != "explain":
        errors[404] = _SERVED + (", or the user is deleted" if 404 in errors else "")
    if inputs:
        errors[422] = "A value is bad or over a limit, or a field is unknown"
    if access not in (Access.ANYONE, Access.MONITOR, Access.SERVER):
        errors[429] = "The token's user has made too many requests"
    if name != "healthz":
        errors[503] = "A server is down, or this process is full. See `Retry-After`" + (
            "" if method == "get" else ". The write may still have happened"
        )
    for status, reason in _OWN.get(name, {}).items():
        errors[status] = f"{errors[status]}, or {reason}" if reason[0].islower() else reason
    return dict(sorted(errors.items()))
