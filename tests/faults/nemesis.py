"""The faults. Each shows that it took effect, and heals before it returns."""

import asyncio
import signal
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from functools import partialmethod

import psutil
import redis

from feedloom.schemas.times import SECOND, system_clock
from feedloom.storage.cache.redis_cluster.buckets import SLOTS
from tests.faults.cluster import Process
from tests.faults.isolation import HARMS, full_disk, harmed_link
from tests.faults.record import Fault
from tests.faults.wrong_clock import set_clock
from tests.support.postgres import administer
from tests.support.redis_cluster import ask
from tests.support.waiting import eventually


def _servers_in(mode):
    return ["postgres"] if mode == "postgres" else ["kafka", "cassandra"]


def possible_faults(mode, has_redis, has_redis_cluster, is_isolated):
    servers = _servers_in(mode)
    targets = ("worker", "api", *servers, *(("redis",) if has_redis else ()))
    redis_faults = ("depose-redis", "reshard-redis") if has_redis_cluster else ("empty-redis", "restore-redis")
    return (
        *(f"{harm}-{target}" for harm in ("kill", "freeze", "restart") for target in targets),
        "rebalance-worker",
        *(redis_faults if has_redis else ()),
        "threshold-worker",
        *(("cut-postgres", "failover-postgres") if mode == "postgres" else ()),
        *(
            f"{harm}-{target}"
            for harm in ("jump", "drift", *(HARMS if is_isolated else ()))
            for target in ("worker", "api")
        ),
        *(f"fill-{server}" for server in servers if is_isolated),
    )


WRITES_BETWEEN_FAULTS = 100
DRIFT_SECONDS = 2  # within what Feedloom tolerates
FROZEN_SECONDS = (1, 3, 6, 12)  # on both sides of the drivers' heartbeats and the workers' session


