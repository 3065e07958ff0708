"""Profiles and follows."""

from litestar import delete, get, put

from feedloom.api.inputs import AnyRequest, CursorQuery, Limit, Site, UserPath, path_user, read_body
from feedloom.schemas.requests import FollowOptions
from feedloom.schemas.views import Followee, Follower, Page, Profile

_FOLLOW = "/v1/users/{user:str}/following/{target:str}"


@get("/v1/users/{user:str}", summary="Get a profile with its counts")
async def get_profile(site: Site, user: UserPath) -> Profile:
    return await site.people.profile(path_user(user))


@put(_FOLLOW, status_code=204, summary="Follow a user", opt={"body": FollowOptions})
async def follow(site: Site, request: AnyRequest, user: UserPath, target: UserPath) -> None:
    options = await read_body(request, FollowOptions)
    await site.writer.follow(path_user(user), path_user(target, "target"), **options.given())


@delete(_FOLLOW, summary="Unfollow a user")
async def unfollow(site: Site, user: UserPath, target: UserPath) -> None:
    await site.writer.unfollow(path_user(user), path_user(target, "target"))


@get("/v1/users/{user:str}/following", summary="List whom a user follows")
async def list_following(site: Site, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None) -> Page[Followee]:
    return await site.people.following(path_user(user), limit, cursor)


@get("/v1/users/{user:str}/followers", summary="List a user's followers")
async def list_followers(site: Site, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None) -> Page[Follower]:
    return await site.people.followers(path_user(user), limit, cursor)


ROUTES = (get_profile, follow, unfollow, list_following, list_followers)
