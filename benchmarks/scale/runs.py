"""The measurements: the operator's starts, its steady sweeps, and the pruner beside them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median

from benchmarks.measuring import cpu_seconds, logging_queries, own_metrics, peak_mib, serve_time
from benchmarks.scale.audit import Write
from benchmarks.scale.bed import Bed
from benchmarks.scale.pruner import prune
from gpuwarden.api.model import Json
from gpuwarden.kube.resources import WORKLOADS

Figures = dict[str, float]

SWEEPS = 5
# After a start, the operator catches up on the usage of this many GPUs in each sweep.
_GPUS_A_WARM_UP_SWEEP = 1000
_STATUS = "gpuworkloads/status"
_COUNT, _SECONDS = (f"gpuwarden_sweep_duration_seconds_{it}" for it in ("count", "sum"))
_LONGEST_WAIT = 3600
# Each look at the metrics takes the operator's time, as a scrape would, so looks are few.
_SCRAPE, _SCRAPE_AT_START = 10, 3


def start(bed: Bed) -> Figures:
    """Seconds until the operator may act on every workload, and until it had written verdicts."""

    def knows_all(own: Figures) -> bool:
        judged = sum(own.get(f'gpuwarden_workloads{{verdict="{it}"}}', 0) for it in _verdicts(bed))
        return judged == len(bed.fleet.jobs) and not own["gpuwarden_awaiting_history_workloads"]

    bed.audit.new_writes()
    began, written = time.time(), dict[str, float]()
    bed.box.start_operator("--leader-elect")
    next(_ for _ in _polls(bed) if _listens(bed))
    ended = _await(bed, knows_all, _SCRAPE_AT_START)["gpuwarden_last_sweep_timestamp_seconds"]
    for write in bed.audit.new_writes():
        if write.resource == _STATUS:
            written.setdefault(write.name, write.at - began)
    times = written.values() or [0.0]
    return {"first": min(times), "half": median(times), "all": ended - began}


def stop(bed: Bed) -> float:
    """Returns the operator's peak MiB."""
    peak = peak_mib(bed.box.processes.pid_of("operator"))
    bed.hand_over()
    verdicts = Counter(status["verdict"] for status in _statuses(bed).values())
    del verdicts["Waiting"]
    assert verdicts == _verdicts(bed), verdicts
    return peak


def steady(bed: Bed) -> tuple[Figures, list[Json]]:
    """Also returns the queries of the sweeps that were timed."""
    url = bed.box.prometheus_url
    own = _await_sweep(bed, max(bed.fleet.gpus // _GPUS_A_WARM_UP_SWEEP, 2))
    bed.audit.new_writes()
    statuses, used = _statuses(bed), cpu_seconds(url)
    with logging_queries(url) as queries:
        seconds = _time_sweeps(bed, own)
    used, writes = cpu_seconds(url) - used, bed.audit.new_writes()
    refreshes = _count_refreshes(writes, statuses, _statuses(bed))
    return {
        "sweep": median(seconds),
        "slowestSweep": max(seconds),
        "queries": len(queries) / SWEEPS,
        "prometheusCpu": used / SWEEPS,
        "writes": (len(writes) - refreshes) / SWEEPS,
        "refreshes": refreshes / SWEEPS,
    }, queries


def busy_sweep(bed: Bed) -> float:
    fleet = bed.fleet
    expected = {
        'gpuwarden_workloads{verdict="Waiting"}': len(fleet.waiting_jobs),
        'gpuwarden_held_workloads{reason="NoDemand"}': sum(
            job.pods[0].idle and job.namespace in fleet.held_namespaces for job in fleet.jobs
        ),
    }
    _await(bed, lambda own: expected.items() <= own.items())
    return median(_time_sweeps(bed, _await_sweep(bed, 1)))


def baselines(bed: Bed, queries: list[Json]) -> Figures:
    """With no operator running, so that it takes nothing from them."""
    floor = serve_time(bed.box.prometheus_url, queries) / SWEEPS
    passes = [prune(bed.box.prometheus_url, bed.box.api) for _ in range(SWEEPS)]
    assert {found for _, found in passes} == {sum(pod.idle for pod in bed.fleet.pods)}
    return {"floor": floor, "pruner": median(seconds for seconds, _ in passes)}


def _verdicts(bed: Bed) -> dict[str, int]:
    idle = sum(job.pods[0].idle for job in bed.fleet.jobs)
    return {"Idle": idle, "Working": len(bed.fleet.jobs) - idle}


def _statuses(bed: Bed) -> dict[str, Json]:
    return {
        f"{workload['metadata']['namespace']}/{workload['metadata']['name']}": workload["status"]
        for workload in bed.box.api.items(WORKLOADS.path())
        if "status" in workload
    }


def _count_refreshes(writes: list[Write], before: dict[str, Json], after: dict[str, Json]) -> int:
    """A refresh is a workload's only write in the period, and changes its usage figures alone."""

    def changed(name: str) -> set[str]:
        old, new = before[name], after[name]
        return {key for key in {*old, *new} if old.get(key) != new.get(key)}

    counts = Counter(write.name for write in writes if write.resource == _STATUS)
    return sum(
        count == 1
        and set() < changed(name) <= {"usage", "advice", "timeline", "clocks", "validUntil"}
        for name, count in counts.items()
    )


def _time_sweeps(bed: Bed, own: Figures) -> list[float]:
    """Those that follow the look at the metrics that gave `own`."""
    looks = [own, *(_await_sweep(bed, number + 1, own) for number in range(SWEEPS))]
    assert looks[-1][_COUNT] == own[_COUNT] + SWEEPS
    return [later[_SECONDS] - earlier[_SECONDS] for earlier, later in pairwise(looks)]


def _await_sweep(bed: Bed, further: int, since: Figures | None = None) -> Figures:
    count = (since or _metrics(bed))[_COUNT] + further
    found = _await(bed, lambda own: own[_COUNT] >= count)
    # Its refreshes follow it.
    sizes = (bed.audit.size for _ in _polls(bed))
    next(before for before, after in pairwise(sizes) if before == after)
    return found


def _await(bed: Bed, holds: Callable[[Figures], bool], every: float = _SCRAPE) -> Figures:
    return next(filter(holds, (_metrics(bed) for _ in _polls(bed, every))))


def _metrics(bed: Bed) -> Figures:
    return own_metrics(f"http://127.0.0.1:{bed.box.operator_port}")


def _listens(bed: Bed) -> bool:
    try:
        return bool(_metrics(bed))
    except OSError:
        return False


def _polls(bed: Bed, every: float = 1) -> Iterator[None]:
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        bed.box.processes.check_alive()
        yield
        time.sleep(every)
    raise TimeoutError(bed.box.processes.log_of("operator").read_text()[-2000:])
