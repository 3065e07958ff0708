"""Writing and reading posts."""

from typing import Annotated

from litestar import delete, get, patch, post
from litestar.params import QueryParameter

from feedloom.api.inputs import (
    AnyRequest,
    CursorQuery,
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
from feedloom.schemas.errors import InvalidValue, NotFound
from feedloom.schemas.requests import NewPost, PostChanges
from feedloom.schemas.views import Page, Post, Posts
from feedloom.timeline.presenting import present


@post("/v1/users/{user:str}/posts", summary="Create a post", opt={"body": NewPost})
async def create_post(site: Site, request: AnyRequest, user: UserPath) -> Post:
    if "Idempotency-Key" in request.headers:
        raise InvalidValue("Idempotency-Key: this release does not support it")
    return present(await site.writer.create_post(path_user(user), (await read_body(request, NewPost)).given()))


@patch("/v1/users/{user:str}/posts/{id:str}", summary="Edit a post", opt={"body": PostChanges})
async def edit_post(site: Site, request: AnyRequest, user: UserPath, id: PostPath) -> Post:
    changes = (await read_body(request, PostChanges)).given()
    return present(await site.writer.edit_post(path_user(user), path_post(id), changes))


@delete("/v1/users/{user:str}/posts/{id:str}", summary="Delete a post for good")
async def delete_post(site: Site, user: UserPath, id: PostPath) -> None:
    await site.writer.delete_post(path_user(user), path_post(id))


@get("/v1/posts/{id:str}", summary="Get a post")
async def get_post(site: Site, id: PostPath, viewer: ViewerQuery = None) -> Post:
    post_id = path_post(id)
    if served := await site.reader.posts([post_id], query_viewer(viewer)):
        return served[0]
    raise NotFound(f"id: no post {post_id} is served to this viewer")


@get("/v1/posts", summary="Get the visible posts among some ids")
async def get_posts(
    site: Site,
    ids: Annotated[str, QueryParameter(description="Up to 100, comma-separated")],
    viewer: ViewerQuery = None,
) -> Posts:
    return Posts(await site.reader.posts(query_ids(ids), query_viewer(viewer)))


@get("/v1/users/{user:str}/posts", summary="List a user's posts, newest first")
async def list_posts(
    site: Site, user: UserPath, viewer: ViewerQuery = None, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[Post]:
    return await site.reader.posts_by(path_user(user), query_viewer(viewer), limit, cursor)


ROUTES = (create_post, edit_post, delete_post, get_post, get_posts, list_posts)
