"""Judges the pages and the polls that were read during the faults.

A write is sure to show a second after a status that was asked for later says `lag` 0. Until then, a page may show the
fact before it or after it.
"""

from collections import defaultdict

from msgspec import UNSET

RAISING = ("added", "hidden", "deleted", "followed")
MUTED_WORD = "owl"


class Facts:
    def __init__(self, log, acknowledged_at, skew):
        self.posts, self.acknowledged_at, self._versions, self._skew = {}, {}, defaultdict(list), skew
        for event, acknowledged in zip(log, acknowledged_at, strict=True):
            for name, value in _facts_in(event):
                # An edit wins over its post's first text, whatever the clocks said.
                self._versions[name].append((0 if event.type == "post.created" else event.stamp, acknowledged, value))
            if event.type == "post.created":
                self.posts[event.id], self.acknowledged_at[event.id] = event, acknowledged

    def possible(self, name, sure_before, page):
        versions = self._versions.get(name, ())
        sure = max((version for version in versions if version[1] < sure_before), default=(-1, 0, False))
        return {sure[2], *(value for stamp, _, value in versions if sure[0] <= stamp <= page.end + self._skew)}


def _facts_in(event):
    kind, _, verb = event.type.partition(".")
    if verb in ("created", "edited"):
        return [(("text", event.id), event.text), (("visibility", event.id), event.visibility)]
    if kind == "post":
        return [(("deleted" if verb == "deleted" else "hidden", event.id), verb in RAISING)]
    if event.type == "user.deleted":
        return [(("gone", event.user), True)]
    if verb == "updated":
        fields = {"user": ("private", "muted_words"), "group": ("access",)}[kind]
        given = {field: getattr(event, field) for field in fields if getattr(event, field) is not UNSET}
        return [
            ((field, getattr(event, kind)), value if field == "access" else bool(value))
            for field, value in given.items()
        ]
    subject = {"follow": "target", "block": "target", "mute": "target", "member": "group", "tag": "tag"}.get(kind)
    return [((kind, event.user, getattr(event, subject)), verb in RAISING)] if subject else []


class View:
    """What one page's reader may, and must, have been shown."""

    def __init__(self, facts, page, sure_before):
        self.may_be = lambda *name: facts.possible(name, sure_before, page)
        self._reader = page.reader

    def reasons(self, post, on_home):
        """By name, whether each may have held: a set of truths."""
        reader, author, may_be = self._reader, post.author, self.may_be
        visibilities, follows = may_be("visibility", post.id), may_be("follow", reader, author)
        found = {
            "unwritten": {not visibility for visibility in visibilities},
            "deleted": may_be("deleted", post.id),
            "hidden": may_be("hidden", post.id),
            "erased": may_be("gone", author),
        }
        members = may_be("member", reader, post.group) if post.group else {False}
        accesses = may_be("access", post.group) if post.group else {"open"}
        found["outside its group"] = {
            a == "hidden" or not (a == "open" or m or author == reader) for a in accesses for m in members
        }
        if author == reader:
            return found
        private_accounts = {False} if post.group else may_be("private", author)
        audiences = {"followers" if v == "public" and p else v for v in visibilities for p in private_accounts}
        found["private"] = {v == "private" or (v == "followers" and not f) for v in audiences for f in follows}
        found |= {"blocked": may_be("block", reader, author), "blocking": may_be("block", author, reader)}
        if on_home:
            is_plain, opens = (
                not (post.reply_to or post.repost_of),
                {v == "public" and a == "open" for v in audiences for a in accesses},
            )
            by_tag = {is_plain and t and o for t in may_be("tag", reader, post.tags[-1]) for o in opens}
            by_source = {is_plain and member for member in members} if post.group else follows
            has_word = {MUTED_WORD in (text or "") for text in may_be("text", post.id)}
            found["not followed"] = {not (source or tag) for source in by_source for tag in by_tag}
            found["muted"] = may_be("mute", reader, author)
            found["muted by a word"] = {has and muted for has in has_word for muted in may_be("muted_words", reader)}
        return found


def check_pages(record, acknowledged_at):
    facts = Facts(record.log, acknowledged_at, record.skew_micros)
    reposted = {post.repost_of for post in facts.posts.values()}
    plain = [post for post in facts.posts.values() if not (post.reply_to or post.repost_of or post.id in reposted)]
    for page in record.pages:
        view = View(facts, page, record.sure_before(page.start))
        for problem in (*_wrongly_shown(facts, view, page), *_holes(plain, view, page)):
            yield f"the page of {page.reader} at {page.start} {problem}"
    for page in (page for polling in record.pollings for page in polling.answers):
        for problem in _wrongly_shown(facts, View(facts, page, record.sure_before(page.start)), page):
            yield f"the poll of {page.reader} at {page.start} {problem}"
    for polling in {polling.reader: polling for polling in record.pollings}.values():
        yield from _never_polled(record, facts, plain, polling)


def _never_polled(record, facts, plain_posts, polling):
    """A poll may come late, so a post is due only if nothing could have hidden it from its writing to the last poll."""
    if not (last := next((page for page in reversed(polling.answers) if page.is_last), None)):
        return
    polled = {post_id for page in polling.answers for post_id, _ in page.posts}
    for post in plain_posts:
        written = post.stamp - record.skew_micros
        is_between = polling.since < written and facts.acknowledged_at[post.id] < record.sure_before(last.start)
        if is_between and post.id not in polled:
            reasons = View(facts, last, record.sure_before(written)).reasons(post, on_home=True)
            if all(truths == {False} for name, truths in reasons.items() if name != "unwritten"):
                yield f"no poll of {polling.reader} brought {post.id}"


def _wrongly_shown(facts, view, page):
    ids = [int(post_id) for post_id, _ in page.posts]
    if ids != sorted(set(ids), reverse=True):
        yield "is out of order, or repeats a post"
    for post_id, text in [*page.posts, *((original, None) for original in page.originals)]:
        if post_id not in facts.posts:
            yield f"showed {post_id}, which is not in the log"
            continue
        for name, truths in view.reasons(facts.posts[post_id], on_home=text is not None).items():
            if truths == {True}:
                yield f"showed {post_id}, though it is {name}"
        if text is not None and text not in view.may_be("text", post_id):
            yield f"showed {post_id} with an old text"


def _holes(plain_posts, view, page):
    shown = {post_id for post_id, _ in page.posts}
    lowest = 0 if page.is_last else int(page.posts[-1][0])
    for post in plain_posts if view.may_be("gone", page.reader) == {False} else ():
        left_out = int(post.id) >= lowest and post.id not in shown
        if left_out and all(truths == {False} for truths in view.reasons(post, on_home=True).values()):
            yield f"lacks {post.id}"
