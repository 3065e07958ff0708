"""TLS towards a server. Its certificate and its name are always checked."""

import re
import ssl
from typing import Literal

from feedloom.schemas.settings import Settings
from feedloom_client.errors import SetupError


def tls_context(settings: Settings, server: Literal["kafka", "cassandra"]) -> ssl.SSLContext | None:
    """Any of a server's TLS settings turns TLS on, so that a forgotten flag cannot send a password in the clear."""
    wanted, ca_file, cert_file, key_file = (
        getattr(settings, f"{server}_{name}") for name in ("tls", "ca_file", "cert_file", "key_file")
    )
    if not (wanted or ca_file or cert_file or (server == "cassandra" and settings.cassandra_tls_name)):
        return None
    prefix = f"FEEDLOOM_{server.upper()}"
    try:
        context = ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        raise SetupError(f"{prefix}_CA_FILE={ca_file}: expected a PEM file of certificates: {error.strerror}") from None
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file or None, password="")  # or OpenSSL would ask for one
    except OSError as error:
        raise SetupError(
            f"{prefix}_CERT_FILE={cert_file}: expected a PEM certificate, with its unencrypted key in that file or in "
            f"{prefix}_KEY_FILE: {error.strerror}"
        ) from None
    return context


def wants_another_certificate(failure: str) -> bool:
    """Whether a failure's text has one of the alerts with which a server turns down a client's certificate."""
    return bool(re.search(r"(?i)alert.(bad.certificate|certificate.(required|unknown|expired)|unknown.ca)", failure))
