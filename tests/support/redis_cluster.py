"""A Redis Cluster of three shards, each with a replica."""

import asyncio
from contextlib import asynccontextmanager

from redis.asyncio import Redis

from feedloom.deploy.stack.instance import Instance
from feedloom.deploy.stack.programs import MissingProgram, find_redis
from feedloom.deploy.stack.servers import HOST, Server
from tests.support.missing import go_without
from tests.support.waiting import eventually

SHARDS, SLOTS = 3, 16_384


def _server(number, program, identity):
    def prepare(_, ports):
        options = {"bind": HOST, "port": ports[0], "cluster-port": ports[1], "save": "", "repl-diskless-sync-delay": 0}
        options |= {"cluster-enabled": "yes", "cluster-node-timeout": 2_000, "cluster-require-full-coverage": "no"}
        options |= {"cluster-allow-replica-migration": "no", "maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"}
        if identity:
            options |= {"tls-port": ports[2], "tls-cluster": "yes", "tls-replication": "yes"}
            options |= dict.fromkeys(("tls-cert-file", "tls-key-file", "tls-ca-cert-file"), identity)
        return [program, *(word for name, value in options.items() for word in (f"--{name}", str(value)))]

    return Server(f"redis-node{number}", find_redis, None, 3, prepare, b"PING\r\n", "redis://{host}:{port}")


async def ask(node, *words):
    async with Redis.from_url(node.address, decode_responses=True, protocol=2, socket_timeout=10) as client:
        client.response_callbacks.clear()
        return await client.execute_command(*words)


class RedisCluster:
    def __init__(self, folder, program, identity):
        """`identity` is a file with a key and a certificate that is its own authority. Clients must show it too."""
        self.nodes = [Instance(_server(number, program, identity), folder) for number in range(2 * SHARDS)]
        self._identity = identity

    @property
    def url(self):
        seeds = ",".join(f"{HOST}:{self._port_of(node)}" for node in self.nodes[:2])
        if self._identity:
            return f"rediss+cluster://{seeds}?ssl_ca_certs={self._identity}&ssl_certfile={self._identity}"
        return f"redis+cluster://{seeds}"

    async def start(self, node):
        await asyncio.to_thread(node.launch, {port for each in self.nodes for port in each.ports})
        await asyncio.to_thread(node.wait_until_it_answers)

    async def form(self):
        for node in self.nodes:
            await self.start(node)
        for number, primary in enumerate(self.nodes[:SHARDS]):
            await ask(primary, "CLUSTER", "ADDSLOTSRANGE", number * SLOTS // SHARDS, (number + 1) * SLOTS // SHARDS - 1)
            for other in self.nodes[number + 1 :]:
                await ask(other, "CLUSTER", "MEET", HOST, self._port_of(primary), primary.ports[1])
        for primary, replica in zip(self.nodes, self.nodes[SHARDS:], strict=False):
            name = await ask(primary, "CLUSTER", "MYID")
            await eventually(lambda at=replica: ask(at, "CLUSTER", "NODES"), lambda known, name=name: name in known)
            await ask(replica, "CLUSTER", "REPLICATE", name)
        await self.wait_until_whole()

    async def wait_until_whole(self):
        async def is_whole():
            states = [
                await ask(node, "CLUSTER", "INFO") + await ask(node, "INFO", "replication") for node in self.nodes
            ]
            maps = [await ask(node, "CLUSTER", "SLOTS") for node in self.nodes]
            owners = {str([(first, primary[2]) for first, _, primary, *_ in sorted(each)]) for each in maps}
            is_up = all("cluster_state:ok" in state and f"slots_ok:{SLOTS}" in state for state in states)
            return is_up and len(owners) == 1 and sum("master_link_status:up" in state for state in states) == SHARDS

        await eventually(is_whole)

    async def shard_of(self, slot):
        """Its primary and its replica. All the nodes must be up."""
        await self.wait_until_whole()
        [name] = [each[2][2] for each in await ask(self.nodes[0], "CLUSTER", "SLOTS") if each[0] <= slot <= each[1]]
        own_lines = {
            node: next(line for line in (await ask(node, "CLUSTER", "NODES")).splitlines() if "myself" in line)
            for node in self.nodes
        }
        return sorted(
            (node for node in self.nodes if name in own_lines[node]), key=lambda node: "slave" in own_lines[node]
        )

    @asynccontextmanager
    async def moving(self, slot):
        """Moves it to another shard. Within the block, half of its keys have gone."""
        source, _ = await self.shard_of(slot)
        others = [(await self.shard_of(other))[0] for other in range(100, SLOTS, SLOTS // SHARDS)]
        target = next(node for node in others if node is not source)
        source_name, target_name = await ask(source, "CLUSTER", "MYID"), await ask(target, "CLUSTER", "MYID")

        async def move(count):
            if keys := await ask(source, "CLUSTER", "GETKEYSINSLOT", slot, count):
                await ask(source, "MIGRATE", HOST, self._port_of(target), "", 0, 5_000, "REPLACE", "KEYS", *keys)
            return keys

        await ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source_name)
        await ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target_name)
        await move(await ask(source, "CLUSTER", "COUNTKEYSINSLOT", slot) // 2)
        yield
        await eventually(lambda: move(1_000), lambda keys: not keys)
        for node in (target, source):
            await ask(node, "CLUSTER", "SETSLOT", slot, "NODE", target_name)
        await self.wait_until_whole()

    def _port_of(self, node):
        return node.ports[2 if self._identity else 0]


@asynccontextmanager
async def redis_cluster(folder, program=None, identity=None):
    try:
        cluster = RedisCluster(folder, program or find_redis(), identity)
    except MissingProgram as missing:
        go_without(missing)
    try:
        await cluster.form()
        yield cluster
    finally:
        await asyncio.gather(*(asyncio.to_thread(node.stop) for node in cluster.nodes))
