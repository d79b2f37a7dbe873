"""How long jobs waited in Kueue's and Volcano's queues. Such jobs have no pods to show it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpuwarden.api.pods import mig_part
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.columns import read_columns
from gpuwarden.telemetry.prometheus import Prometheus

_STEPS_AT_ONCE = 5000
_GPUS = 'resource=~"nvidia.com/(gpu|mig-.+)"'


class QueueWait(NamedTuple):
    scheduler: str
    name: str
    job_seconds: float
    """Of all its jobs, with GPUs or without."""
    gpu_seconds: float | None


def queue_waits(prometheus: Prometheus, times: range, namespace: str | None) -> list[QueueWait]:
    """The queues in which anything waited. For one namespace, those are Kueue's LocalQueues."""

    def seconds(series: str, by: str) -> Iterator[tuple[Labels, float]]:
        # Each replica of a scheduler, and of Prometheus, repeats the same figure.
        query = f"max by ({by}) ({series})"
        for start in range(0, len(times), _STEPS_AT_ONCE):
            part = times[start : start + _STEPS_AT_ONCE]
            for labels, column in read_columns(prometheus, query, part):
                yield labels, sum(filter(None, column)) * times.step

    def select(metric: str, more: str = "") -> str:
        return f"{metric}{{{prometheus.matchers}{more}}}"

    jobs: dict[tuple[str, str], float] = defaultdict(float)
    gpus: dict[tuple[str, str], float] = defaultdict(float)
    if namespace:
        # Where a scrape has renamed the label, the plain one is Kueue's own namespace.
        own = json.dumps(namespace)
        local = " or ".join(
            select("kueue_local_queue_pending_workloads", matcher)
            for matcher in (f"exported_namespace={own}", f'namespace={own},exported_namespace=""')
        )
        counts = [("Kueue", local, "name")]
    else:
        counts = [
            ("Kueue", select("kueue_pending_workloads"), "cluster_queue"),
            ("Volcano", select("volcano_queue_pod_group_pending_count"), "queue_name"),
        ]
        pending = select("kueue_cluster_queue_resource_pending", _GPUS)
        for labels, waited in seconds(pending, "cluster_queue,resource"):
            part = mig_part(labels["resource"].partition("/mig-")[2], "")
            gpus["Kueue", labels.get("cluster_queue", "")] += waited * part
    for scheduler, series, label in counts:
        for labels, waited in seconds(series, f"{label},status"):
            jobs[scheduler, labels.get(label, "")] += waited
    waits = (QueueWait(*queue, waited, gpus.get(queue)) for queue, waited in jobs.items() if waited)
    return sorted(waits, key=lambda wait: (-(wait.gpu_seconds or 0), -wait.job_seconds, wait.name))
