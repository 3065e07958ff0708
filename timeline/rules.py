"""The social rules. Every read path asks `hindrance`, about the present state, so each rule is retroactive."""

from feedloom.schemas.views import Hindrance
from feedloom.storage.post_cells import StoredPost
from feedloom.timeline.scene import Scene


def hindrance(scene: Scene, post: StoredPost | None, *, on_home: bool = False) -> Hindrance | None:
    """The first reason not to serve the post to the scene's viewer, or None if there is none."""
    if post is None:
        return "unknown_post"
    author, ties = scene.users[post.author], scene.ties
    if post.deleted or author.deleted:
        return "deleted"
    if post.hidden or author.suspended:
        return "moderated"
    if post.author != scene.viewer:
        follow = post.author in ties.follows
        if on_home and not follow:
            return "not_following"
        if post.visibility == "private" or (post.visibility == "followers" and not follow):
            return "private"
        if post.author in ties.blocked:
            return "blocked"
        if on_home and post.author in ties.muted:
            return "muted"
        if on_home and post.reply_to and not _knows_parent(scene, post, scene.posts.get(post.reply_to)):
            return "reply_to_stranger"
        if on_home and post.repost_of and post.author in ties.reposts_off:
            return "reposts_off"
    if post.repost_of:
        original = scene.posts.get(post.repost_of)
        if not original or original.repost_of or original.visibility != "public" or hindrance(scene, original):
            return "original_hidden"
        if on_home and original.author in ties.muted:
            return "original_hidden"
    return None


def _knows_parent(scene: Scene, reply: StoredPost, parent: StoredPost | None) -> bool:
    if parent is None:
        return False
    if parent.author in (reply.author, scene.viewer):
        return True
    # Follows of a deleted user end with the deletion, though their rows take a while to erase.
    return scene.ties.hears(parent.author) and not scene.users[parent.author].deleted
