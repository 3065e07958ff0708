"""Compares everything that is served with the plain model."""

from functools import partial

import msgspec
from msgspec.structs import asdict, replace

from feedloom.facts.kinds import Facts
from feedloom.schemas.ids import group_source
from feedloom.schemas.settings import Settings
from feedloom.storage.facts.relations import RelationKind
from feedloom.timeline.feeds.choices import Choices
from feedloom.timeline.feeds.groups import GroupReads
from feedloom.timeline.feeds.pages import FeedPages, PageRequest
from feedloom.timeline.filters import post_filter
from feedloom.timeline.notifications.page import NotificationReads
from feedloom.timeline.people import People
from feedloom.timeline.post_reads import PostReads
from feedloom.timeline.profiles import Profiles
from feedloom.timeline.ranked.feed import RankedFeed
from feedloom.timeline.reaction_pages import ReactionPages
from feedloom.timeline.threads.page import Threads
from feedloom.transfer.export import export_user
from feedloom_client.calls import decode
from feedloom_client.views import NotificationPage, ProfileCounts, Reply, thread_from
from tests.simulation.history import LISTS, REACTION_KINDS
from tests.support.notification_model import as_modelled, in_one_order, notifications
from tests.support.pull_model import PullModel, as_in_the_model, folded_tag
from tests.support.sites import skip_the_second

FILTERS = [
    ({"kinds": ["photo"]}, lambda post: post.kind == "photo"),
    ({"replies": False}, lambda post: not post.reply_to),
    ({"reposts": False}, lambda post: not post.repost_of),
]


async def whole(read_page):
    items, cursor = [], None
    while True:
        page = await read_page(cursor)
        items += page.items
        if (cursor := page.next_cursor) is None:
            return items


async def viewed(read_page):
    return [as_in_the_model(post) for post in await whole(read_page)]


async def compare_home(data, model, user, limit):
    home = await viewed(partial(PostReads(data, lambda _: None).home, user, limit))
    assert home == model.home(user), f"home of {user}"


async def compare_other_paths(data, model, user, author, limit):
    """Returns the reasons that `explain` gave."""
    reader = PostReads(data, lambda _: None)
    ranked = await viewed(partial(RankedFeed(data, reader, Settings(rank_candidates=4)).page, user, limit))
    assert sorted(ranked, key=lambda post: -int(post["id"])) == model.home(user), f"ranked home of {user}"

    for filters, wanted in FILTERS:
        only = post_filter(**filters)
        assert await viewed(partial(reader.home, user, limit, only=only)) == model.home(user, wanted), f"home {filters}"
        own = await viewed(partial(reader.posts_by, user, user, limit, only=only))
        assert own == model.served(user, lambda post, wanted=wanted: post.author == user and wanted(post))

    by_id = await reader.posts([int(post.id) for post in model.newest_first], user)
    assert [as_in_the_model(post) for post in by_id] == model.served(user, lambda _: True), "posts by id"
    written = await viewed(partial(reader.posts_by, author, user, limit))
    assert written == model.served(user, lambda post: post.author == author)
    for parent in (post.id for post in by_id if post.counts.replies):
        replies = await viewed(partial(reader.replies, int(parent), user, limit))
        assert replies == model.served(user, lambda post, parent=parent: post.reply_to == parent)
    for original in (post.id for post in by_id if post.counts.reposts):
        reposts = await viewed(partial(reader.reposts, int(original), user, limit))
        assert reposts == model.served(user, lambda post, original=original: post.repost_of == original)

    explained = {post.id: await reader.explain(user, int(post.id)) for post in model.newest_first}
    assert {post: why.shown for post, why in explained.items()} == {
        p.id: model.on_home(user, p) for p in model.newest_first
    }
    for post_id, why in explained.items():
        assert not why.shown or why.reason == model.brought_by(user, model.posts[post_id]), f"reason for {post_id}"
    return {why.reason for why in explained.values()}


async def compare_feeds(data, model, history, user, limit):
    pages, choices, people, groups = FeedPages(data), Choices(data), People(data), GroupReads(data)

    async def posts(read, *subject):
        return await viewed(lambda cursor: read(*subject, PageRequest(limit, cursor)))

    async def listed(read, *subject):
        return sorted(each.id for each in await whole(partial(read, *subject, limit)))

    for tag in history.tags:
        assert await posts(pages.of_tag, tag, user) == model.tag_page(user, folded_tag(tag)), (
            f"page of {tag} for {user}"
        )
    for group in history.groups:
        assert await posts(pages.of_group, group, user) == model.group_page(user, group), f"page of {group} for {user}"
        members = sorted(member for member, each in model.members if each == group)
        profile = await groups.profile(group, user)
        assert await listed(people.followers, group_source(group)) == members, f"members of {group}"
        assert (profile.access, profile.member) == (model.access(group), user in members), f"profile of {group}"
        assert profile.counts.members == len(members), f"profile of {group}"
    for name in LISTS:
        assert await posts(pages.of_list, user, name) == model.list_page(user, name), f"page of the list {name}"
        members = sorted(target for *whose, target in model.listed if whose == [user, name])
        assert await listed(people.list_members, user, name) == members
    for read, chosen in (
        (choices.tags, model.followed_tags),
        (choices.groups, model.members),
        (choices.lists, model.listed),
    ):
        assert await listed(read, user) == sorted({key[1] for key in chosen if key[0] == user}), f"choices of {user}"


