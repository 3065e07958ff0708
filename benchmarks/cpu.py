"""The processor time that each program spends on a piece of work."""

from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

import psutil


def server_processes(settings):
    """Those of the servers that run on this machine."""
    addresses = {"Kafka": f"//{settings.kafka}", "Cassandra": f"//{settings.cassandra}", "Redis": settings.redis}
    addresses["PostgreSQL"] = settings.postgres
    listening = {each.laddr.port: each.pid for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN}
    pids = {name: listening.get(urlsplit(address.partition(",")[0]).port) for name, address in addresses.items()}
    return {name: psutil.Process(pid) for name, pid in pids.items() if pid}


class CpuMeter:
    """Adds up the time of each program, with its children, over all the blocks that it is put around."""

    def __init__(self, programs):
        self._programs, self._seconds = programs, Counter()
        self.requests = 0

    def __enter__(self):
        self._before = self._read()
        return self

    def __exit__(self, *_):
        self._seconds.update({name: used - self._before[name] for name, used in self._read().items()})

    def milliseconds_each(self):
        return {name: round(1000 * seconds / self.requests, 3) for name, seconds in self._seconds.items()}

    def _read(self):
        families = {name: [each, *each.children(recursive=True)] for name, each in self._programs.items()}
        families["the load"] = [psutil.Process()]
        return {name: sum(map(_seconds, family)) for name, family in families.items()}


def _seconds(process):
    with suppress(psutil.NoSuchProcess):  # its parent has its time now
        return sum(process.cpu_times()[:4])
    return 0
