"""A short seed of the faults that need namespaces, on a Redis Cluster and with wrong clocks."""

import os
import subprocess
import sys

import pytest

from tests.support.guides import DOCS
from tests.support.missing import go_without, program

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("postgres")]

SHORT_FORM = ["partition-api", "depose-redis", "jump-worker", "fill-postgres", "drift-api", "deafen-worker"]


def test_cut_links_wrong_clocks_and_a_full_disk_lose_nothing(tmp_path):
    for name, package in (("nft", "nftables"), ("tc", "iproute2"), ("redis-server", "redis-server")):
        program(name, package)
    if os.geteuid() != 0:
        go_without("only root can make the namespaces")
    options = ["--postgres", "--isolated", "--cache", "cluster", "--out", tmp_path, "--faults", *SHORT_FORM]
    done = subprocess.run(
        [sys.executable, "-m", "tests.faults", *options], cwd=DOCS.parent, capture_output=True, text=True
    )
    assert (done.returncode, "6 faults" in done.stdout) == (0, True), done.stdout + done.stderr