class Nemesis:
    def __init__(self, cluster, rng, record):
        self._cluster, self._rng, self._record = cluster, rng, record
        self._turns = defaultdict(asyncio.Lock)

    async def inflict(self, names):
        """Two at a time, but never on two servers of one kind."""
        planned = iter([(name, self._rng.random(), self._rng.choice(FROZEN_SECONDS)) for name in names])

        async def one_after_another():
            for name, chance, seconds in planned:
                harm, kind = name.split("-")
                await self.let_users_work(round(WRITES_BETWEEN_FAULTS * (0.5 + chance)))
                async with self._turns[kind]:
                    cluster, start = self._cluster, system_clock()
                    victims = {"worker": cluster.workers, "api": cluster.apis}.get(kind) or cluster.servers(kind)
                    victim = victims[int(chance * len(victims))]
                    assert victim.pid, f"a {kind} had ended unasked"
                    await getattr(self, harm)(victim, seconds)
                    self._record.faults.append(Fault(name, start, system_clock()))

        await asyncio.gather(one_after_another(), one_after_another())
        await self.let_users_work(WRITES_BETWEEN_FAULTS // 2)

    async def let_users_work(self, writes):
        def acknowledged():
            return sum(write.outcome == "acknowledged" for write in self._record.writes)

        await eventually(acknowledged, (acknowledged() + writes).__le__, seconds=180)

    async def kill(self, victim, seconds):
        await kill(victim)
        await asyncio.sleep(seconds / 3)
        await _start(victim)

    async def freeze(self, victim, seconds):
        async with _frozen(victim):
            await asyncio.sleep(seconds)

    async def restart(self, victim, _):
        if status := await asyncio.to_thread(victim.stop):
            self._record.mishaps.append(f"{victim.name} stopped with status {status}")
        await _start(victim)

    async def rebalance(self, _, seconds):
        spare, log = self._cluster.spare_worker, self._cluster.folder / "worker-spare.log"
        log.write_text("")
        await spare.start()
        await eventually(lambda: "Consuming" in log.read_text(), seconds=180)
        await asyncio.sleep(seconds / 3)
        await asyncio.to_thread(spare.stop)

    async def cut(self, victim, _):
        cut = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE usename = 'feedloom'"
        for _ in range(3):
            await eventually(lambda: administer(victim, cut))
            await self.let_users_work(10)

    async def failover(self, victim, seconds):
        await self._cluster.pair.add_standby(synchronous=True)
        await self.let_users_work(30)
        await kill(victim)
        await asyncio.sleep(seconds / 3)
        await self._cluster.pair.promote()

    async def empty(self, victim, _):
        with redis.Redis.from_url(victim.address) as client:
            client.flushall()

    async def restore(self, victim, seconds):
        with redis.Redis.from_url(victim.address) as client:
            client.set("in the snapshot", "yes")
            client.save()
            client.delete("in the snapshot")
            try:
                await asyncio.sleep(2 + seconds / 3)
                await self.kill(victim, 0)
                assert client.delete("in the snapshot")
            finally:
                (victim.folder / "dump.rdb").unlink()

    async def depose(self, _, seconds):
        """A replica that has long been cut off takes over, while the old primary is still up."""
        primary, replica = await self._cluster.redis.shard_of(self._rng.choice(SLOTS))
        await ask(replica, "CONFIG", "SET", "masterauth", "wrong")
        await ask(replica, "CLIENT", "KILL", "TYPE", "master")
        await asyncio.sleep(2 + seconds / 3)
        await ask(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
        await ask(replica, "CONFIG", "SET", "masterauth", "")
        await eventually(lambda: ask(primary, "ROLE"), lambda role: role[0] == "slave")

    async def reshard(self, _, seconds):
        for slot in self._rng.sample(SLOTS, 3):
            async with self._cluster.redis.moving(slot):
                await asyncio.sleep(seconds / 6)

    async def _harm_link(self, harm, victim, seconds):
        """To one kind of server, or to all."""
        kinds = [*_servers_in(self._cluster.settings.mode), *["redis"] * bool(self._cluster.settings.redis)]
        chosen = self._rng.choice([kinds, *([kind] for kind in kinds)])
        with harmed_link(
            harm, victim.group, [port for kind in chosen for port in self._cluster.ports_of(kind)]
        ) as packets:
            await eventually(packets)
            await asyncio.sleep(seconds)

    partition = partialmethod(_harm_link, "partition")
    deafen = partialmethod(_harm_link, "deafen")
    drop = partialmethod(_harm_link, "drop")
    slow = partialmethod(_harm_link, "slow")

    async def jump(self, victim, seconds):
        set_clock(victim.clock_file, self._rng.choice([-3_600, -30, 30, 3_600]))
        await asyncio.sleep(1 + seconds)
        if not self._cluster.plant and await victim.passes("readyz"):
            self._record.mishaps.append(f"{victim.name} was ready with a wrong clock")
        set_clock(victim.clock_file, 0)

    async def drift(self, victim, seconds):
        """Slowly away, and back in one step, as NTP does it."""
        self._record.skew_micros, way = DRIFT_SECONDS * SECOND, self._rng.choice([-1, 1])
        for step in range(1, 41):
            set_clock(victim.clock_file, way * DRIFT_SECONDS * step / 40)
            await asyncio.sleep((3 + seconds / 2) / 40)
        set_clock(victim.clock_file, 0)

    async def fill(self, victim, seconds):
        """A server may stop or hang when its disk is full, so it is restarted once there is room."""
        with full_disk(victim.folder):
            await asyncio.sleep(2 + seconds)
        if victim.pid:
            await kill(victim)
        await _start(victim)

    async def threshold(self, victim, seconds):
        """The workers then disagree about it, as they do during any rollout."""
        others = [each for each in (0, 3, 6, 10**9) if each != self._cluster.settings.celebrity_threshold]
        self._cluster.change(celebrity_threshold=self._rng.choice(others))
        await self.restart(victim, seconds)


async def kill(victim):
    _signal(family := _stopped_family(victim), signal.SIGKILL)
    await eventually(lambda: victim.pid is None and not any(map(_is_alive, family)))


@asynccontextmanager
async def _frozen(victim):
    family = _stopped_family(victim)
    try:
        await eventually(lambda: family[0].status() == psutil.STATUS_STOPPED)
        yield
    finally:
        _signal(family, signal.SIGCONT)


def _stopped_family(victim):
    """PostgreSQL has a process for each connection. The first is stopped first, so that it starts no more."""
    (first := psutil.Process(victim.pid)).suspend()
    _signal(children := first.children(recursive=True), signal.SIGSTOP)
    return [first, *children]


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


async def _start(victim):
    if isinstance(victim, Process):
        await victim.start()
    else:
        await asyncio.to_thread(victim.launch, set())
        await asyncio.to_thread(victim.wait_until_it_answers)
