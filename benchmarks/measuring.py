"""What the benchmarks share: memory, and the floor that Prometheus itself sets."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import requests
import yaml

from gpuwarden.api.model import Json

_QUIET_POLLS = 10


def peak_mib(pid: int) -> float:
    """Zero once it has ended."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return 0


def own_metrics(url: str) -> dict[str, float]:
    """By name, with its labels as they are written."""
    lines = requests.get(f"{url}/metrics", timeout=60).text.splitlines()
    pairs = (line.rsplit(maxsplit=1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


def cpu_seconds(url: str) -> float:
    return own_metrics(url)["process_cpu_seconds_total"]


def wait_for_compaction(url: str) -> None:
    """Until Prometheus has stopped using the CPU for the samples that were loaded."""
    quiet, used = 0, 0.0
    while quiet < _QUIET_POLLS:
        time.sleep(0.5)
        before, used = used, cpu_seconds(url)
        quiet = quiet + 1 if used - before < 0.1 else 0


@contextmanager
def logging_queries(url: str) -> Iterator[list[Json]]:
    """Fills the list, on leaving, from Prometheus's own query log."""
    flags = requests.get(f"{url}/api/v1/status/flags", timeout=60).json()["data"]
    config = Path(flags["config.file"])
    log, settings = config.with_name("queries.jsonl"), yaml.safe_load(config.read_text())

    def set_log(path: str) -> None:
        settings["global"]["query_log_file"] = path
        config.write_text(yaml.safe_dump(settings))
        requests.post(f"{url}/-/reload", timeout=60).raise_for_status()

    queries: list[Json] = []
    set_log(str(log))
    yield queries
    set_log("")
    queries += (json.loads(line)["params"] for line in log.read_text().splitlines())
    log.unlink()


def serve_time(url: str, queries: Sequence[Json]) -> float:
    """One after another, with the answers neither unzipped nor parsed."""
    began = time.monotonic()
    with requests.Session() as session:
        for query in queries:
            start, end = (
                datetime.fromisoformat(query[key]).timestamp() for key in ("start", "end")
            )
            path = "query_range" if query["step"] else "query"
            when = (
                {"start": start, "end": end, "step": query["step"]}
                if query["step"]
                else {"time": end}
            )
            form = {"query": query["query"], **when}
            with session.post(f"{url}/api/v1/{path}", form, stream=True, timeout=600) as response:
                response.raise_for_status()
                for _ in response.raw.stream(2**20, decode_content=False):
                    pass
    return time.monotonic() - began
