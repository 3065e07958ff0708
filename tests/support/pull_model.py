"""The plain pull query over a list of events. It shares no code with the product's reading or writing."""

from msgspec import UNSET


class PullModel:
    def __init__(self):
        self.events = []

    def follows(self):
        latest = {}
        for event in self._of("follow.added", "follow.removed"):
            pair, change = (event.user, event.target), (event.at, event.type == "follow.removed")
            latest[pair] = max(change, latest.get(pair, change))
        return {pair for pair, (_, removed) in latest.items() if not removed}

    def posts(self):
        posts = {
            event.id: {"id": event.id, "author": event.author, "text": event.text, "visibility": event.visibility}
            for event in self._of("post.created")
        }
        for event in sorted(self._of("post.edited", "post.deleted"), key=lambda event: event.at):
            if event.id not in posts or posts[event.id]["author"] != event.author:
                continue
            if event.type == "post.deleted":
                del posts[event.id]
            else:
                posts[event.id] |= {
                    f: getattr(event, f) for f in ("text", "visibility") if getattr(event, f) is not UNSET
                }
        return sorted(posts.values(), key=lambda post: -int(post["id"]))

    def home(self, reader):
        follows = self.follows()
        return [
            (post["id"], post["text"])
            for post in self.posts()
            if post["author"] == reader or ((reader, post["author"]) in follows and post["visibility"] != "private")
        ]

    def _of(self, *types):
        return [event for event in self.events if event.type in types]
