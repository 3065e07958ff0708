"""Network and mount namespaces of the run's own, in which links can be cut and disks filled. It needs root."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

_MARK = "FAULTS_ARE_ISOLATED"
# Each process runs in its own group. A connection that it opens keeps that number, for the packets of both ways.
_RULES = """table inet faults {
    chain marking { type filter hook output priority -10; %s }
    chain harm { type filter hook output priority 0; }
}"""
HARMS = {
    "partition": "meta l4proto tcp tcp flags & rst == 0 counter reject with tcp reset",
    "deafen": "ct direction reply counter drop",
    "drop": "counter drop",
    "slow": "counter meta priority set 1:2",
}
GROUPS = range(20_001, 20_010)


def isolate():
    """Starts this program again inside the namespaces, which end with it."""
    if _MARK not in os.environ:
        os.execvpe("unshare", ["unshare", "--net", "--mount", *sys.orig_argv], os.environ | {_MARK: "yes"})
    assert not _run("ip link show up"), "this is not a new namespace"
    _run("ip link set lo up mtu 1500")
    _run("tc qdisc add dev lo root handle 1: htb")
    _run("tc class add dev lo parent 1: classid 1:2 htb rate 400kbit")
    marking = "".join(f"meta skgid {group} ct direction original ct mark set {group};" for group in GROUPS)
    _run("nft -f -", _RULES % marking)


@contextmanager
def harmed_link(harm, group, ports):
    """Between one process and the servers on these ports. It gives a count of the packets that were harmed."""
    link = f"ct mark {group} meta l4proto tcp ct original proto-dst {{ {', '.join(map(str, ports))} }}"
    [added] = [
        each["add"]["rule"] for each in _nft(f"--echo add rule inet faults harm {link} {HARMS[harm]}") if "add" in each
    ]

    def packets():
        rules = [each["rule"] for each in _nft("list chain inet faults harm") if "rule" in each]
        [steps] = [rule["expr"] for rule in rules if rule["handle"] == added["handle"]]
        return sum(step["counter"]["packets"] for step in steps if "counter" in step)

    try:
        yield packets
    finally:
        _run(f"nft delete rule inet faults harm handle {added['handle']}")


@contextmanager
def small_disks(folders):
    for folder in folders:
        folder.mkdir()
        _run(f"mount -t tmpfs -o size=2g disk {folder}")
    try:
        yield
    finally:
        for folder in folders:
            _run(f"umount --lazy {folder}")


@contextmanager
def full_disk(folder):
    """The disk shrinks to what it holds."""
    assert folder.is_mount()
    while True:
        state = os.statvfs(folder)
        used = (state.f_blocks - state.f_bfree) * state.f_frsize
        if subprocess.run(["mount", "-o", f"remount,size={used}", folder], capture_output=True).returncode == 0:
            break  # else it grew meanwhile
    try:
        yield
    finally:
        _run(f"mount -o remount,size=2g {folder}")


def _nft(words):
    return json.loads(_run(f"nft --json {words}"))["nftables"]


def _run(command, stdin=None):
    return subprocess.run(command.split(), input=stdin, check=True, stdout=subprocess.PIPE, text=True).stdout
