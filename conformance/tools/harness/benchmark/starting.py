"""What it costs to have a cluster at all."""

import re
import statistics
import sys
import time

from harness.benchmark.measure import Figures, Size, cost, cpu_seconds, resident_mib
from harness.claims import must
from harness.clients import envtest_suite
from harness.servers.cluster import Cluster
from harness.stress.many_definitions import COUNT, DEFINITIONS, definition


def start(target: str, _: Size) -> Figures:
    """From an empty folder to ready, controllers included."""
    seconds = []
    for turn in range(3):
        with Cluster(target, controllers=True) as cluster:
            seconds.append(cluster.start_seconds)
            if turn == 2:
                time.sleep(3)
                cpu = cpu_seconds(cluster.processes)
                time.sleep(5)
                yield "idle-cpu-us-per-s", (cpu_seconds(cluster.processes) - cpu) / 5 * 1e6
                yield "idle-mib", resident_mib(cluster.processes)
    yield "start-ms", statistics.median(seconds) * 1000


def envtest(target: str, _: Size) -> Figures:
    """What a Go suite waits for: an environment's start and stop, and all of the suite in envtest/."""
    timed = envtest_suite.run(target, "-test.run=^$", "-test.bench=Environment", "-test.benchtime=5x")
    began = time.monotonic()
    suite = envtest_suite.run(target)
    seconds = time.monotonic() - began
    if timed.returncode or suite.returncode:
        sys.exit(f"{target}: the suite failed\n{timed.stdout}{suite.stdout}")
    for value, name in re.findall(r"([\d.]+) (start-ms|stop-ms)", timed.stdout):
        yield f"envtest-{name}", float(value)
    yield "envtest-suite-ms", seconds * 1000


def isolation(target: str, _: Size) -> Figures:
    """The operator's tests in envtest/: each on a new kelson, or all on one kube-apiserver, as suites do today."""
    began = time.monotonic()
    # Those that are skipped start further environments of their own.
    suite = envtest_suite.run(target, "-test.skip=Restarted|Variables", f"-fresh={target == 'kelson'}")
    if suite.returncode:
        sys.exit(f"{target}: the suite failed\n{suite.stdout}")
    yield "isolated-suite-ms", (time.monotonic() - began) * 1000


def definitions(target: str, size: Size) -> Figures:
    """With 500 large CustomResourceDefinitions, none of them in use."""
    count = size.of(COUNT)
    with Cluster(target) as cluster:

        def define() -> None:
            for number in range(count):
                must(cluster, "POST", DEFINITIONS, definition(number))
            time.sleep(3)  # the reference does part of the work after it answers
            must(cluster, "GET", "/apis")

        yield next(cost(cluster, "definition", count, define))
        yield "definitions-mib", resident_mib(cluster.processes)