async def compare_threads(data, model, user, limit, depth):
    """Returns the cases that it met."""
    threads, viewer, met = Threads(data), None if user in model.gone else user, set()
    parents = {post.reply_to for post in model.newest_first}

    async def page(post_id, cursor):
        thread = await threads.page(int(post_id), user, limit, cursor, depth)
        return thread_from(msgspec.json.decode(msgspec.json.encode(thread)))

    for post in model.newest_first:
        if (post.reply_to or post.id in parents) and model.serves(viewer, post):
            items = [
                (item.depth, as_in_the_model(item) if isinstance(item, Reply) else (item.id, item.reply_to))
                for item in await whole(partial(page, post.id))
            ]
            assert items == model.replies_below(viewer, post.id, depth), f"thread of {post.id}"
            first = await page(post.id, None)
            assert as_in_the_model(first.post) == model.view(viewer, post), f"thread of {post.id}"
            assert list(map(as_in_the_model, first.ancestors)) == model.ancestors(viewer, post), f"thread of {post.id}"
            met |= {"placeholder" for _, item in items if isinstance(item, tuple)}
    return met


async def compare_reactions(data, model, user, limit):
    pages, viewer = ReactionPages(data, PostReads(data, lambda _: None)), None if user in model.gone else user
    for kind in REACTION_KINDS:
        assert await viewed(partial(pages.by_user, user, kind, limit)) == model.reacted(user, kind), f"{kind} by {user}"
    for post_id, kind in sorted({(e.post, e.kind) for e in model.events if e.topic == "reactions"}):
        if kind != "bookmark" and model.serves(viewer, model.posts.get(post_id)):
            listed = await whole(partial(pages.to_post, int(post_id), kind, user, limit))
            assert [(each.user.id, each.at) for each in listed] == model.reactors(viewer, post_id, kind), kind


async def compare_notifications(data, model, user, limit):
    """Returns the kinds that it met."""
    reads, wanted = NotificationReads(data), notifications(model, user)

    async def page(kinds, cursor):
        return decode(msgspec.json.encode(await reads.page(user, kinds, limit, cursor)), NotificationPage)

    for kinds in ((), ("reply", "follow", "repost")):
        groups = await whole(partial(page, kinds))
        shown = in_one_order(map(as_modelled, groups))
        expected = [each for each in wanted if not kinds or each["kind"][0] in kinds]
        assert shown == expected, f"notifications of {user}: {shown} != {expected}"
        assert [each.at for each in groups] == [each["at"] for each in expected], f"notifications of {user}, by time"
        assert len({each.id for each in groups}) == len(groups), f"notifications of {user}, by id"
    assert await reads.unread(user) == sum(not each["seen"] for each in wanted), f"notifications unread by {user}"
    return {f"{each['kind'][0]} notification" for each in wanted}


async def compare_user_export(data, model, user):
    copy = PullModel([event async for event in export_user(Facts(data, None, 0), user)])
    own = [post.id for post in model.newest_first if post.author == user and post.id not in model.deleted]
    assert [post.id for post in copy.newest_first] == own, f"export of {user}"
    assert [copy.visibilities[each] for each in own] == [model.visibilities[each] for each in own]
    assert copy.profile(user) == model.profile(user)
    for name in ("follows", "requests", "blocks", "mutes", "reactions", "members", "followed_tags", "listed"):
        assert set(getattr(copy, name)) == {key for key in getattr(model, name) if key[0] == user}, f"export of {user}"


async def compare_relations(data, model, user, limit):
    people = People(data)

    async def listed(read_page, *kind):
        return sorted(each.id for each in await whole(partial(read_page, *kind, user, limit)))

    followers, following = await listed(people.followers), await listed(people.following)
    assert followers == sorted(a for a, b in model.follows if b == user)
    assert following == sorted(b for a, b in model.follows if a == user)
    for kind, pairs in ((RelationKind.BLOCK, model.blocks), (RelationKind.MUTE, model.mutes)):
        assert await listed(people.targets, kind) == sorted(b for a, b in pairs if a == user)
    # Read from the store, so that a deleted user's rows must really be erased.
    counts = ((await data.followers.sizes([user]))[user], len(await data.relations.followees(user)))
    assert counts == (len(followers), len(following)), f"counts of {user}"
    waiting = sorted(a for a, b in model.requests if b == user and not model.blocked(a, b))
    assert await listed(people.follow_requests) == waiting, f"requests of {user}"
    everyone = sorted({event.user for event in model.events if event.topic == "relations"} | {user})
    profiles = await Profiles(data).many(everyone, user, for_server=False)
    assert {each.id: (each.private, asdict(each.relation)) for each in profiles} == {
        other: (model.profile(other)["private"], model.relation(user, other))
        for other in everyone
        if other not in model.gone
    }, f"profile of others for {user}"
    for profile in (each for each in profiles if each.id == user):
        assert profile.counts == ProfileCounts(*counts), f"profile of {user}"


async def compare_everything(data, history, imported=()):
    """`imported` are those of its events that came through an export, and so notify nobody."""
    await skip_the_second(data)
    silent = set(map(id, imported))
    model = PullModel([replace(each, backfill=True) if id(each) in silent else each for each in history.events])
    for user in history.users:
        await compare_home(data, model, user, 20)
        await compare_relations(data, model, user, 20)
        await compare_other_paths(data, model, user, user, 20)
        await compare_threads(data, model, user, 20, 50)
        await compare_reactions(data, model, user, 20)
        await compare_feeds(data, model, history, user, 20)
        await compare_notifications(data, model, user, 20)
