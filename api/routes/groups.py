"""Groups, their members and their pages."""

from typing import Annotated

from litestar import delete, get, patch, put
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
    path_user,
    read_body,
    viewer_of,
)
from feedloom.schemas.ids import group_source
from feedloom.schemas.requests import GroupChanges
from feedloom.timeline.feeds.pages import PageRequest
from feedloom.timeline.filters import post_filter
from feedloom_client.views import Group, Listed, ListedUser, Page, Post

_GROUP = "/v1/groups/{group:str}"
_MEMBERSHIP = "/v1/users/{user:str}/groups/{group:str}"

_GroupPath = Annotated[str, PathParameter(description="The application's own id for a group, percent-encoded")]


@get(_GROUP, summary="Get a group with its count of members", access=Access.USER)
async def get_group(services: Injected, request: AnyRequest, group: _GroupPath, viewer: ViewerQuery = None) -> Group:
    for_token = bool(caller_of(request).user)
    return await services.groups.profile(path_user(group, "group"), viewer_of(request, viewer), for_token=for_token)


@patch(_GROUP, summary="Set up or change a group", opt={"body": GroupChanges})
async def update_group(services: Injected, request: AnyRequest, group: _GroupPath) -> Group:
    group = path_user(group, "group")
    await services.subscription_actions.update_group(group, (await read_body(request, GroupChanges)).given())
    return await services.groups.profile(group, None)


@get(f"{_GROUP}/posts", summary="List a group's posts, newest first", access=Access.USER)
async def list_group_posts(
    services: Injected,
    request: AnyRequest,
    group: _GroupPath,
    viewer: ViewerQuery = None,
    limit: Limit = 20,
    cursor: CursorQuery = None,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> Page[Post]:
    asked = PageRequest(limit, cursor, post_filter(kind, replies, reposts))
    group, for_token = path_user(group, "group"), bool(caller_of(request).user)
    page = await services.feed_pages.of_group(group, viewer_of(request, viewer), asked, for_token=for_token)
    return Page(page.ready_items, page.next_cursor)


@get(f"{_GROUP}/members", summary="List a group's members", access=Access.USER)
async def list_group_members(
    services: Injected, request: AnyRequest, group: _GroupPath, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[ListedUser]:
    group = path_user(group, "group")
    if user := caller_of(request).user:
        await services.groups.refuse_outsider(group, user)
    return await services.people.followers(group_source(group), limit, cursor)


@put(_MEMBERSHIP, status_code=204, summary="Join a group", access=Access.WRITER)
async def join_group(services: Injected, request: AnyRequest, user: UserPath, group: _GroupPath) -> None:
    by_token = bool(caller_of(request).user)
    await services.subscription_actions.join(path_user(user), path_user(group, "group"), by_token=by_token)


@delete(_MEMBERSHIP, summary="Leave a group", access=Access.WRITER)
async def leave_group(services: Injected, user: UserPath, group: _GroupPath) -> None:
    await services.subscription_actions.leave(path_user(user), path_user(group, "group"))


@get("/v1/users/{user:str}/groups", summary="List the groups that a user is in", access=Access.OWNER)
async def list_groups(
    services: Injected, request: AnyRequest, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[Listed]:
    return await services.choices.groups(path_user(user), limit, cursor, for_token=bool(caller_of(request).user))


ROUTES = (get_group, update_group, list_group_posts, list_group_members, join_group, leave_group, list_groups)
