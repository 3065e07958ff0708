"""A user's own lists of people, and their pages."""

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
    path_user,
)
from feedloom.timeline.feeds.pages import PageRequest
from feedloom.timeline.filters import post_filter
from feedloom_client.views import Listed, ListedUser, Page, Post

_LIST = "/v1/users/{user:str}/lists/{list:str}"
_MEMBER = f"{_LIST}/members/{{target:str}}"

_ListPath = Annotated[str, PathParameter(description="The user's own id for the list, percent-encoded")]


@put(_MEMBER, status_code=204, summary="Add a user to a list", access=Access.WRITER)
async def add_to_list(
    services: Injected, request: AnyRequest, user: UserPath, list: _ListPath, target: UserPath
) -> None:
    member = (path_user(user), path_user(list, "list"), path_user(target, "target"))
    await services.list_actions.add(*member, by_token=bool(caller_of(request).user))


@delete(_MEMBER, summary="Remove a user from a list", access=Access.WRITER)
async def remove_from_list(services: Injected, user: UserPath, list: _ListPath, target: UserPath) -> None:
    await services.list_actions.remove(path_user(user), path_user(list, "list"), path_user(target, "target"))


@get("/v1/users/{user:str}/lists", summary="List a user's lists", access=Access.OWNER)
async def list_lists(services: Injected, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None) -> Page[Listed]:
    return await services.choices.lists(path_user(user), limit, cursor)


@get(f"{_LIST}/members", summary="List the members of a list", access=Access.OWNER)
async def list_members(
    services: Injected, user: UserPath, list: _ListPath, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[ListedUser]:
    return await services.people.list_members(path_user(user), path_user(list, "list"), limit, cursor)


@get(f"{_LIST}/posts", summary="Read the posts of a list's members, newest first", access=Access.OWNER)
async def list_timeline(
    services: Injected,
    user: UserPath,
    list: _ListPath,
    limit: Limit = 20,
    cursor: CursorQuery = None,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> Page[Post]:
    asked = PageRequest(limit, cursor, post_filter(kind, replies, reposts))
    page = await services.feed_pages.of_list(path_user(user), path_user(list, "list"), asked)
    return Page(page.ready_items, page.next_cursor)


ROUTES = (add_to_list, remove_from_list, list_lists, list_members, list_timeline)
