"""Talking to the stack's PostgreSQL as an application or an administrator does."""

import os
import subprocess
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import asyncpg

from feedloom.deploy.stack.postgres import ROLE, SUPERUSER, superuser_password
from tests.support.events import unique


def superuser_url(instance):
    return instance.address.replace(f"{ROLE}@", f"{SUPERUSER}:{superuser_password(instance.folder)}@")


@asynccontextmanager
async def connection(url):
    opened = await asyncpg.connect(url, target_session_attrs="primary" if "," in url else "any")
    try:
        yield opened
    finally:
        opened.terminate()


async def administer(instance, *statements):
    """Returns the first value of the last."""
    async with connection(superuser_url(instance)) as admin:
        return [await admin.fetchval(statement) for statement in statements][-1]


def psql_environment(url):
    place = urlsplit(url)
    named = {"PGHOST": place.hostname, "PGPORT": str(place.port), "PGUSER": place.username}
    return named | {"PGPASSWORD": place.password or "", "PGDATABASE": place.path[1:], "PGTZ": "Asia/Kolkata"}


async def new_database(instance):
    """Returns an administrator's URL for it."""
    await administer(instance, f"CREATE DATABASE {(name := unique('app'))}")
    return f"{superuser_url(instance).rpartition('/')[0]}/{name}"


def sql(environment, statements):
    command = ["psql", "-qAt", "-v", "ON_ERROR_STOP=1"]
    return subprocess.check_output(command, input=statements, env=os.environ | environment, text=True)
