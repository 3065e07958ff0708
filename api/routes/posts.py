"""Writing and reading posts."""

from typing import Annotated

from litestar import Response, delete, get, patch, post, put
from litestar.params import QueryParameter

from feedloom.api.access.caller import SERVER
from feedloom.api.access.gate import Access, caller_of, is_open_to_anyone
from feedloom.api.middleware.caching import tagged_response
from feedloom.api.routes.inputs import (
    AnyRequest,
    CursorQuery,
    IdempotencyKey,
    Injected,
    KindsQuery,
    Limit,
    PostPath,
    RepliesQuery,
    RepostsQuery,
    UserPath,
    ViewerQuery,
    path_post,
    path_user,
    query_ids,
    read_body,
    viewer_of,
)
from feedloom.schemas.requests import NewPost, PostChanges
from feedloom.timeline.filters import post_filter
from feedloom_client.errors import Forbidden, NotFound, Unauthorized
from feedloom_client.views import THREAD_DEPTH, Page, Post, Posts, Thread


@post("/v1/users/{user:str}/posts", summary="Create a post", access=Access.WRITER, opt={"body": NewPost})
async def create_post(
    services: Injected, request: AnyRequest, user: UserPath, idempotency_key: IdempotencyKey = None
) -> Post:
    fields, by_token = (await read_body(request, NewPost)).given(), bool(caller_of(request).user)
    if fields["key"] is not None and by_token:
        raise Forbidden("key: only the application can set one, with a server key")
    return await services.post_actions.create(path_user(user), fields, idempotency_key, by_token=by_token)


@patch("/v1/users/{user:str}/posts/{id:str}", summary="Edit a post", access=Access.WRITER, opt={"body": PostChanges})
async def edit_post(services: Injected, request: AnyRequest, user: UserPath, id: PostPath) -> Post:
    changes, by_token = (await read_body(request, PostChanges)).given(), bool(caller_of(request).user)
    return await services.post_actions.edit(path_user(user), await path_post(services, id), changes, by_token=by_token)


@delete("/v1/users/{user:str}/posts/{id:str}", summary="Delete a post for good", access=Access.WRITER)
async def delete_post(services: Injected, user: UserPath, id: PostPath) -> None:
    await services.post_actions.delete(path_user(user), await path_post(services, id))


@get("/v1/posts/{id:str}", summary="Get a post", access=Access.PUBLIC_POST)
async def get_post(
    services: Injected,
    request: AnyRequest,
    id: PostPath,
    viewer: ViewerQuery = None,
    moderator: Annotated[bool, QueryParameter(description="For a server key: any post that is not deleted")] = False,
) -> Response[Post]:
    if moderator and (caller := caller_of(request)) is not SERVER:
        raise (Forbidden if caller.user else Unauthorized)("moderator: this needs a server key")
    viewer, post_id = viewer_of(request, viewer), await path_post(services, id)
    if moderator:
        return Response(await services.post_reads.for_moderator(post_id, viewer))
    if served := await services.post_reads.posts([post_id], viewer):
        if viewer is None:
            return tagged_response(request, served[0], public=is_open_to_anyone(request, services.settings))
        return Response(served[0])
    raise NotFound(f"id: no post {post_id} is served to this viewer")


@get("/v1/posts", summary="Get the visible posts among some ids", access=Access.USER)
async def get_posts(
    services: Injected,
    request: AnyRequest,
    ids: Annotated[str, QueryParameter(description="Up to 100, comma-separated")],
    viewer: ViewerQuery = None,
) -> Posts:
    return Posts(await services.post_reads.posts(await query_ids(services, ids), viewer_of(request, viewer)))


@get("/v1/users/{user:str}/posts", summary="List a user's posts, newest first", access=Access.USER)
async def list_posts(
    services: Injected,
    request: AnyRequest,
    user: UserPath,
    viewer: ViewerQuery = None,
    limit: Limit = 20,
    cursor: CursorQuery = None,
    kind: KindsQuery = None,
    replies: RepliesQuery = True,
    reposts: RepostsQuery = True,
) -> Page[Post]:
    only = post_filter(kind, replies, reposts)
    page = await services.post_reads.posts_by(path_user(user), viewer_of(request, viewer), limit, cursor, only)
    return Page(page.ready_items, page.next_cursor)


@get("/v1/posts/{id:str}/replies", summary="List the replies to a post, newest first", access=Access.USER)
async def list_replies(
    services: Injected,
    request: AnyRequest,
    id: PostPath,
    viewer: ViewerQuery = None,
    limit: Limit = 20,
    cursor: CursorQuery = None,
) -> Page[Post]:
    page = await services.post_reads.replies(await path_post(services, id), viewer_of(request, viewer), limit, cursor)
    return Page(page.ready_items, page.next_cursor)


@get("/v1/posts/{id:str}/thread", summary="Get a post with its ancestors and the replies below it", access=Access.USER)
async def get_thread(
    services: Injected,
    request: AnyRequest,
    id: PostPath,
    viewer: ViewerQuery = None,
    depth: Annotated[int, QueryParameter(ge=1, le=THREAD_DEPTH, description="Levels of replies")] = THREAD_DEPTH,
    limit: Limit = 20,
    cursor: CursorQuery = None,
) -> Thread:
    return await services.threads.page(await path_post(services, id), viewer_of(request, viewer), limit, cursor, depth)


@put("/v1/posts/{id:str}/hidden", status_code=204, summary="Hide a post from everyone")
async def hide(services: Injected, id: PostPath) -> None:
    await services.post_actions.set_hidden(await path_post(services, id), hidden=True)


@delete("/v1/posts/{id:str}/hidden", summary="Show a hidden post again")
async def unhide(services: Injected, id: PostPath) -> None:
    await services.post_actions.set_hidden(await path_post(services, id), hidden=False)


ROUTES = (
    create_post,
    edit_post,
    delete_post,
    get_post,
    get_posts,
    list_posts,
    list_replies,
    get_thread,
    hide,
    unhide,
)
