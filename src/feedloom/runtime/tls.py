"""TLS towards a server. Its certificate and its name are always checked."""

import ssl

from feedloom_client.errors import SetupError


def tls_context(wanted: bool, ca_file: str, variable: str) -> ssl.SSLContext | None:
    """Naming an authority turns TLS on, so that a forgotten flag cannot send a password in the clear."""
    try:
        return ssl.create_default_context(cafile=ca_file or None) if wanted or ca_file else None
    except OSError as error:
        raise SetupError(f"{variable}={ca_file}: expected a PEM file of certificates: {error.strerror}") from None
