"""How every confluent-kafka client reaches the brokers."""

import logging
import re
from typing import Any

from confluent_kafka import KafkaError

from feedloom.runtime.tls import tls_context, wants_another_certificate
from feedloom.schemas.settings import Settings

_DENIALS = re.compile("Authentication failed|Unsupported SASL mechanism")  # a broker that dies gives the same code


def connection_config(servers: str, settings: Settings) -> dict[str, Any]:
    config: dict[str, Any] = {
        "bootstrap.servers": servers,
        "reconnect.backoff.max.ms": 1_000,
        "logger": logging.getLogger("kafka"),
    }
    encrypted = bool(tls_context(settings, "kafka"))
    if encrypted:
        config |= {"security.protocol": "ssl", "ssl.ca.location": settings.kafka_ca_file or "probe"}
    if settings.kafka_cert_file:
        key_file = settings.kafka_key_file or settings.kafka_cert_file
        config |= {"ssl.certificate.location": settings.kafka_cert_file, "ssl.key.location": key_file}
    if settings.kafka_username:
        config |= {
            "security.protocol": "sasl_ssl" if encrypted else "sasl_plaintext",
            "sasl.mechanism": settings.kafka_sasl_mechanism,
            "sasl.username": settings.kafka_username,
            "sasl.password": settings.kafka_password,
        }
    return config


class Refusals:
    """A call that is refused merely times out. The client tells the cause to its `error_cb`."""

    last: str | None = None

    def note(self, error: KafkaError) -> None:
        if error.code() == KafkaError._AUTHENTICATION and _DENIALS.search(error.str()):
            self.last = f"Kafka refused FEEDLOOM_KAFKA_USERNAME, its password or its mechanism: {error.str()}"
        elif "certificate verify failed" in error.str():
            self.last = f"Kafka's certificate is not trusted. Check FEEDLOOM_KAFKA_CA_FILE and the host: {error.str()}"
        elif wants_another_certificate(error.str()):
            self.last = f"Kafka wants a client certificate that it trusts, in FEEDLOOM_KAFKA_CERT_FILE: {error.str()}"
