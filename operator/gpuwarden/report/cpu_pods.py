"""Finds past workloads' pods without GPUs, by going down from the owners of those with GPUs."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from gpuwarden.telemetry.history.kube_state import KubeState, Owner
from gpuwarden.telemetry.history.series_index import PodName

_Workload = TypeVar("_Workload")

# In an order in which none owns an earlier one.
_BETWEEN = ("Deployment", "ReplicaSet", "Job")


def find_cpu_pods(
    owners: Mapping[tuple[str, Owner], _Workload],
    gpu_pods: Collection[PodName],
    kube_state: KubeState,
) -> dict[PodName, _Workload]:
    """`owners` has the workload of each owner that is known, by namespace."""
    known = dict(owners)
    for kind in _BETWEEN:
        above = {key for key in known if key[1][0] not in _BETWEEN[_BETWEEN.index(kind) :]}
        for (namespace, name), owner in kube_state.owned_by(kind, above).items():
            known.setdefault((namespace, (kind, name)), known[namespace, owner])
    return {
        pod: known[pod[0], owner]
        for pod, owner in kube_state.owned_by("Pod", known.keys()).items()
        if pod not in gpu_pods
    }
