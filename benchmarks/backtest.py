"""What `gpuwarden backtest` costs: python -m benchmarks.backtest [DAYS]

It backtests 256 GPUs on a real Prometheus, over the whole history and over a tenth of it. The floor
is the time that Prometheus needs to serve the same queries to a client that discards them.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.measuring import logging_queries, peak_mib, serve_time, wait_for_compaction
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import load, running_prometheus

NODES = [Node(f"n{number}") for number in range(32)]
SCRAPE = 30
MOST_MIB, MOST_OVER_FLOOR, MOST_GROWTH = 500, 2, 1.1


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


def backtest(url: str, until: int, seconds: float) -> tuple[float, float, int]:
    """Its seconds, its peak MiB and its findings."""
    when = (
        "--until",
        time.strftime("%FT%TZ", time.gmtime(until)),
        "--since",
        f"{seconds / 60:.0f}m",
    )
    command = [sys.executable, "-m", "gpuwarden", "backtest", "--prometheus-url", url, *when]
    with tempfile.TemporaryFile() as output:
        began, mib = time.monotonic(), 0.0
        with subprocess.Popen([*command, "-o", "json"], stdout=output) as process:
            while process.poll() is None:
                mib = peak_mib(process.pid) or mib
                time.sleep(0.05)
        output.seek(0)
        return time.monotonic() - began, mib, json.load(output)["runs"][0]["flagged"]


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
        _, tenth_mib, _ = backtest(url, until, hours * HOUR / 10)
        with logging_queries(url) as queries:
            seconds, mib, findings = backtest(url, until, hours * HOUR)
        print(f"Asking its {len(queries)} queries again", file=sys.stderr)
        floor = serve_time(url, queries)
    figures = {
        "seconds": seconds,
        "floorSeconds": floor,
        "overFloor": seconds / floor,
        "peakMiB": mib,
        "peakOverTenth": mib / tenth_mib,
    }
    rounded = {name: round(value, 2) for name, value in figures.items()}
    print(json.dumps({"gpus": 8 * len(NODES), "days": hours / 24, "findings": findings, **rounded}))
    sys.exit(mib >= MOST_MIB or seconds > MOST_OVER_FLOOR * floor or mib > MOST_GROWTH * tenth_mib)


if __name__ == "__main__":
    main()
