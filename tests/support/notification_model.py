"""Notifications as a plain function of the events. It shares no code with the product's reading or writing."""

from collections import defaultdict

from feedloom.schemas.ids import created_micros
from feedloom.schemas.times import from_micros
from tests.support.pull_model import as_in_the_model


def notifications(model, user):
    """Latest first, for events that are all recent enough to be shown."""
    groups = defaultdict(list)
    for at, actor, kind, post, detail in [] if user in model.gone else _causes(model, user):
        if _is_welcome(model, user, actor, post):
            apart = at.date() if kind in ("reaction", "repost", "follow") else actor
            groups[kind, post, detail, apart].append((at, actor))
    seen = [event.until for event in model.events if event.type == "notifications.seen" and event.user == user]
    found = []
    for (kind, post, detail, _), causes in groups.items():
        causes.sort(key=lambda cause: (-cause[0].timestamp(), cause[1] or ""))
        at = causes[0][0]
        found.append(
            {
                "at": at,
                "kind": (kind, detail if kind == "reaction" else None),
                "post": post and model.view(user, model.posts[post]),
                "actors": [actor for _, actor in causes[:3] if actor],
                "count": len(causes),
                "seen": any(at <= until for until in seen),
            }
        )
    return in_one_order(found)


def as_modelled(group):
    """One that the product served."""
    return {
        "at": group.at,
        "kind": (group.kind, group.reaction),
        "post": as_in_the_model(group.post),
        "actors": [actor.id for actor in group.actors],
        "count": group.count,
        "seen": group.seen,
    }


def in_one_order(groups):
    """The order of groups of the same time is not promised."""
    return sorted(groups, key=lambda g: (g["at"], repr([g["kind"], g["post"] and g["post"]["id"], g["actors"]])))[::-1]


def _is_welcome(model, user, actor, post_id):
    post = model.posts.get(post_id)
    if post_id and (not model.serves(user, post) or model.muted(user, post)):
        return False
    is_out = actor == user or actor in model.gone | model.suspended
    return not (is_out or (user, actor) in model.mutes or model.blocked(user, actor))


def _causes(model, user):
    """Each is its time, actor, kind, post and what else sets its group apart."""
    live = [event for event in model.events if not event.backfill]
    own = {post.id for post in model.posts.values() if post.author == user}
    earliest = {}

    def note(at, *cause):
        earliest[cause] = min(at, earliest.get(cause, at))

    for event in live:
        if event.type in ("like.added", "reaction.added"):
            holds = (event.user, event.post, event.kind) in model.reactions
            if holds and event.post in own and event.kind != "bookmark":
                note(event.at, event.user, "reaction", event.post, event.kind)
        elif event.type == "follow.requested":
            if event.target == user and (event.user, user) in model.requests:
                note(event.at, event.user, "follow_request", None, None)
        elif event.type == "follow.added" and (event.user, event.target) in model.follows:
            recipient, actor = (event.user, event.target) if event.approved else (event.target, event.user)
            if recipient == user:
                note(event.at, actor, "follow_accepted" if event.approved else "follow", None, None)
        elif event.type == "post.created" and event.repost_of in own:
            reposts = [p for p in model.posts.values() if (p.author, p.repost_of) == (event.author, event.repost_of)]
            if any(model.serves(user, post) for post in reposts):
                note(_created(event), event.author, "repost", event.repost_of, None)
    for post in (model.posts[event.id] for event in live if event.type == "post.created"):
        ways = {"reply": post.reply_to in own, "quote": post.quote_of in own, "mention": user in post.mentions}
        if kind := next((way for way, holds in ways.items() if holds), None):
            note(_created(post), post.author, kind, post.id, None)
    sent = {e.key: e for e in reversed(model.events) if e.type == "notification.sent" and e.user == user}
    yield from ((event.at, event.actor, "custom", event.post, event.key) for event in sent.values())
    yield from ((at, *cause) for cause, at in earliest.items())


def _created(post):
    return from_micros(created_micros(int(post.id)))
