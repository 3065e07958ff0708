"""Publishes events from an application straight to Kafka."""

import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from multiprocessing.util import Finalize
from typing import Any, Self, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from feedloom.schemas import events
from feedloom.schemas.events import POST_ID_FIELDS, Event, encode_event
from feedloom.schemas.ids import is_serial
from feedloom.schemas.settings import Settings, parse_addresses
from feedloom.schemas.times import from_micros, system_clock
from feedloom.schemas.topics import Topic
from feedloom.streams.admission import admit_despite_misspelling
from feedloom.streams.kafka.sender import Sender
from feedloom.streams.publishing.delivery import Delivery, DeliveryError, Listener, Reports
from feedloom.streams.publishing.post_ids import IdMinter, LeasedNodes, SharedNode
from feedloom_client.errors import InvalidValue, SetupError
from feedloom_client.views import Extra, GroupAccess, Visibility

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=Event)
Id = str | int
At = datetime | None


class _Process:
    """What a fork must not share."""

    def __init__(self, minter: IdMinter | None, reports: Reports) -> None:
        self._minter, self.reports = minter, reports
        self.sender: Sender | None = None
        self._turn = threading.Lock()
        self._last_micros = 0
        self._at_exit: Finalize[None] | None = None

    def mint(self) -> str:
        if self._minter:
            return str(self._minter.mint())
        raise SetupError("to mint post ids, give the Publisher `api` or `node`")

    def next_time(self) -> datetime:
        """Always later than the last, so that the order of calls is the order of events."""
        with self._turn:
            now = system_clock()
            is_usable = self._last_micros < now + events.MAX_AHEAD_MICROS  # else the clock was fast, and is put right
            self._last_micros = max(now, self._last_micros + 1) if is_usable else now
            return from_micros(self._last_micros)

    def connect(self, new_sender: Callable[[], Sender]) -> Sender:
        with self._turn:
            if self.sender is None:
                self.sender = new_sender()
                # Unlike atexit, this also runs in a child of multiprocessing, and only in the process that asked.
                self._at_exit = Finalize(None, self._close_at_exit, exitpriority=0)
            return self.sender

    def close(self) -> None:
        if self.sender and self._at_exit:
            self.sender.close()
            self._at_exit.cancel()
            self.sender = None
        self.reports.raise_failures()

    def _close_at_exit(self) -> None:
        try:
            self.close()
        except DeliveryError as error:
            logger.error("A Publisher was not closed, and events may be lost. %s", error)


