"""The home timeline."""

from litestar import get

from feedloom.api.inputs import CursorQuery, Limit, PostPath, Site, UserPath, path_post_if_known, path_user
from feedloom.schemas.views import Explanation, Page, Post, RankedPost


@get("/v1/users/{user:str}/home", summary="Read a home timeline, newest first")
async def home(site: Site, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None) -> Page[Post]:
    return await site.reader.home(path_user(user), limit, cursor)


@get("/v1/users/{user:str}/home/ranked", summary="Read a home timeline, best first")
async def ranked_home(site: Site, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None) -> Page[RankedPost]:
    return await site.ranked_feed.page(path_user(user), limit, cursor)


@get("/v1/users/{user:str}/home/explain/{id:str}", summary="Say why a post is or is not on a home timeline")
async def explain(site: Site, user: UserPath, id: PostPath) -> Explanation:
    return await site.reader.explain(path_user(user), await path_post_if_known(site, id))


ROUTES = (home, ranked_home, explain)
