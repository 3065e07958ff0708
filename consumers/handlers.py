"""The handler of each topic."""

from feedloom.consumers.activity_handler import ActivityHandler
from feedloom.consumers.handler import Handler
from feedloom.consumers.post_handler import PostHandler
from feedloom.consumers.relation_handler import RelationHandler
from feedloom.schemas.topics import Topic
from feedloom.storage.repositories import Repositories


def build_handlers(data: Repositories, celebrity_threshold: int) -> dict[Topic, Handler]:
    """A topic without one has no event that `admit` lets through."""
    return {
        Topic.POSTS: PostHandler(data, celebrity_threshold),
        Topic.RELATIONS: RelationHandler(data),
        Topic.ACTIVITY: ActivityHandler(data, celebrity_threshold),
    }
