"""Follows, requests to follow, blocks and mutes."""

from typing import Any

from litestar import Response, delete, get, put
from litestar.handlers import HTTPRouteHandler

from feedloom.api.access.gate import Access, caller_of
from feedloom.api.routes.inputs import AnyRequest, CursorQuery, Injected, Limit, UserPath, path_user, read_body
from feedloom.api.services import Services
from feedloom.schemas.requests import FollowOptions
from feedloom.storage.facts.relations import RelationKind
from feedloom_client.errors import InvalidValue
from feedloom_client.views import Followee, FollowState, ListedUser, Page

_FOLLOW = "/v1/users/{user:str}/following/{target:str}"
_FOLLOWER = "/v1/users/{user:str}/followers/{follower:str}"


@put(_FOLLOW, status_code=204, summary="Follow a user, or ask to", access=Access.WRITER, opt={"body": FollowOptions})
async def follow(services: Injected, request: AnyRequest, user: UserPath, target: UserPath) -> Response[None]:
    options = (await read_body(request, FollowOptions)).given()
    most_follows = services.settings.user_follows if caller_of(request).user else None
    if await services.relation_actions.follow(path_user(user), path_user(target, "target"), options, most_follows):
        return Response(None, status_code=204)
    return Response[Any](FollowState("requested"), status_code=202)


@delete(_FOLLOW, summary="Unfollow a user, or withdraw a request", access=Access.WRITER)
async def unfollow(services: Injected, user: UserPath, target: UserPath) -> None:
    await services.relation_actions.remove(RelationKind.FOLLOW, path_user(user), path_user(target, "target"))


@get("/v1/users/{user:str}/following", summary="List whom a user follows", access=Access.USER)
async def list_following(
    services: Injected, request: AnyRequest, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[Followee]:
    page = await services.people.following(owner := await _open_lists(services, request, user), limit, cursor)
    if caller_of(request).user in (None, owner):
        return page
    return Page([Followee(each.id) for each in page.items], page.next_cursor)


@get("/v1/users/{user:str}/followers", summary="List a user's followers", access=Access.USER)
async def list_followers(
    services: Injected, request: AnyRequest, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[ListedUser]:
    return await services.people.followers(await _open_lists(services, request, user), limit, cursor)


@get("/v1/users/{user:str}/follow-requests", summary="List who is waiting to follow a user", access=Access.OWNER)
async def list_follow_requests(
    services: Injected, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None
) -> Page[ListedUser]:
    return await services.people.follow_requests(path_user(user), limit, cursor)


@put(_FOLLOWER, status_code=204, summary="Approve a request to follow", access=Access.WRITER)
async def approve_follower(services: Injected, request: AnyRequest, user: UserPath, follower: UserPath) -> None:
    await services.relation_actions.approve(*_pair(user, follower), needs_request=bool(caller_of(request).user))


@delete(_FOLLOWER, summary="Reject a request to follow, or remove a follower", access=Access.WRITER)
async def remove_follower(services: Injected, user: UserPath, follower: UserPath) -> None:
    await services.relation_actions.remove_follower(*_pair(user, follower))


def _pair(user: str, follower: str) -> tuple[str, str]:
    if (owner := path_user(user)) == (other := path_user(follower, "follower")):
        raise InvalidValue("follower: users cannot follow themselves")
    return owner, other


async def _open_lists(services: Services, request: AnyRequest, user: str) -> str:
    """Returns the user, if the caller may read their follow lists."""
    owner = path_user(user)
    if viewer := caller_of(request).user:
        await services.people.refuse_outsider(owner, viewer)
    return owner


def _routes_to_avoid(kind: RelationKind) -> tuple[HTTPRouteHandler, ...]:
    verb = kind.name.lower()
    listing = f"/v1/users/{{user:str}}/{verb}s"

    @put(
        f"{listing}/{{target:str}}",
        status_code=204,
        summary=f"{verb.title()} a user",
        access=Access.WRITER,
        operation_id=verb,
    )
    async def add(services: Injected, user: UserPath, target: UserPath) -> None:
        await services.relation_actions.add(kind, path_user(user), path_user(target, "target"))

    @delete(f"{listing}/{{target:str}}", summary=f"Un{verb} a user", access=Access.WRITER, operation_id=f"un{verb}")
    async def remove(services: Injected, user: UserPath, target: UserPath) -> None:
        await services.relation_actions.remove(kind, path_user(user), path_user(target, "target"))

    @get(listing, summary=f"List whom a user {verb}s", access=Access.OWNER, operation_id=f"list_{verb}s")
    async def targets(
        services: Injected, user: UserPath, limit: Limit = 20, cursor: CursorQuery = None
    ) -> Page[ListedUser]:
        return await services.people.targets(kind, path_user(user), limit, cursor)

    return add, remove, targets


ROUTES = (
    follow,
    unfollow,
    list_following,
    list_followers,
    list_follow_requests,
    approve_follower,
    remove_follower,
    *_routes_to_avoid(RelationKind.BLOCK),
    *_routes_to_avoid(RelationKind.MUTE),
)
