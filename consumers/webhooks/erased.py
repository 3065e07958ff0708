"""Whether a webhook that has waited would now pass on what has been deleted."""

import msgspec

from feedloom.schemas.events import NOTIFICATION_CREATED
from feedloom.storage.repositories import Repositories
from feedloom.streams.webhooks import Webhook

_WITH_CONTENT = (
    "post.created",
    "post.edited",
    "user.updated",
    "tag.followed",
    "tag.unfollowed",
    "notification.sent",
    NOTIFICATION_CREATED,
)


class _Names(msgspec.Struct):
    actor: str | None = None
    post: str | None = None


async def is_erased(data: Repositories, webhook: Webhook) -> bool:
    if webhook.type not in _WITH_CONTENT:
        return False
    names = msgspec.json.decode(webhook.data, type=_Names)
    if await data.users.deleted_among({user for user in (webhook.user, names.actor) if user}):
        return True
    posts = await data.posts.load([int(post)]) if (post := webhook.id or names.post) else {}
    return any(each.deleted for each in posts.values())
