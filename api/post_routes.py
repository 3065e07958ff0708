"""Writing and reading posts."""

from typing import Annotated

from litestar import Response, delete, get, patch, post, put
from litestar.params import QueryParameter

from feedloom.api.caching import public_response
from feedloom.api.inputs import (
    AnyRequest,
    CursorQuery,
    IdempotencyKey,
    Limit,
    PostPath,
    Site,
    UserPath,
    ViewerQuery,
    path_post,
    path_user,
    query_ids,
    query_viewer,
    read_body,
)
from feedloom.schemas.errors import NotFound
from feedloom.schemas.requests import NewPost, PostChanges
from feedloom.schemas.views import Page, Post, Posts


@post("/v1/users/{user:str}/posts", summary="Create a post", opt={"body": NewPost})
async def create_post(site: Site, request: AnyRequest, user: UserPath, idempotency_key: IdempotencyKey = None) -> Post:
    fields = (await read_body(request, NewPost)).given()
    return await site.reader.just_written(await site.post_writer.create(path_user(user), fields, idempotency_key))


@patch("/v1/users/{user:str}/posts/{id:str}", summary="Edit a post", opt={"body": PostChanges})
async def edit_post(site: Site, request: AnyRequest, user: UserPath, id: PostPath) -> Post:
    changes = (await read_body(request, PostChanges)).given()
    edited = await site.post_writer.edit(path_user(user), await path_post(site, id), changes)
    return await site.reader.just_written(edited)


@delete("/v1/users/{user:str}/posts/{id:str}", summary="Delete a post for good")
async def delete_post(site: Site, user: UserPath, id: PostPath) -> None:
    await site.post_writer.delete(path_user(user), await path_post(site, id))


@get("/v1/posts/{id:str}", summary="Get a post")
async def get_post(site: Site, request: AnyRequest, id: PostPath, viewer: ViewerQuery = None) -> Response[Post]:
    post_id = await path_post(site, id)
    if served := await site.reader.posts([post_id], query_viewer(viewer)):
        return public_response(request, served[0]) if viewer is None else Response(served[0])
    raise NotFound(f"id: no post {post_id} is served to this viewer")


@get("/v1/posts", summary="Get the visible posts among some ids")
async def get_posts(
    site: Site,
    ids: Annotated[str, QueryParameter(description="Up to 100, comma-separated")],
    viewer: ViewerQuery = None,
) -> Posts:
    return Posts(await site.reader.posts(await query_ids(site, ids), query_viewer(viewer)))


@get("/v1/users/{user:str}/posts", summary="List a user's posts, newest first")
async def list_posts(
    site: Site, user: UserPath, viewer: ViewerQuery = None, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[Post]:
    return await site.reader.posts_by(path_user(user), query_viewer(viewer), limit, cursor)


@get("/v1/posts/{id:str}/replies", summary="List the replies to a post, newest first")
async def list_replies(
    site: Site, id: PostPath, viewer: ViewerQuery = None, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[Post]:
    return await site.reader.replies(await path_post(site, id), query_viewer(viewer), limit, cursor)


@put("/v1/users/{user:str}/likes/{id:str}", status_code=204, summary="Like a post")
async def like(site: Site, user: UserPath, id: PostPath) -> None:
    await site.post_writer.like(path_user(user), await path_post(site, id))


@delete("/v1/users/{user:str}/likes/{id:str}", summary="Take a like back")
async def unlike(site: Site, user: UserPath, id: PostPath) -> None:
    await site.post_writer.unlike(path_user(user), await path_post(site, id))


@put("/v1/posts/{id:str}/hidden", status_code=204, summary="Hide a post from everyone")
async def hide(site: Site, id: PostPath) -> None:
    await site.post_writer.set_hidden(await path_post(site, id), hidden=True)


@delete("/v1/posts/{id:str}/hidden", summary="Show a hidden post again")
async def unhide(site: Site, id: PostPath) -> None:
    await site.post_writer.set_hidden(await path_post(site, id), hidden=False)


ROUTES = (
    create_post,
    edit_post,
    delete_post,
    get_post,
    get_posts,
    list_posts,
    list_replies,
    like,
    unlike,
    hide,
    unhide,
)
