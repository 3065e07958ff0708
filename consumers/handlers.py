"""The handler of each topic."""

from feedloom.consumers.activity_handler import ActivityHandler
from feedloom.consumers.erasure_handler import ErasureHandler
from feedloom.consumers.handler import Handler
from feedloom.consumers.like_handler import LikeHandler
from feedloom.consumers.post_handler import PostHandler
from feedloom.consumers.relation_handler import RelationHandler
from feedloom.consumers.user_handler import UserHandler
from feedloom.schemas.topics import Topic
from feedloom.storage.repositories import Repositories
from feedloom.streams.log import Log


def build_handlers(data: Repositories, log: Log, celebrity_threshold: int) -> dict[Topic, Handler]:
    posts, likes, relations = PostHandler(data, celebrity_threshold), LikeHandler(data), RelationHandler(data)
    return {
        Topic.POSTS: posts,
        Topic.RELATIONS: relations,
        Topic.REACTIONS: likes,
        Topic.USERS: UserHandler(data, log),
        Topic.ACTIVITY: ActivityHandler(data, celebrity_threshold),
        Topic.WORK: ErasureHandler(data, log, posts, likes, relations),
    }
