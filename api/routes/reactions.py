"""Likes, other reactions, bookmarks and reposts."""

from typing import Annotated

from litestar import delete, get, put
from litestar.params import PathParameter, QueryParameter

from feedloom.api.access.gate import Access, caller_of
from feedloom.api.routes.inputs import (
    AnyRequest,
    CursorQuery,
    Injected,
    Limit,
    PostPath,
    UserPath,
    ViewerQuery,
    path_post,
    path_user,
    viewer_of,
)
from feedloom_client.names import LIKE, parse_word
from feedloom_client.views import Page, Post, UserReaction

_LIKE = "/v1/users/{user:str}/likes/{id:str}"
_REACTION = "/v1/users/{user:str}/reactions/{id:str}/{kind:str}"
_REPOST = "/v1/users/{user:str}/reposts/{id:str}"
_KIND = "1 to 32 of a-z, 0-9 and _, such as `like`, `love` or `bookmark`"

_KindPath = Annotated[str, PathParameter(description=_KIND)]
_KindQuery = Annotated[str, QueryParameter(description=_KIND)]


@put(_LIKE, status_code=204, summary="Like a post", access=Access.WRITER)
async def like(services: Injected, user: UserPath, id: PostPath) -> None:
    await services.reaction_actions.add(path_user(user), await path_post(services, id), LIKE)


@delete(_LIKE, summary="Take a like back", access=Access.WRITER)
async def unlike(services: Injected, user: UserPath, id: PostPath) -> None:
    await services.reaction_actions.remove(path_user(user), await path_post(services, id), LIKE)


@put(_REACTION, status_code=204, summary="React to a post, or bookmark it", access=Access.WRITER)
async def react(services: Injected, request: AnyRequest, user: UserPath, id: PostPath, kind: _KindPath) -> None:
    reaction = (path_user(user), await path_post(services, id), parse_word(kind, "kind"))
    await services.reaction_actions.add(*reaction, by_token=bool(caller_of(request).user))


@delete(_REACTION, summary="Take a reaction or a bookmark back", access=Access.WRITER)
async def unreact(services: Injected, request: AnyRequest, user: UserPath, id: PostPath, kind: _KindPath) -> None:
    reaction = (path_user(user), await path_post(services, id), parse_word(kind, "kind"))
    await services.reaction_actions.remove(*reaction, by_token=bool(caller_of(request).user))


@get("/v1/posts/{id:str}/reactions", summary="List who reacted to a post, latest first", access=Access.USER)
async def list_reactions(
    services: Injected,
    request: AnyRequest,
    id: PostPath,
    kind: _KindQuery = LIKE,
    viewer: ViewerQuery = None,
    limit: Limit = 20,
    cursor: CursorQuery = None,
) -> Page[UserReaction]:
    post_id, kind = await path_post(services, id), parse_word(kind, "kind")
    return await services.reaction_pages.to_post(post_id, kind, viewer_of(request, viewer), limit, cursor)


@get("/v1/users/{user:str}/reactions", summary="List the posts that a user reacted to", access=Access.OWNER)
async def list_reacted_posts(
    services: Injected, user: UserPath, kind: _KindQuery = LIKE, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[Post]:
    return await services.reaction_pages.by_user(path_user(user), parse_word(kind, "kind"), limit, cursor)


@put(_REPOST, status_code=204, summary="Repost a post, unless the user has already", access=Access.WRITER)
async def repost(services: Injected, user: UserPath, id: PostPath) -> None:
    await services.post_actions.repost(path_user(user), await path_post(services, id))


@delete(_REPOST, summary="Delete the user's reposts of a post", access=Access.WRITER)
async def unrepost(services: Injected, user: UserPath, id: PostPath) -> None:
    await services.post_actions.undo_reposts(path_user(user), await path_post(services, id))


@get("/v1/posts/{id:str}/reposts", summary="List the reposts of a post, newest first", access=Access.USER)
async def list_reposts(
    services: Injected,
    request: AnyRequest,
    id: PostPath,
    viewer: ViewerQuery = None,
    limit: Limit = 20,
    cursor: CursorQuery = None,
) -> Page[Post]:
    page = await services.post_reads.reposts(await path_post(services, id), viewer_of(request, viewer), limit, cursor)
    return Page(page.ready_items, page.next_cursor)


ROUTES = (like, unlike, react, unreact, list_reactions, list_reacted_posts, repost, unrepost, list_reposts)
