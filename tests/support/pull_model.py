"""The plain pull query over a list of events. It shares no code with the product's reading or writing."""

import unicodedata
from collections import Counter

import msgspec
from msgspec import UNSET

NO_PROFILE = {"name": None, "extra": {}, "private": False, "muted_words": []}


class PullModel:
    def __init__(self, events):
        self.events = sorted(events, key=lambda event: event.at)
        self.gone = {event.user for event in self._of("user.deleted")}
        self.suspended = self._flagged("user.suspended", "user.unsuspended", lambda event: event.user)
        self.hidden = self._flagged("post.hidden", "post.unhidden", lambda event: (event.id, event.author))
        self.blocks, self.mutes = (
            self._standing("block.added", "block.removed"),
            self._standing("mute.added", "mute.removed"),
        )
        either = self._standing("follow.added", "follow.requested", "follow.removed")
        self.follows = {pair: event for pair, event in either.items() if event.type == "follow.added"}
        self.requests = {pair: event for pair, event in either.items() if pair not in self.follows}
        self.reactions = self._standing("like.added", "reaction.added", "like.removed", "reaction.removed")
        self.members = self._standing("member.added", "member.removed")
        self.followed_tags = self._standing("tag.followed", "tag.unfollowed")
        self.listed = self._standing("list.added", "list.removed")
        self._access = {event.group: event.access for event in self._of("group.updated") if event.access is not UNSET}
        self._profiles = {}
        for event in self._of("user.updated"):
            given = {field: getattr(event, field) for field in NO_PROFILE if getattr(event, field) is not UNSET}
            self._profiles[event.user] = self.profile(event.user) | given
        self.posts = {event.id: event for event in self._of("post.created")}
        self.newest_first = sorted(self.posts.values(), key=lambda post: -int(post.id))
        self.deleted = {event.id for event in self._by_the_author("post.deleted")}
        self.deleted |= {post.id for post in self.posts.values() if post.author in self.gone}
        self.texts, self.visibilities = self._edited("text"), self._edited("visibility")
        self.tags = {post_id: set(map(folded_tag, tags)) for post_id, tags in self._edited("tags").items()}

    def profile(self, user):
        return NO_PROFILE if user in self.gone else self._profiles.get(user, NO_PROFILE)

    def access(self, group):
        return self._access.get(group, "closed")

    def home(self, reader, wanted=lambda post: True):
        return self._feed(reader, lambda post: wanted(post) and self.on_home(reader, post))

    def tag_page(self, viewer, tag):
        return self._feed(viewer, lambda post: self.is_open(post) and not post.repost_of and tag in self.tags[post.id])

    def group_page(self, viewer, group):
        return self._feed(viewer, lambda post: post.group == group and not post.reply_to)

    def list_page(self, owner, name):
        members = {target for user, list_id, target in self.listed if (user, list_id) == (owner, name)}
        return self._feed(owner, lambda p: p.author in members and not p.group and self._is_welcome(owner, p, members))

    def served(self, viewer, belongs):
        viewer = None if viewer in self.gone else viewer
        return [self.view(viewer, post) for post in self.newest_first if belongs(post) and self.serves(viewer, post)]

    def on_home(self, reader, post):
        is_shown = reader not in self.gone and self.serves(reader, post) and not self.muted(reader, post)
        return is_shown and bool(self.brought_by(reader, post))

    def brought_by(self, reader, post):
        is_plain = not (post.reply_to or post.repost_of)
        ways = {
            "own": post.author == reader,
            "following": (reader, post.author) in self.follows and not post.group and self._is_welcome(reader, post),
            "group": is_plain and (reader, post.group) in self.members,
            "tag": is_plain
            and self.is_open(post)
            and any((reader, t) in self.followed_tags for t in self.tags[post.id]),
        }
        return next((way for way, brings in ways.items() if brings), None)

    def _is_welcome(self, reader, post, members=()):
        """The rules for replies and reposts."""
        follow, parent = self.follows.get((reader, post.author)), self.posts.get(post.reply_to)
        if post.author == reader:
            return True
        if not post.reply_to:
            return not (post.repost_of and follow and not follow.reposts)
        if not parent or parent.author in (post.author, reader):
            return bool(parent)
        is_known = (reader, parent.author) in self.follows or parent.author in members
        return is_known and (reader, parent.author) not in self.mutes and not self.blocked(reader, parent.author)

    def _feed(self, viewer, belongs):
        viewer, shown, originals = None if viewer in self.gone else viewer, [], set()
        for post in self.newest_first:
            is_new = (post.repost_of or post.id) not in originals
            if belongs(post) and is_new and self.serves(viewer, post) and not self.muted(viewer, post):
                shown.append(post)
                originals.add(post.repost_of)
        return [self.view(viewer, post) for post in shown]

    def muted(self, viewer, post):
        def is_muted(each):
            text, words = "" if each.repost_of else self.texts[each.id], self.profile(viewer)["muted_words"]
            has_word = any(folded(word) in self.tags[each.id] or stands_in(word, text) for word in words)
            return each.author != viewer and (has_word or (viewer, each.author) in self.mutes)

        return is_muted(post) or bool(post.repost_of and is_muted(self.posts[post.repost_of]))

    def audience(self, post):
        visibility = self.visibilities[post.id]
        is_limited = visibility == "public" and not post.group and self.profile(post.author)["private"]
        return "followers" if is_limited else visibility

    def is_open(self, post):
        return self.audience(post) == "public" and (not post.group or self.access(post.group) == "open")

    def blocked(self, one, other):
        return (one, other) in self.blocks or (other, one) in self.blocks

    def serves(self, viewer, post):
        if not post or not self.may_see(viewer, post):
            return False
        original = self.posts.get(post.repost_of)
        return not post.repost_of or bool(
            original and not original.repost_of and self.is_open(original) and self.may_see(viewer, original)
        )

    def may_see(self, viewer, post):
        if post.id in self.deleted or (post.id, post.author) in self.hidden or post.author in self.suspended:
            return False
        is_inside = viewer == post.author or (viewer, post.group) in self.members
        if post.group and not {"open": True, "closed": is_inside, "hidden": False}[self.access(post.group)]:
            return False
        audience = {"public": True, "followers": (viewer, post.author) in self.follows, "private": False}
        return post.author == viewer or (audience[self.audience(post)] and not self.blocked(viewer, post.author))

    def view(self, viewer, post, embedded=False):
        def linked(post_id):
            target = self.posts.get(post_id)
            return self.view(viewer, target, True) if not embedded and self.serves(viewer, target) else post_id

        standing = [each for each in self.newest_first if each.id not in self.deleted]
        reposts = [each for each in standing if each.repost_of == post.id]
        reactions = [(user, kind) for user, target, kind in self.reactions if target == post.id]
        return {
            "id": post.id,
            "author": (post.author, self.profile(post.author)["name"], self.profile(post.author)["extra"]),
            "kind": (post.kind, post.mentions, post.group),
            "muted": self.muted(viewer, post),
            "reactions": dict(Counter(kind for _, kind in reactions if kind not in ("like", "bookmark"))),
            "own_reactions": sorted(kind for user, kind in reactions if user == viewer),
            "text": "" if post.repost_of else self.texts[post.id],
            "reply_to_author": self.posts[post.reply_to].author if post.reply_to in self.posts else None,
            "links": (post.reply_to, linked(post.quote_of), linked(post.repost_of)),
            "likes": sum(kind == "like" for _, kind in reactions),
            "replies": sum(each.reply_to == post.id for each in standing),
            "reposts": len(reposts),
            "liked": (viewer, "like") in reactions,
            "reposted": next((each.id for each in reposts if each.author == viewer), None),
        }

    def reactors(self, viewer, post_id, kind):
        """With the time of each, latest first."""
        found = [(user, e.at) for (user, *what), e in self.reactions.items() if what == [post_id, kind]]
        shown = [(user, at) for user, at in found if user not in self.suspended and not self.blocked(viewer, user)]
        return sorted(sorted(shown), key=lambda reactor: reactor[1], reverse=True)

    def reacted(self, user, kind):
        found = sorted((post, e.at) for (who, post, what), e in self.reactions.items() if (who, what) == (user, kind))
        posts = [self.posts.get(post) for post, _ in sorted(found, key=lambda each: each[1], reverse=True)]
        return [self.view(user, post) for post in posts if self.serves(user, post)]

    def replies_below(self, viewer, root, deepest, parent=None, depth=1):
        """Each with its depth. One that is not served is its id and its parent's."""
        found = []
        for post in reversed(self.newest_first) if depth <= deepest else ():
            if post.reply_to == (parent or root) and post.id != root:
                below = self.replies_below(viewer, root, deepest, post.id, depth + 1)
                if self.serves(viewer, post):
                    found += [(depth, self.view(viewer, post)), *below]
                elif below:
                    found += [(depth, (post.id, post.reply_to)), *below]
        return found

    def ancestors(self, viewer, post):
        ids, parent = [], post.reply_to
        while parent and parent not in ids:
            ids.insert(0, parent)
            parent = self.posts[parent].reply_to if parent in self.posts else None
        shown = [self.view(viewer, self.posts[i]) if self.serves(viewer, self.posts.get(i)) else i for i in ids]
        return [] if post.id in ids else shown

    def relation(self, viewer, user):
        pair, back = (viewer, user), (user, viewer)
        return {
            "following": pair in self.follows,
            "followed_by": back in self.follows,
            "requested": pair in self.requests,
            "requested_by": back in self.requests,
            "blocking": pair in self.blocks,
            "blocked_by": back in self.blocks,
            "muting": pair in self.mutes,
        }

    def _standing(self, *types):
        """The relations or reactions that are not removed. In a tie, a type beats those that are listed before it."""
        latest = {}
        for event in sorted(self._of(*types), key=lambda event: (event.at, types.index(event.type))):
            names = [
                getattr(event, name) for name in ("list", "target", "post", "kind", "group") if hasattr(event, name)
            ]
            latest[event.user, *(names or [folded_tag(event.tag)])] = event
        is_removal = {"removed", "unfollowed"}.__contains__
        return {
            key: e for key, e in latest.items() if not is_removal(e.type.split(".")[1]) and not self.gone & set(key)
        }

    def _flagged(self, raising, lowering, subject):
        return {each for each, event in self._latest(raising, lowering, subject).items() if event.type == raising}

    def _latest(self, tie_winner, other, subject):
        in_order = sorted(self._of(tie_winner, other), key=lambda event: (event.at, event.type == tie_winner))
        return {subject(event): event for event in in_order}

    def _edited(self, field):
        events = [*self.posts.values(), *self._by_the_author("post.edited")]
        return {event.id: getattr(event, field) for event in events if getattr(event, field) is not UNSET}

    def _by_the_author(self, kind):
        return [e for e in self._of(kind) if e.id in self.posts and self.posts[e.id].author == e.author]

    def _of(self, *types):
        return [event for event in self.events if event.type in types]


