"""A stack whose servers demand TLS, certificates, passwords and rights. Kafka also has a plain listener."""

import asyncio
import dataclasses
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from msgspec.structs import replace

from feedloom.deploy.stack.local_stack import Stack
from feedloom.deploy.stack.programs import MissingProgram, find_redis
from feedloom.schemas.settings import Settings, parse_addresses
from feedloom.storage.cassandra.session import connect_cassandra
from feedloom_client.errors import Unavailable
from tests.support.commands import quiet_port
from tests.support.missing import go_without, program
from tests.support.waiting import eventually

PASSWORD = "not in any log"


def certificate(folder, name):
    """Signed by itself, so it is its own authority. The second file also has the key."""
    public, key, both = (folder / f"{name}.{suffix}" for suffix in ("crt", "key", "pem"))
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-keyout", key, "-out", public]
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1,DNS:store.test"]
    subprocess.run([program("openssl", "openssl"), *request, *names], check=True, capture_output=True)
    both.write_text(key.read_text() + public.read_text())
    return str(public), str(both)


def client_hello():
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname="store.test").do_handshake()
    return sent.read()


def demands(ports, identity, client):
    sasl, tls, controller = (f"127.0.0.1:{ports[name]}" for name in ("sasl", "tls", "controller"))
    encryption = {"class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"}
    return {
        "kafka": {
            "listeners": f"PLAINTEXT://127.0.0.1:{ports['plain']},CONTROLLER://{controller},SASL_SSL://{sasl},SSL://{tls}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": identity,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": client,
            "ssl.client.auth": "required",  # on the listener without SASL
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:CN=client",
        },
        "cassandra": {
            "authenticator": "PasswordAuthenticator",
            "authorizer": "CassandraAuthorizer",
            "commitlog_sync": "periodic",
            "commitlog_sync_period": "10s",
            "client_encryption_options": {
                "enabled": True,
                "ssl_context_factory": encryption,
                "keystore": identity,
                "require_client_auth": True,
                "truststore": client,
            },
        },
        "redis": {
            "requirepass": PASSWORD,
            "tls-port": ports["redis"],
            "tls-cert-file": identity,
            "tls-key-file": identity,
            "tls-ca-cert-file": client,
        },
    }


@asynccontextmanager
async def guarded_stack(folder):
    (authority, identity), (_, stranger) = certificate(folder, "server"), certificate(folder, "stranger")
    client, client_with_key = certificate(folder, "client")
    ports, plan = {name: quiet_port() for name in ("sasl", "tls", "redis", "jmx")}, Stack(folder)
    plan.instances["kafka"].reserve_ports(set())
    ports["plain"], ports["controller"] = plan.instances["kafka"].ports
    stack = Stack(folder, extra=demands(ports, identity, client))
    cassandra = stack.instances["cassandra"]
    cassandra.server = dataclasses.replace(cassandra.server, greeting=client_hello())
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("JDK_JAVA_OPTIONS", f"-Dcassandra.jmx.local.port={ports['jmx']}")
            find_redis()
            await asyncio.to_thread(stack.up)
        plain = Settings.from_env(stack.environment())
        settings = replace(
            plain,
            partitions=1,
            kafka=f"127.0.0.1:{ports['sasl']}",
            redis=f"rediss://:{PASSWORD.replace(' ', '%20')}@127.0.0.1:{ports['redis']}"
            f"?ssl_ca_certs={authority}&ssl_certfile={client_with_key}",
            cassandra_cert_file=client_with_key,
            **{f"{server}_{name}": value for server in ("kafka", "cassandra")
               for name, value in (("username", "feedloom"), ("password", PASSWORD), ("ca_file", authority))},
        )  # fmt: skip
        root = replace(settings, kafka=plain.kafka, kafka_username="", kafka_password="", kafka_ca_file="")
        root = replace(root, cassandra_username="cassandra", cassandra_password="cassandra")
        await eventually(lambda: _admits(root))
        yield SimpleNamespace(stack=stack, settings=settings, root=root, stranger=stranger, client=client, ports=ports)
    except MissingProgram as missing:
        go_without(missing)
    finally:
        stack.down(wipe=True)


async def _admits(root):
    with suppress(Unavailable):
        await run_cql(root, [f"CREATE ROLE IF NOT EXISTS feedloom WITH LOGIN = true AND PASSWORD = '{PASSWORD}'"])
        return True
    return False


async def run_cql(settings, statements):
    async with connect_cassandra(parse_addresses(settings.cassandra, ""), settings) as session:
        for statement in filter(str.strip, statements):
            await session.define(statement)


def admit_to_kafka(root, rights):
    """Each right is a kind of resource, the start of its name, and an operation."""
    admin, scram = (
        AdminClient({"bootstrap.servers": root.kafka}),
        ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4_096),
    )
    prefixed, allow = ResourcePatternType.PREFIXED, AclPermissionType.ALLOW
    bindings = [
        AclBinding(ResourceType[kind], prefix, prefixed, "User:feedloom", "*", AclOperation[operation], allow)
        for kind, prefix, operation in rights
    ]
    user = UserScramCredentialUpsertion("feedloom", scram, PASSWORD.encode())
    for change in (*admin.alter_user_scram_credentials([user]).values(), *admin.create_acls(bindings).values()):
        change.result()
