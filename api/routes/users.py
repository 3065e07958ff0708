"""Profiles, a user's own export, suspension and erasure."""

from typing import Annotated

from litestar import delete, get, patch, put
from litestar.params import QueryParameter
from litestar.types import ASGIApp, Receive, Scope, Send

from feedloom.api.access.gate import Access, caller_of
from feedloom.api.routes.inputs import MOST_ITEMS, AnyRequest, Injected, UserPath, path_user, read_body, viewer_of
from feedloom.api.routes.streaming import send_parts
from feedloom.schemas.requests import ProfileChanges
from feedloom_client.errors import InvalidValue
from feedloom_client.names import parse_user_id
from feedloom_client.views import Profile, Profiles

_USER = "/v1/users/{user:str}"
_EXPORT_HEADERS = [(b"content-type", b"application/x-ndjson"), (b"x-content-type-options", b"nosniff")]

_Viewer = Annotated[str | None, QueryParameter(description="Whose `relation` to give. A user's token sets it")]


@get(_USER, summary="Get a profile with its counts", access=Access.USER)
async def get_profile(services: Injected, request: AnyRequest, user: UserPath, viewer: _Viewer = None) -> Profile:
    for_server = not caller_of(request).user
    return await services.profiles.one(path_user(user), viewer_of(request, viewer), for_server=for_server)


@get("/v1/users", summary="Get some profiles, in the order asked", access=Access.USER)
async def get_profiles(
    services: Injected,
    request: AnyRequest,
    id: Annotated[list[str] | None, QueryParameter(description="A user. Repeat it for each, up to 100")] = None,
    viewer: _Viewer = None,
) -> Profiles:
    if "ids" in request.query_params:
        raise InvalidValue("ids: a user's id may hold a comma, so repeat `id` instead, as in id=ada&id=ben")
    if len(id or ()) > MOST_ITEMS:
        raise InvalidValue(f"id: at most {MOST_ITEMS} at a time")
    users, for_server = [parse_user_id(user, "id") for user in id or ()], not caller_of(request).user
    return Profiles(await services.profiles.many(users, viewer_of(request, viewer), for_server=for_server))


@patch(_USER, summary="Change a profile", access=Access.WRITER, opt={"body": ProfileChanges})
async def update_profile(services: Injected, request: AnyRequest, user: UserPath) -> Profile:
    await services.user_actions.update(path_user(user), (await read_body(request, ProfileChanges)).given())
    return await services.profiles.one(path_user(user), None, for_server=True)


@get(f"{_USER}/export", summary="Export what a user wrote and chose, as events", access=Access.OWNER)
async def export_user(services: Injected, user: UserPath) -> ASGIApp:
    owner = path_user(user)

    async def respond(_: Scope, receive: Receive, send: Send) -> None:
        await send_parts(services.user_exports.parts(owner), _EXPORT_HEADERS, receive, send)

    return respond


@delete(_USER, summary="Delete a user and erase their data, for good")
async def delete_user(services: Injected, user: UserPath) -> None:
    await services.user_actions.delete(path_user(user))


@put(f"{_USER}/suspended", status_code=204, summary="Suspend a user, which hides all their posts")
async def suspend(services: Injected, user: UserPath) -> None:
    await services.user_actions.set_suspended(path_user(user), suspended=True)


@delete(f"{_USER}/suspended", summary="End a suspension")
async def unsuspend(services: Injected, user: UserPath) -> None:
    await services.user_actions.set_suspended(path_user(user), suspended=False)


ROUTES = (get_profile, get_profiles, update_profile, export_user, delete_user, suspend, unsuspend)
