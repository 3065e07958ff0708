"""A user's notifications."""

from typing import Annotated

from litestar import get, post, put
from litestar.params import QueryParameter

from feedloom.api.access.gate import Access
from feedloom.api.routes.inputs import AnyRequest, CursorQuery, Injected, Limit, UserPath, path_user, read_body
from feedloom.schemas.requests import NewNotification, SeenUntil
from feedloom_client.views import Accepted, NotificationKind, NotificationPage, Unread

_NOTIFICATIONS = "/v1/users/{user:str}/notifications"

_Kinds = Annotated[list[NotificationKind] | None, QueryParameter(description="Only these. Repeat it for each")]


@get(_NOTIFICATIONS, summary="List a user's notifications in groups, latest first", access=Access.OWNER)
async def list_notifications(
    services: Injected, user: UserPath, kind: _Kinds = None, limit: Limit = 20, cursor: CursorQuery = None
) -> NotificationPage:
    return await services.notifications.page(path_user(user), set(kind or ()), limit, cursor)


@get(f"{_NOTIFICATIONS}/unread", summary="Count the groups that are not seen, up to 100", access=Access.OWNER)
async def unread_notifications(services: Injected, user: UserPath) -> Unread:
    return Unread(await services.notifications.unread(path_user(user)))


@put(
    f"{_NOTIFICATIONS}/seen",
    status_code=204,
    summary="Mark notifications as seen, up to a time",
    access=Access.WRITER,
    opt={"body": SeenUntil, "while_suspended": True},
)
async def mark_notifications_seen(services: Injected, request: AnyRequest, user: UserPath) -> None:
    await services.notification_actions.mark_seen(
        path_user(user), (await read_body(request, SeenUntil)).given()["until"]
    )


@post(_NOTIFICATIONS, status_code=202, summary="Send a notification of your own", opt={"body": NewNotification})
async def send_notification(services: Injected, request: AnyRequest, user: UserPath) -> Accepted:
    await services.notification_actions.send(path_user(user), (await read_body(request, NewNotification)).given())
    return Accepted(1)


ROUTES = (list_notifications, unread_notifications, mark_notifications_seen, send_notification)
