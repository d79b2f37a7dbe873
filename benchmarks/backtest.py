"""What `gpuwarden backtest` costs: python -m benchmarks.backtest [DAYS]

It backtests 256 GPUs on a real Prometheus, over the whole history and over a tenth of it. The floor
is the time that Prometheus needs to serve the same queries to a client that discards them.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.measuring import (
    cpu_seconds,
    logging_queries,
    peak_mib,
    serve_time,
    wait_for_compaction,
)
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus

NODES = [Node(f"n{number}") for number in range(32)]
SCRAPE = 30
MOST_MIB, MOST_GROWTH = 500, 1.1


def jobs(hours: float) -> Iterator[Pod]:
    """Each node is cut into jobs of 8, 4, 2 or 1 GPUs. One job in five ends in waste."""
    dice = random.Random(0)
    for number, node in enumerate(NODES):
        size = (8, 8, 4, 4, 4, 2, 2, 1)[number % 8]
        for first in range(0, node.gpus, size):
            began = 0.0
            while began < hours - 1:
                end, name = (
                    min(began + dice.randint(4, 36), hours),
                    f"job-{number}-{first}-{began:.0f}",
                )
                phases = [(began, "work")]
                if dice.random() < 0.2:
                    phases.append(
                        ((began + end) / 2, dice.choice(("idle", "idle", "spin", "starved")))
                    )
                gpus = range(first, first + size)
                yield Pod(
                    f"team-{number % 5}",
                    f"{name}-x2k4z",
                    ("Job", name),
                    node.name,
                    gpus,
                    phases,
                    end,
                )
                began = end + dice.randint(1, 3)


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float
    findings: int


def backtest(url: str, until: int, seconds: float) -> Run:
    when = (
        "--until",
        time.strftime("%FT%TZ", time.gmtime(until)),
        "--since",
        f"{seconds / 60:.0f}m",
    )
    command = [sys.executable, "-m", "gpuwarden", "backtest", "--prometheus-url", url, *when]
    with tempfile.TemporaryFile() as output:
        began, used, mib = time.monotonic(), _children_cpu(), 0.0
        with subprocess.Popen([*command, "-o", "json"], stdout=output) as process:
            while process.poll() is None:
                mib = peak_mib(process.pid) or mib
                time.sleep(0.05)
        output.seek(0)
        findings = json.load(output)["runs"][0]["flagged"]
        return Run(time.monotonic() - began, _children_cpu() - used, mib, findings)


def _children_cpu() -> float:
    """Of those that have ended, so Prometheus's is not in it."""
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("days", type=float, nargs="?", default=7)
    hours = 24 * parser.parse_args().days
    until = int(time.time()) // HOUR * HOUR
    past = Past(until - int(hours * HOUR), hours, SCRAPE, NODES, list(jobs(hours)))
    with running_prometheus("--web.enable-lifecycle") as url:
        print(f"Loading {hours:g} hours of {len(past.pods)} jobs", file=sys.stderr)
        load(url, list(past.series()))
        wait_for_compaction(url)
        tenth_mib = backtest(url, until, hours * HOUR / 10).peak_mib
        served = cpu_seconds(url)
        with logging_queries(url) as queries:
            seconds, used, mib, findings = backtest(url, until, hours * HOUR)
        served = cpu_seconds(url) - served
        print(f"Asking its {len(queries)} queries again", file=sys.stderr)
        floor = serve_time(url, queries)
    figures = {
        "gpuDaysPerCpuSecond": 8 * len(NODES) * hours / 24 / used,
        "prometheusCpuSeconds": served,
        "seconds": seconds,
        "floorSeconds": floor,
        "overFloor": seconds / floor,
        "peakMiB": mib,
        "peakOverTenth": mib / tenth_mib,
    }
    rounded = {name: round(value, 2) for name, value in figures.items()}
    print(json.dumps({"gpus": 8 * len(NODES), "days": hours / 24, "findings": findings, **rounded}))
    sys.exit(mib >= MOST_MIB or mib > MOST_GROWTH * tenth_mib)


if __name__ == "__main__":
    main()
