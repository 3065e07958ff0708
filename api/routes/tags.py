"""A tag's page, and following one."""

from typing import Annotated

from litestar import delete, get, put
from litestar.params import PathParameter

from feedloom.api.access.gate import Access, caller_of
from feedloom.api.routes.inputs import (
    AnyRequest,
    CursorQuery,
    Injected,
    KindsQuery,
    Limit,
    RepliesQuery,
    RepostsQuery,
    UserPath,
    ViewerQuery,
    path_tag,
    path_user,
    viewer_of,
)
from feedloom.timeline.feeds.pages import PageRequest
from feedloom.timeline.filters import post_filter
from feedloom_client.views import Listed, Page, Post

_FOLLOW = "/v1/users/{user:str}/tags/{tag:str}"

_TagPath = Annotated[str, PathParameter(description="In any letter case, with or without `#`, percent-encoded")]


@get("/v1/tags/{tag:str}/posts", summary="List the posts that have a tag, newest first", access=Access.USER)
async def list_tag_posts(
    services: Injected,
    request: AnyRequest,
    tag: _TagPath,
    viewer: ViewerQuery = None,
    limit: Limit = 20,
    cursor: CursorQuery = None,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> Page[Post]:
    asked = PageRequest(limit, cursor, post_filter(kind, replies, reposts))
    page = await services.feed_pages.of_tag(path_tag(tag), viewer_of(request, viewer), asked)
    return Page(page.ready_items, page.next_cursor)


@put(_FOLLOW, status_code=204, summary="Follow a tag", access=Access.WRITER)
async def follow_tag(services: Injected, request: AnyRequest, user: UserPath, tag: _TagPath) -> None:
    by_token = bool(caller_of(request).user)
    await services.subscription_actions.follow_tag(path_user(user), path_tag(tag), by_token=by_token)


@delete(_FOLLOW, summary="Unfollow a tag", access=Access.WRITER)
async def unfollow_tag(services: Injected, user: UserPath, tag: _TagPath) -> None:
    await services.subscription_actions.unfollow_tag(path_user(user), path_tag(tag))


@get("/v1/users/{user:str}/tags", summary="List the tags that a user follows", access=Access.OWNER)
async def list_tags(services: Injected, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None) -> Page[Listed]:
    return await services.choices.tags(path_user(user), limit, cursor)


ROUTES = (list_tag_posts, follow_tag, unfollow_tag, list_tags)
