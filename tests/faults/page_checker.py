"""Judges the pages that were read during the faults.

A write is sure to show a second after a status that was asked for later says `lag` 0. Until then, a page may show the
fact before it or after it.
"""

from collections import defaultdict

from feedloom.schemas.times import SECOND

RAISING = ("added", "hidden", "deleted")


class Facts:
    def __init__(self, log, acknowledged_at):
        self.posts, self._versions = {}, defaultdict(list)
        for event, acknowledged in zip(log, acknowledged_at, strict=True):
            for name, value in _facts_in(event):
                self._versions[name].append((event.stamp, acknowledged, value))
            if event.type == "post.created":
                self.posts[event.id] = event

    def possible(self, name, sure_before, page):
        versions = self._versions.get(name, ())
        sure = max((version for version in versions if version[1] < sure_before), default=(-1, 0, False))
        return {sure[2], *(value for stamp, _, value in versions if sure[0] <= stamp <= page.end)}


def _facts_in(event):
    kind, _, verb = event.type.partition(".")
    if verb in ("created", "edited"):
        return [(("text", event.id), event.text), (("visibility", event.id), event.visibility)]
    if kind == "post":
        return [(("deleted" if verb == "deleted" else "hidden", event.id), verb in RAISING)]
    if kind == "user":
        return [(("gone", event.user), True)]
    return [] if kind in ("like", "reaction") else [((kind, event.user, event.target), verb in RAISING)]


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
        if author != reader:
            found["private"] = {v == "private" or (v == "followers" and not f) for v in visibilities for f in follows}
            found |= {"blocked": may_be("block", reader, author), "blocking": may_be("block", author, reader)}
            if on_home:
                found |= {"not followed": {not each for each in follows}, "muted": may_be("mute", reader, author)}
        return found


def check_pages(record, acknowledged_at):
    facts = Facts(record.log, acknowledged_at)
    reposted = {post.repost_of for post in facts.posts.values()}
    plain = [post for post in facts.posts.values() if not (post.reply_to or post.repost_of or post.id in reposted)]
    for page in record.pages:
        view = View(facts, page, max((asked for asked, came in record.lag_0 if came + SECOND <= page.start), default=0))
        for problem in (*_wrongly_shown(facts, view, page), *_holes(plain, view, page)):
            yield f"the page of {page.reader} at {page.start} {problem}"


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
