"""Notices a topic that was deleted and made again. The store's offsets would skip the events in the new one."""

from collections.abc import Collection, Mapping

from feedloom.schemas.topics import Offsets, Partition, Topic
from feedloom.storage.progress.offsets import KnownTopic, Progress
from feedloom.streams.log import Extent, Log
from feedloom_client.errors import SetupError, Unavailable

HOW_TO_ACCEPT = "Stop the workers, and run `feedloom migrate --accept-new-topics`"


def replaced_topics(
    applied: Offsets, known: Mapping[Topic, KnownTopic], extents: Mapping[Partition, Extent], ids: Mapping[Topic, str]
) -> list[Topic]:
    """Those with another id, and those that are shorter than what was applied, which needs no id to tell."""
    other = {topic for topic, each in known.items() if each.id and ids.get(topic) not in (each.id, None)}
    shorter = {
        partition[0]
        for partition, offset in applied.items()
        if partition in extents and offset > extents[partition].end
    }
    return sorted((other | shorter) - {Topic.UPGRADES})


async def find_replaced_topics(progress: Progress, log: Log) -> list[Topic]:
    applied, known = await progress.read_with_topics()  # first, so that it cannot be ahead of the ends
    return replaced_topics(applied, known, await log.extents(), await log.topic_ids())


def describe_replaced(topics: Collection[Topic]) -> str:
    return f"the topic {', '.join(topics)} was lost or replaced, so no worker applies any event"


def refuse_replaced(topics: Collection[Topic]) -> None:
    if topics:
        raise SetupError(f"{describe_replaced(topics)}. {HOW_TO_ACCEPT}")


async def refuse_other_topics(progress: Progress, log: Log) -> None:
    """A worker asks this before it applies anything, and then from time to time."""
    own, (_, known) = await progress.own_topics(), await progress.read_with_topics()
    if any(each.generation != own.get(topic, KnownTopic()).generation for topic, each in known.items()):
        raise SetupError("new topics were accepted while this worker ran. Start it again")
    refuse_replaced(await find_replaced_topics(progress, log))


async def create_and_know_topics(progress: Progress, log: Log, *, accept_new: bool) -> list[Topic]:
    """Returns the replaced topics that it accepted, which the workers will apply from their start."""
    applied, known = await progress.read_with_topics()
    ids = await log.topic_ids()
    extents = await log.extents() if ids else {}
    gone = {topic for topic, _ in applied.keys() - extents.keys()} | {t for t in known.keys() - ids if known[t].id}
    replaced = sorted({*replaced_topics(applied, known, extents, ids), *gone} - {Topic.UPGRADES})
    if not accept_new:
        refuse_replaced(replaced)
    await log.create_topics()
    if len(ids := await log.topic_ids()) < len(Topic):
        raise Unavailable("Kafka does not describe every topic yet. Run `feedloom migrate` again")
    if replaced:
        await log.rewind({p: start for p, (start, _) in (await log.extents()).items() if p[0] in replaced})
    await progress.know_topics(
        {
            topic: KnownTopic(topic_id, known.get(topic, KnownTopic()).generation + (topic in replaced))
            for topic, topic_id in ids.items()
        }
    )
    return replaced
