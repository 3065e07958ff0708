"""Judges a record. It asks no server, and shares no code with the product's reading or writing.

The log says which writes of unknown outcome happened. All that is served in the end must follow from the log alone, so
each is wholly there or not at all.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import msgspec

from feedloom.schemas.times import SECOND
from tests.faults.page_checker import check_pages
from tests.faults.record import NEVER, Record
from tests.support.notification_model import notifications
from tests.support.pull_model import PullModel

ID_MICROS = 1_001  # a post's time is cut to the millisecond, and that of a retry is a microsecond earlier


def check(record):
    """Returns the violations."""
    if not record.served:
        return record.mishaps or ["nothing was served"]
    acknowledged_at, violations = _match(record)
    if not (record.lag_0 and any(page.start > record.lag_0[0][1] + SECOND for page in record.pages)):
        violations.append("no page was read after a lag of 0, so none could be found lacking")
    violations += [*_check_asks(record, acknowledged_at), *check_pages(record, acknowledged_at)]
    return [*record.mishaps, *violations, *_check_served(record), *_check_webhooks(record)]


def _match(record):
    """Returns when each event of the log was acknowledged, and the violations."""
    by_type, acknowledged_at, violations, explained = defaultdict(list), [NEVER] * len(record.log), [], set()
    for index, event in enumerate(record.log):
        by_type[event.type].append((index, event))
    for write in record.writes:
        if write.outcome != "refused":
            indexes = [
                index for index, event in by_type[write.fields["type"]] if _may_be_of(event, write, record.skew_micros)
            ]
            explained.update(indexes)
            if write.outcome == "acknowledged" and not indexes:
                violations.append(f"an acknowledged write is lost: {write.fields}")
            elif write.outcome == "acknowledged" and len(indexes) == 1:
                acknowledged_at[indexes[0]] = min(acknowledged_at[indexes[0]], write.end)
    violations += [f"nobody wrote {event}" for index, event in enumerate(record.log) if index not in explained]
    marks = Counter(mark for mark, _ in {(event.tags[0], event.id) for _, event in by_type["post.created"]})
    return acknowledged_at, violations + [f"{mark} was posted twice" for mark, count in marks.items() if count > 1]


def _may_be_of(event, write, skew):
    """A write must be stamped while it is under way, or an earlier one could beat it. A retry gets the first's post."""
    in_time = "key" in write.fields or write.start - ID_MICROS - skew <= event.stamp <= write.end + skew
    return in_time and all(_plain(getattr(event, name)) == value for name, value in write.fields.items())


def _check_asks(record, acknowledged_at):
    """One may rightly publish nothing. Then an earlier event, since the last sure unfollow, must say the same."""
    follows = defaultdict(list)
    for event, acknowledged in zip(record.log, acknowledged_at, strict=True):
        if event.type.startswith("follow."):
            follows[event.user, event.target].append((event, acknowledged))
    for ask in record.asks:
        sure, events = record.sure_before(ask.start), follows[ask.user, ask.target]
        removed = max((event.stamp for event, at in events if event.type == "follow.removed" and at < sure), default=0)
        types = ("follow.added",) if ask.is_approval else ("follow.added", "follow.requested")
        latest = ask.end + record.skew_micros + SECOND
        if not any(event.type in types and removed < event.stamp <= latest for event, _ in events):
            yield f"an acknowledged follow or approval is lost: {ask}"


def _check_served(record):
    model = PullModel(record.log)
    for user in record.users:
        expected, served = (
            None if user in model.gone else _plain(_expected(model, user, record)),
            _plain(record.served.get(user)),
        )
        if not (expected and served):
            if expected != served:
                yield f"{user} is {'gone' if expected else 'not erased'}"
            continue
        for part in (part for part in expected if expected[part] != served[part]):
            lacks = [each for each in expected[part] if each not in served[part]]
            extra = [each for each in served[part] if each not in expected[part]]
            yield f"the {part} of {user} differ from the pull query: wanted {lacks[:2]}, got {extra[:2]}"


def _check_webhooks(record):
    """A notification's is sent only if it is shown at that moment, which is certain for a follow that nothing hid."""
    sent = [webhook["data"] for webhook in record.webhooks]
    events = {msgspec.json.encode(data, order="sorted") for data in sent}
    model = PullModel(record.log)
    for event in record.log:
        is_erased = event.type in ("post.created", "post.edited") and event.id in model.deleted
        if not (is_erased or event.backfill) and msgspec.json.encode(_plain(event), order="sorted") not in events:
            yield f"no webhook came for {event}"
    doubts = [
        event
        for event in record.log
        if event.type in ("follow.removed", "follow.requested", "block.added", "mute.added")
        or getattr(event, "approved", False)
    ]
    doubted = {frozenset((event.user, event.target)) for event in doubts}
    told = {(data["actor"], data["user"]) for data in sent if data.get("kind") == "follow"}
    for pair in model.follows.keys() - told:
        if frozenset(pair) not in doubted:
            yield f"no webhook came for the notification of the follow {pair}"


def _expected(model, user, record):
    def targets(pairs):
        return sorted(target for owner, target in pairs if owner == user)

    followers = sorted(follower for follower, target in model.follows if target == user)
    return {
        "home": model.home(user),
        "posts": model.served(user, lambda post: post.author == user),
        "tag": model.tag_page(user, record.tag),
        "group": model.group_page(user, record.group),
        "list": model.list_page(user, "list"),
        "bookmarks": model.reacted(user, "bookmark"),
        "requests": sorted(one for one, other in model.requests if other == user and not model.blocked(one, other)),
        "following": targets(model.follows),
        "followers": followers,
        "blocks": targets(model.blocks),
        "mutes": targets(model.mutes),
        "notifications": notifications(model, user),
        "counts": [len(followers), len(targets(model.follows))],
    }


def _plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


if __name__ == "__main__":
    sys.exit("\n".join(check(msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Record))) or None)
