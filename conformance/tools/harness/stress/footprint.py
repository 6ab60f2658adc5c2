"""The strain checks that memory and files do not grow with the number of writes, or stay grown after a burst."""

import time
from concurrent.futures import Executor
from secrets import token_hex

from harness.claims import within
from harness.clients.h2load import load
from harness.clients.strain_client import MAPS, MIB, OPS, Api, bounded, memory, named
from harness.servers.cluster import Cluster

OBJECTS, ROUNDS, UPDATES_PER_ROUND = 64, 12, 10_000
# What the later half of the rounds may add, which write 120 MiB.
LEVEL_MIB = 8
BURST_OBJECTS, BURST_KIB = 3000, 100
RETURN_SECONDS, KEPT_SHARE = 75, 0.25
# Swaps the values of `a` and `b`: one patch, yet never a no-op.
SWAP = [{"op": "move", "from": f"/data/{step[0]}", "path": f"/data/{step[1]}"} for step in ("at", "ba", "tb")]


def disk(cluster: Cluster) -> float:
    return sum(path.stat().st_blocks for path in cluster.folder.glob("*/**/*")) * 512 / MIB


def swap_values(cluster: Cluster, count: int, paths: list[str]) -> None:
    load(cluster, count, paths, SWAP, [":method: PATCH", f"content-type: {OPS}"], streams=8)


def steady(cluster: Cluster, _: Executor) -> str:
    api, paths = Api(cluster), [f"{MAPS}/c{number}" for number in range(OBJECTS)]
    for number in range(OBJECTS):
        api.call("POST", MAPS, named(f"c{number}", a="0", b="1", rest=token_hex(1024)))
    samples = []
    for _round in bounded(ROUNDS, 100):
        swap_values(cluster, UPDATES_PER_ROUND, paths)
        samples.append((memory(cluster), disk(cluster)))
    assert len(samples) >= 4, f"only {len(samples)} rounds were done in time"
    (memory_then, disk_then), (memory_now, disk_now) = samples[len(samples) // 2 - 1], samples[-1]
    figure = (
        f"over the later half of {len(samples) * UPDATES_PER_ROUND} updates, memory went from {memory_then:.0f} to "
        f"{memory_now:.0f} MiB and the data folder from {disk_then:.0f} to {disk_now:.0f} MiB"
    )
    assert memory_now - memory_then < LEVEL_MIB and disk_now - disk_then < LEVEL_MIB, figure
    return figure


def burst(cluster: Cluster, _: Executor) -> str:
    base, body = memory(cluster), {"metadata": {"generateName": "b"}, "data": {"a": token_hex(BURST_KIB * 512)}}
    load(cluster, BURST_OBJECTS, [MAPS], body, ["content-type: application/json"], streams=16)
    grown = memory(cluster) - base
    Api(cluster).call("DELETE", MAPS)
    began = time.monotonic()
    returned = within(RETURN_SECONDS, lambda: memory(cluster) - base < KEPT_SHARE * grown, pause=0.5)
    figure = (
        f"memory {grown:+.0f} MiB with {BURST_OBJECTS} objects of {BURST_KIB} KiB, and "
        f"{memory(cluster) - base:+.0f} MiB {time.monotonic() - began:.0f} s after their deletion"
    )
    assert returned, figure
    return figure
