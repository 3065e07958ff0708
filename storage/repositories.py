"""Every repository over one store and one cache."""

from feedloom.runtime.metrics import Metrics
from feedloom.schemas.bounds import Bounds
from feedloom.schemas.settings import DEFAULT_NOTIFICATION_DAYS
from feedloom.schemas.times import Clock
from feedloom.storage.cache.codecs import json_codec
from feedloom.storage.cache.interface import Cache
from feedloom.storage.cache.tiers import Records, Tiers
from feedloom.storage.clocks.clock_history import ClockHistory
from feedloom.storage.clocks.minter import Minter
from feedloom.storage.counts.members import Members
from feedloom.storage.counts.post_counts import PostCounter
from feedloom.storage.facts.follow_requests import FollowRequests
from feedloom.storage.facts.groups import Groups
from feedloom.storage.facts.lists import Lists
from feedloom.storage.facts.outboxes import Outboxes
from feedloom.storage.facts.post_keys import PostKeys
from feedloom.storage.facts.posts import Posts
from feedloom.storage.facts.reactions.repository import Reactions
from feedloom.storage.facts.relations import Relations
from feedloom.storage.facts.responses import Responses
from feedloom.storage.facts.users import Users
from feedloom.storage.inbox.coverage import Coverage
from feedloom.storage.inbox.inboxes import Inboxes
from feedloom.storage.notifications.custom import CustomNotifications
from feedloom.storage.notifications.groups import CauseGroups
from feedloom.storage.notifications.times import CauseTimes
from feedloom.storage.notifications.user_lists import UserLists
from feedloom.storage.notifications.waiting import WaitingCauses
from feedloom.storage.old_entries import OldEntries
from feedloom.storage.progress.finished_steps import FinishedSteps
from feedloom.storage.progress.log_checkpoints import LogCheckpoints
from feedloom.storage.progress.offsets import Progress
from feedloom.storage.store import Store
from feedloom.storage.versions import Versions


class Repositories:
    def __init__(
        self,
        store: Store,
        cache: Cache,
        versions: Versions,
        namespace: str,
        bounds: Bounds,
        clock: Clock,
        notification_days: int = DEFAULT_NOTIFICATION_DAYS,
    ) -> None:
        self.store, self.cache, self.versions = store, cache, versions
        self.bounds, self.clock = bounds, clock
        self.metrics = Metrics()
        self.tiers = tiers = Tiers(cache, versions, clock, self.metrics)
        self.post_keys = PostKeys(store, clock)
        self.old_entries = OldEntries(tiers, versions, clock)
        self.outboxes = Outboxes(store, tiers, bounds, self.old_entries)
        self.post_counts = PostCounter(store, tiers, bounds)
        self.responses = Responses(store, tiers, bounds)
        self.posts = Posts(store, tiers, self.post_keys, self.outboxes, self.responses)
        self.reactions = Reactions(store, tiers, bounds, self.posts)
        self.users = Users(store, tiers)
        self.groups, self.lists = Groups(store, tiers), Lists(store, tiers, bounds)
        self.finished_steps = FinishedSteps(store)
        self.relations = Relations(store, tiers, bounds)
        self.follow_requests = FollowRequests(store, bounds, self.relations)
        self.followers = Members(store, bounds, "u", "followers", lambda users: self.follower_counts.invalidate(users))
        self.follower_counts: Records[str, int] = Records(
            tiers, "followers", str, json_codec(int), self.followers.sizes
        )
        self.cause_times, self.waiting_causes = CauseTimes(store), WaitingCauses(store)
        self.cause_groups = CauseGroups(store, tiers, bounds, self.cause_times)
        self.custom_notifications = CustomNotifications(store, tiers)
        self.notifications = UserLists(store, tiers, bounds, clock, notification_days)
        self.coverage = Coverage(store, tiers, bounds, versions.clock_check.now)
        self.inboxes = Inboxes(store, cache, self.coverage, versions, clock)
        self.progress = Progress(store, namespace)
        self.log_checkpoints = LogCheckpoints(store, namespace, clock)
        self.clock_check = versions.clock_check
        self.clock_history = ClockHistory(store, self.clock_check, versions, clock)
        self.minter = Minter(store, clock, check_clock=self.clock_check.require)