def folded(text):
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def folded_tag(tag):
    return folded(tag).strip("# ")


def stands_in(phrase, text):
    def touch(end, neighbour):
        names = [unicodedata.name(each, "") for each in (end, neighbour)]
        is_unspaced = any(name.startswith(("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI")) for name in names)
        return unicodedata.category(neighbour)[0] in "LNM" and not is_unspaced

    phrase, text = folded(phrase), f" {folded(text)} "
    starts = [start for start in range(1, len(text) - len(phrase)) if text.startswith(phrase, start)]
    return any(not touch(phrase[0], text[n - 1]) and not touch(phrase[-1], text[n + len(phrase)]) for n in starts)


def as_in_the_model(post):
    """A post that the product served, whose `extra` may still be JSON."""
    if not hasattr(post, "author"):
        return post and post.id
    return {
        "id": post.id,
        "author": (post.author.id, post.author.name, msgspec.json.decode(msgspec.json.encode(post.author.extra))),
        "kind": (post.kind, post.mentions, post.group),
        "muted": post.muted,
        "reactions": post.reactions,
        "own_reactions": post.own_reactions,
        "text": post.text,
        "reply_to_author": post.reply_to_author,
        "links": (post.reply_to, as_in_the_model(post.quote_of), as_in_the_model(post.repost_of)),
        "likes": post.counts.likes,
        "replies": post.counts.replies,
        "reposts": post.counts.reposts,
        "liked": post.liked,
        "reposted": post.reposted,
    }
