"""The home timeline, and catching up with it."""

from typing import Annotated

from litestar import get
from litestar.params import HeaderParameter, QueryParameter
from litestar.types import ASGIApp, Receive, Scope, Send

from feedloom.api.access.gate import Access, caller_of
from feedloom.api.routes.inputs import (
    AnyRequest,
    CursorQuery,
    Injected,
    KindsQuery,
    Limit,
    PostPath,
    RepliesQuery,
    RepostsQuery,
    UserPath,
    path_post_if_known,
    path_user,
)
from feedloom.api.routes.streaming import send_parts
from feedloom.timeline.filters import post_filter
from feedloom_client.views import Explanation, HomePage, NewPosts, Page, RankedPost

_HOME = "/v1/users/{user:str}/home"
_POLL = "The `poll` of the first page, or of the last answer"
_STREAM_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]


@get(_HOME, summary="Read a home timeline, newest first", access=Access.OWNER)
async def home(
    services: Injected,
    user: UserPath,
    limit: Limit = 20,
    cursor: CursorQuery = None,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> HomePage:
    position = None if cursor else await services.recent_changes.position_a_second_ago()
    page = await services.post_reads.home(path_user(user), limit, cursor, post_filter(kind, replies, reposts))
    return HomePage(
        page.ready_items, page.next_cursor, None if position is None else services.updates.token_for(position, page.ids)
    )


@get(f"{_HOME}/ranked", summary="Read a home timeline, best first", access=Access.OWNER)
async def ranked_home(
    services: Injected,
    user: UserPath,
    limit: Limit = 20,
    cursor: CursorQuery = None,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> Page[RankedPost]:
    return await services.ranked_feed.page(path_user(user), limit, cursor, post_filter(kind, replies, reposts))


@get(f"{_HOME}/new", summary="Get the posts that have come since a poll token", access=Access.OWNER)
async def new_posts(
    services: Injected,
    user: UserPath,
    poll: Annotated[str, QueryParameter(min_length=1, description=_POLL)],
    limit: Limit = 20,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> NewPosts:
    return await services.updates.new_posts(path_user(user), poll, limit, post_filter(kind, replies, reposts))


@get(f"{_HOME}/stream", summary="Follow a home timeline as it changes", access=Access.OWNER, token_in_query=True)
async def stream(
    services: Injected,
    request: AnyRequest,
    user: UserPath,
    poll: Annotated[str | None, QueryParameter(description=f"{_POLL}. With none, it starts now")] = None,
    last_event_id: Annotated[str | None, HeaderParameter(name="Last-Event-ID", description="Replaces `poll`")] = None,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
    notifications: Annotated[bool, QueryParameter(description="Also send the count of unread notifications")] = False,
) -> ASGIApp:
    reader, only = path_user(user), post_filter(kind, replies, reposts)
    start = await services.streams.start_from(last_event_id or poll)

    async def respond(_: Scope, receive: Receive, send: Send) -> None:
        with services.streams.listening(reader, caller_of(request), only, with_unread=notifications) as listener:
            await send_parts(services.streams.frames(listener, start), _STREAM_HEADERS, receive, send)

    return respond


@get(f"{_HOME}/explain/{{id:str}}", summary="Say why a post is or is not on a home timeline")
async def explain(
    services: Injected,
    user: UserPath,
    id: PostPath,
    rank: Annotated[bool, QueryParameter(description="Also give the score of a post that is shown")] = False,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> Explanation:
    reader, post_id = path_user(user), await path_post_if_known(services, id)
    explanation = await services.post_reads.explain(reader, post_id, post_filter(kind, replies, reposts))
    if rank and post_id and explanation.shown:
        explanation.rank = await services.ranked_feed.rank_of(reader, post_id)
    return explanation


ROUTES = (home, ranked_home, new_posts, stream, explain)