class Publisher:
    """Each method checks its event, queues it and returns its `Delivery`. Safe across threads and forks.

    `kafka` and `namespace` default to `FEEDLOOM_KAFKA` and `FEEDLOOM_NAMESPACE`. To mint post ids it needs `api`, the
    URL of a Feedloom server (with `api_key`, if that has keys), or `node`, a number from 512 to 1023 that no other
    machine or container has. `on_delivery` hears of each event, on another thread. `config` adds to confluent-kafka's
    settings, and overrides the TLS and SASL ones that come from `FEEDLOOM_KAFKA_*`.
    """

    def __init__(
        self,
        kafka: str | None = None,
        *,
        namespace: str | None = None,
        api: str | None = None,
        node: int | None = None,
        on_delivery: Listener | None = None,
        timeout_seconds: float = 30,
        config: Mapping[str, Any] | None = None,
        api_key: str | None = None,
    ) -> None:
        servers = kafka or os.environ.get("FEEDLOOM_KAFKA", "")
        parse_addresses(servers, "kafka (or FEEDLOOM_KAFKA)")
        if api and node is not None:
            raise SetupError("pass `api` or `node`, not both")
        if timeout_seconds < 0.01:
            raise SetupError("timeout_seconds: expected 0.01 or more")
        namespace = namespace or os.environ.get("FEEDLOOM_NAMESPACE") or "feedloom"
        self._topics = {topic: f"{namespace}.{topic}" for topic in Topic}
        self._blocks = LeasedNodes(api, api_key) if api else None if node is None else SharedNode(node)
        security = {name: value for name, value in os.environ.items() if name.startswith("FEEDLOOM_KAFKA_")}
        self._new_sender = partial(Sender, servers, timeout_seconds, config or {}, Settings.from_env(security))
        self._on_delivery = on_delivery
        self._processes: dict[int, _Process] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def flush(self) -> None:
        """Waits for every queued event. Raises `DeliveryError` for the failures that `wait` has not raised."""
        process = self._process()
        if process.sender:
            process.sender.flush()
        process.reports.raise_failures()

    def close(self) -> None:
        """Flushes, and lets go of the connections."""
        self._process().close()

    def mint_id(self) -> str:
        """Store it with your own row, so that a retry publishes the same post."""
        return self._process().mint()

    def send(self, event: E) -> Delivery[E]:
        """Publishes an event as it is, such as that of a failed delivery."""
        return self._queue(self._process(), event)

    def post_created(
        self,
        author: Id,
        text: str = "",
        *,
        id: Id | None = None,
        visibility: Visibility = "public",
        reply_to: Id | None = None,
        quote_of: Id | None = None,
        repost_of: Id | None = None,
        tags: Sequence[str] = (),
        extra: Extra | None = None,
        kind: str | None = None,
        mentions: Sequence[Id] = (),
        group: Id | None = None,
        key: Id | None = None,
        edited_at: At = None,
        backfill: bool = False,
        at: At = None,
    ) -> Delivery[events.PostCreated]:
        """With no `id` it mints one, which is then `delivery.event.id`."""
        # Not through `_send`: packing these arguments twice took a fifth of the call.
        process = self._process()
        create: Callable[..., events.PostCreated] = events.PostCreated
        event = create(
            v=1,
            at=at or process.next_time(),
            id=process.mint() if id is None else id,
            author=author,
            text=text,
            visibility=visibility,
            tags=tags or [],
            extra=extra or {},
            kind=kind,
            mentions=mentions or [],
            group=group,
            reply_to=reply_to,
            quote_of=quote_of,
            repost_of=repost_of,
            key=key,
            edited_at=edited_at,
            backfill=backfill,
        )
        if id or reply_to or quote_of or repost_of:
            _refuse_serial_ids(event)
        return self._queue(process, event)

    def post_edited(
        self,
        author: Id,
        id: Id,
        *,
        text: str | UnsetType = UNSET,
        visibility: Visibility | UnsetType = UNSET,
        tags: Sequence[str] | UnsetType = UNSET,
        extra: Extra | UnsetType = UNSET,
        at: At = None,
    ) -> Delivery[events.PostEdited]:
        changes = {"text": text, "visibility": visibility, "tags": tags, "extra": extra}
        return self._send(events.PostEdited, at, id=id, author=author, **changes)

    def post_deleted(self, author: Id, id: Id, *, at: At = None) -> Delivery[events.PostDeleted]:
        return self._send(events.PostDeleted, at, id=id, author=author)

    def post_hidden(self, author: Id, id: Id, *, at: At = None) -> Delivery[events.PostHidden]:
        return self._send(events.PostHidden, at, id=id, author=author)

    def post_unhidden(self, author: Id, id: Id, *, at: At = None) -> Delivery[events.PostUnhidden]:
        return self._send(events.PostUnhidden, at, id=id, author=author)

    def follow_added(
        self,
        user: Id,
        target: Id,
        *,
        close_friend: bool = False,
        reposts: bool = True,
        approved: bool = False,
        backfill: bool = False,
        at: At = None,
    ) -> Delivery[events.FollowAdded]:
        """The user follows at once, even if the target is private."""
        options = {"close_friend": close_friend, "reposts": reposts, "approved": approved, "backfill": backfill}
        return self._send(events.FollowAdded, at, user=user, target=target, **options)

    def follow_requested(
        self,
        user: Id,
        target: Id,
        *,
        close_friend: bool = False,
        reposts: bool = True,
        backfill: bool = False,
        at: At = None,
    ) -> Delivery[events.FollowRequested]:
        options = {"close_friend": close_friend, "reposts": reposts, "backfill": backfill}
        return self._send(events.FollowRequested, at, user=user, target=target, **options)

    def follow_removed(self, user: Id, target: Id, *, at: At = None) -> Delivery[events.FollowRemoved]:
        return self._send(events.FollowRemoved, at, user=user, target=target)

    def block_added(self, user: Id, target: Id, *, at: At = None) -> Delivery[events.BlockAdded]:
        return self._send(events.BlockAdded, at, user=user, target=target)

    def block_removed(self, user: Id, target: Id, *, at: At = None) -> Delivery[events.BlockRemoved]:
        return self._send(events.BlockRemoved, at, user=user, target=target)

    def mute_added(self, user: Id, target: Id, *, at: At = None) -> Delivery[events.MuteAdded]:
        return self._send(events.MuteAdded, at, user=user, target=target)

    def mute_removed(self, user: Id, target: Id, *, at: At = None) -> Delivery[events.MuteRemoved]:
        return self._send(events.MuteRemoved, at, user=user, target=target)

    def like_added(self, user: Id, post: Id, *, backfill: bool = False, at: At = None) -> Delivery[events.LikeAdded]:
        return self._send(events.LikeAdded, at, user=user, post=post, backfill=backfill)

    def like_removed(self, user: Id, post: Id, *, at: At = None) -> Delivery[events.LikeRemoved]:
        return self._send(events.LikeRemoved, at, user=user, post=post)

    def reaction_added(
        self, user: Id, post: Id, kind: str, *, backfill: bool = False, at: At = None
    ) -> Delivery[events.ReactionAdded]:
        return self._send(events.ReactionAdded, at, user=user, post=post, kind=kind, backfill=backfill)

    def reaction_removed(self, user: Id, post: Id, kind: str, *, at: At = None) -> Delivery[events.ReactionRemoved]:
        return self._send(events.ReactionRemoved, at, user=user, post=post, kind=kind)

    def group_updated(
        self,
        group: Id,
        *,
        name: str | UnsetType | None = UNSET,
        extra: Extra | UnsetType = UNSET,
        access: GroupAccess | UnsetType = UNSET,
        at: At = None,
    ) -> Delivery[events.GroupUpdated]:
        return self._send(events.GroupUpdated, at, group=group, name=name, extra=extra, access=access)

    def member_added(self, user: Id, group: Id, *, at: At = None) -> Delivery[events.MemberAdded]:
        return self._send(events.MemberAdded, at, user=user, group=group)

    def member_removed(self, user: Id, group: Id, *, at: At = None) -> Delivery[events.MemberRemoved]:
        return self._send(events.MemberRemoved, at, user=user, group=group)

    def tag_followed(self, user: Id, tag: str, *, at: At = None) -> Delivery[events.TagFollowed]:
        return self._send(events.TagFollowed, at, user=user, tag=tag)

    def tag_unfollowed(self, user: Id, tag: str, *, at: At = None) -> Delivery[events.TagUnfollowed]:
        return self._send(events.TagUnfollowed, at, user=user, tag=tag)

    def list_added(self, user: Id, list_id: Id, target: Id, *, at: At = None) -> Delivery[events.ListAdded]:
        return self._send(events.ListAdded, at, user=user, list=list_id, target=target)

    def list_removed(self, user: Id, list_id: Id, target: Id, *, at: At = None) -> Delivery[events.ListRemoved]:
        return self._send(events.ListRemoved, at, user=user, list=list_id, target=target)

    def notification_sent(
        self,
        user: Id,
        key: Id,
        *,
        actor: Id | None = None,
        post: Id | None = None,
        extra: Extra | None = None,
        at: At = None,
    ) -> Delivery[events.NotificationSent]:
        return self._send(events.NotificationSent, at, user=user, key=key, actor=actor, post=post, extra=extra or {})

    def notifications_seen(self, user: Id, until: datetime, *, at: At = None) -> Delivery[events.NotificationsSeen]:
        return self._send(events.NotificationsSeen, at, user=user, until=until)

    def user_updated(
        self,
        user: Id,
        *,
        name: str | UnsetType | None = UNSET,
        avatar_url: str | UnsetType | None = UNSET,
        interests: Sequence[str] | UnsetType = UNSET,
        locked: bool | UnsetType = UNSET,
        extra: Extra | UnsetType = UNSET,
        private: bool | UnsetType = UNSET,
        muted_words: Sequence[str] | UnsetType = UNSET,
        at: At = None,
    ) -> Delivery[events.UserUpdated]:
        changes = {"name": name, "avatar_url": avatar_url, "interests": interests, "locked": locked}
        more = {"extra": extra, "private": private, "muted_words": muted_words}
        return self._send(events.UserUpdated, at, user=user, **changes, **more)

    def user_deleted(self, user: Id, *, at: At = None) -> Delivery[events.UserDeleted]:
        return self._send(events.UserDeleted, at, user=user)

    def user_suspended(self, user: Id, *, at: At = None) -> Delivery[events.UserSuspended]:
        return self._send(events.UserSuspended, at, user=user)

    def user_unsuspended(self, user: Id, *, at: At = None) -> Delivery[events.UserUnsuspended]:
        return self._send(events.UserUnsuspended, at, user=user)

    def user_active(self, user: Id, *, at: At = None) -> Delivery[events.UserActive]:
        return self._send(events.UserActive, at, user=user)

    def _send(self, event_type: type[E], at: At, **fields: Any) -> Delivery[E]:
        process = self._process()
        event = event_type(v=1, at=at or process.next_time(), **fields)
        _refuse_serial_ids(event)
        return self._queue(process, event)

    def _queue(self, process: _Process, event: E) -> Delivery[E]:
        value, delivery = _checked_value(event), Delivery(event, process.reports)
        sender = process.sender or process.connect(self._new_sender)
        report = partial(process.reports.report, delivery)
        sender.send(self._topics[event.topic], event.record_key.encode(), value, report)
        return delivery

    def _process(self) -> _Process:
        """By pid, because some web servers fork without running Python's hooks."""
        if process := self._processes.get(pid := os.getpid()):
            return process
        minter = IdMinter(self._blocks) if self._blocks else None
        return self._processes.setdefault(pid, _Process(minter, Reports(self._on_delivery)))


def _refuse_serial_ids(event: Event) -> None:
    for name in POST_ID_FIELDS:
        if (post_id := getattr(event, name, None)) and is_serial(int(post_id)):
            raise InvalidValue(f"{name}: {post_id} is no Feedloom id. Use `mint_id`, and pass your own id as `key`")


def _checked_value(event: Event) -> bytes:
    """Judged as a worker will judge it."""
    try:
        value = encode_event(event)
    except (TypeError, ValueError, RecursionError) as error:
        fields = msgspec.structs.asdict(event)
        raise InvalidValue(f"{next(filter(lambda name: not _encodes(fields[name]), fields))}: {error}") from None
    admit_despite_misspelling(value, system_clock())
    return value


def _encodes(value: object) -> bool:
    try:
        return value is UNSET or bool(msgspec.json.encode(value))
    except (TypeError, ValueError, RecursionError):
        return False
