"""The main promise, as a seeded stateful property."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from feedloom_client.views import NotificationKind, Reason
from tests.simulation.plants import PLANTS

CACHED_SEEDS = range(8)


@pytest.fixture
def redis_url(postgres_servers):
    """Any Redis will do, and the tests of the cluster's are the longer queue."""
    return postgres_servers.redis


def simulate(*words, env=None):
    command = [sys.executable, "-m", "tests.simulation", *map(str, words)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ | (env or {}), capture_output=True)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return [json.loads(line) for line in done.stdout.splitlines()]


def met_without_failure(runs):
    assert runs
    assert [run for run in runs if "failure" in run] == []
    return {case for run in runs for case in run["met"]}


@pytest.mark.parametrize("seeds", [[0, 2], pytest.param(range(4, 16), marks=pytest.mark.slow)], ids=["few", "many"])
def test_home_equals_the_pull_query(seeds):
    claims = {f"{kind} claim" for kind in ("whole", "cut", "celebrity", "ended")}
    reasons = set(get_args(Reason)) - {"unknown_post", "filtered"}
    wanted = (
        {"crash", "pulled author", "pulled group or tag", "overflow shard", "later erasure step", "placeholder"}
        | claims
        | reasons
        | {f"{kind} notification" for kind in get_args(NotificationKind)}
    )
    assert met_without_failure(simulate(*seeds)) == wanted


def test_home_equals_the_pull_query_on_cassandra(servers):
    assert "crash" in met_without_failure(simulate(100, "--servers", env=servers.to_env()))


def test_home_equals_the_pull_query_on_postgres(postgres_servers):
    assert "crash" in met_without_failure(simulate(102, "--servers", env=postgres_servers.to_env()))


def test_home_equals_the_pull_query_through_the_caches(redis_url):
    wanted = {"whole head", "cut head", "eviction", "worker without Redis", "fill overtaken"}
    wanted |= {"tracked record", "cached run", "post left in the cache"}
    assert met_without_failure(simulate(*CACHED_SEEDS, "--redis", redis_url)) >= wanted


def test_home_equals_the_pull_query_through_caches_that_are_not_tracked(redis_url):
    met = met_without_failure(simulate(*CACHED_SEEDS[:3], "--redis", redis_url, "--no-tracking"))
    assert ("fill overtaken" in met, "tracked record" in met) == (True, False)


def test_a_seed_gives_the_same_run_again():
    [once], [again] = simulate(1), simulate(1)
    assert once["digest"] == again["digest"]


def test_a_seed_gives_the_same_run_again_through_the_caches(redis_url):
    once, again = simulate(1, 1, "--redis", redis_url)
    assert once["digest"] == again["digest"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, plant in PLANTS.items() if not plant.needs_redis])
def test_a_planted_fault_is_found(name):
    [run] = simulate(PLANTS[name].seed, "--plant", name)
    assert re.match("home|posts by id|notifications", run["failure"])


@pytest.mark.parametrize("name", [name for name, plant in PLANTS.items() if plant.needs_redis])
def test_a_cache_that_misses_writes_is_found(name, redis_url):
    [run] = simulate(PLANTS[name].seed, "--plant", name, "--redis", redis_url)
    assert re.match("home|profile of|page of|notifications", run["failure"])
