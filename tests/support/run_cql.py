"""Runs the CQL on standard input. Cassandra's jars come without cqlsh."""

import asyncio
import os
import re
import sys

from feedloom.schemas.settings import Settings
from tests.support.guarded import run_cql

asyncio.run(run_cql(Settings.from_env(os.environ), re.sub("(?m)^--.*", "", sys.stdin.read()).split(";")))
