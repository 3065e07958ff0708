from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient


def expire(settings, partitions):
    """Removes every record of these partitions, as retention would."""
    admin = AdminClient({"bootstrap.servers": settings.kafka})
    ends = [TopicPartition(settings.topic_name(topic), number, -1) for topic, number in partitions]
    for deleted in admin.delete_records(ends).values():
        deleted.result(30)
