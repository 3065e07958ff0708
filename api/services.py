"""Everything that the routes call."""

from feedloom import __version__
from feedloom.actions.committer import Committer
from feedloom.actions.lists import ListActions
from feedloom.actions.notifications import NotificationActions
from feedloom.actions.posts import PostActions
from feedloom.actions.reactions import ReactionActions
from feedloom.actions.relations import RelationActions
from feedloom.actions.subscriptions import SubscriptionActions
from feedloom.actions.users import UserActions
from feedloom.api.gauges import measure_gauges
from feedloom.api.open_streams import OpenStreams
from feedloom.api.user_exports import UserExports
from feedloom.facts.kinds import Facts
from feedloom.schemas.settings import Settings
from feedloom.storage.repositories import Repositories
from feedloom.streams.backlog import measure_backlog
from feedloom.streams.log import Log
from feedloom.timeline.feeds.choices import Choices
from feedloom.timeline.feeds.groups import GroupReads
from feedloom.timeline.feeds.pages import FeedPages
from feedloom.timeline.home.activation_requests import ActivationRequests
from feedloom.timeline.live.recent_changes import RecentChanges
from feedloom.timeline.live.unread import UnreadCounts
from feedloom.timeline.live.updates import LiveUpdates
from feedloom.timeline.notifications.page import NotificationReads
from feedloom.timeline.people import People
from feedloom.timeline.post_reads import PostReads
from feedloom.timeline.profiles import Profiles
from feedloom.timeline.ranked.feed import RankedFeed
from feedloom.timeline.reaction_pages import ReactionPages
from feedloom.timeline.threads.page import Threads
from feedloom_client.views import Status


class Services:
    def __init__(self, settings: Settings, log: Log, data: Repositories) -> None:
        self.settings, self._log, self._data = settings, log, data
        data.tiers.remember(settings.process_cache_mb * 2**20)
        self.activations = ActivationRequests(log, settings.active_seconds, data.clock)
        self.post_reads = PostReads(data, self.activations.request)
        self.people, self.profiles = People(data), Profiles(data)
        self.threads, self.reaction_pages = Threads(data), ReactionPages(data, self.post_reads)
        self.feed_pages, self.groups, self.choices = FeedPages(data), GroupReads(data), Choices(data)
        self.ranked_feed = RankedFeed(data, self.post_reads, settings)
        self.recent_changes = RecentChanges(log, data, settings.news_size)
        self.updates = LiveUpdates(data, self.recent_changes)
        self.notifications = NotificationReads(data)
        unread = UnreadCounts(data, self.notifications)
        self.streams = OpenStreams(settings, self.recent_changes, self.updates, unread, data.metrics)
        self.post_keys, self.minter, self.clock, self.metrics = data.post_keys, data.minter, data.clock, data.metrics
        facts = Facts(data, log, settings.celebrity_threshold)
        self.committer, self.user_exports = Committer(log, data, facts), UserExports(data, facts)
        self.post_actions = PostActions(self.committer, data, self.post_reads)
        self.reaction_actions = ReactionActions(self.committer, data, self.post_reads, settings)
        self.relation_actions = RelationActions(self.committer, data)
        self.subscription_actions = SubscriptionActions(self.committer, data, settings)
        self.list_actions = ListActions(self.committer, data, settings)
        self.notification_actions = NotificationActions(self.committer, data)
        self.user_actions = UserActions(self.committer, data)

    async def status(self) -> Status:
        await self.activations.settle()
        await self._data.versions.current()
        backlog = await measure_backlog(self._data.progress, self._log)
        return Status(
            mode=self.settings.mode,
            lag=backlog.events,
            lag_seconds=round(backlog.waited_seconds(self.clock()), 3),
            expired_unread=backlog.expired_unread,
            dead_letters=backlog.dead_letters,
            celebrity_threshold=self.settings.celebrity_threshold,
            cache=self._data.cache.state,
            ranker_failures=self.ranked_feed.ranker_failures,
            version=__version__,
            deliveries=await self._data.progress.deliveries(),
            streams=self.streams.count,
            webhooks_waiting=backlog.webhooks,
            replaced_topics=[self.settings.topic_name(topic) for topic in backlog.replaced_topics],
        )

    async def render_metrics(self) -> bytes:
        return self.metrics.render(await measure_gauges(self._log, self._data))

    async def check_ready(self) -> None:
        """Reads need only the store, so a process stays in service while the log or the cache is down."""
        await self._data.versions.current()
        self._data.clock_check.require()
