"""Gathers the labels to select and group by, and keeps "absent" apart from "not known"."""

import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from gpuwarden.report.grouping import Workload
from gpuwarden.report.known_objects import KnownObjects, Metadata
from gpuwarden.telemetry.history.kube_state import KubeState
from gpuwarden.telemetry.history.series_index import PodName
from gpuwarden.workloads.kinds import KINDS

KnownLabels = Mapping[str, str | None]
"""None for a label that the object is known to lack. One that is not known has no entry."""

_Key = TypeVar("_Key")


def namespace_labels(
    names: Collection[str], keys: Collection[str], objects: KnownObjects, kube_state: KubeState
) -> dict[str, KnownLabels]:
    if not keys:
        return {}
    recorded = _from_prometheus(kube_state.namespace_labels(), keys)
    return {
        name: _from_object(objects.namespace(name), keys) or recorded.get(name, {})
        for name in names
    }


def workload_labels(
    workloads: Collection[Workload],
    keys: Collection[str],
    objects: KnownObjects,
    kube_state: KubeState,
) -> dict[Workload, KnownLabels]:
    if not keys:
        return {}
    found: dict[Workload, KnownLabels] = {}
    for kind in {workload.kind for workload in workloads}:
        alike = {(w.namespace, w.name): w for w in workloads if w.kind == kind}
        recorded = _from_prometheus(kube_state.labels(kind or "", alike.keys()), keys)
        for name, workload in alike.items():
            found[workload] = _from_object(_object_of(workload, objects), keys) or recorded.get(
                name, {}
            )
    return found


def pod_labels(
    pods: Collection[PodName], keys: Collection[str], kube_state: KubeState
) -> dict[PodName, KnownLabels]:
    return _from_prometheus(kube_state.labels("Pod", pods), keys)


def _object_of(workload: Workload, objects: KnownObjects) -> Metadata | None:
    """One of unknown kind is the top owner of that name, if there is just one."""
    if workload.kind:
        return objects.find(workload.kind, workload.namespace, workload.name)
    kinds = {resource.kind for resource in KINDS}
    namesakes = (objects.find(kind, workload.namespace, workload.name) for kind in kinds)
    tops = [found for found in namesakes if found and found.owner[0] in ("", "CronJob")]
    return tops[0] if len(tops) == 1 else None


def _from_object(metadata: Metadata | None, keys: Collection[str]) -> KnownLabels:
    return {} if metadata is None else {key: (metadata.labels or {}).get(key) for key in keys}


def _from_prometheus(
    recorded: Mapping[_Key, Mapping[str, str]], keys: Collection[str]
) -> dict[_Key, KnownLabels]:
    """kube-state-metrics exports only the labels that it is told to. So one that no object has
    may be absent or may be left out, and is not known."""
    exported = {label for labels in recorded.values() for label in labels}
    spelling = {key: spelt for key in keys if (spelt := _spelt(key)) in exported}
    return {
        name: {key: labels.get(spelt) for key, spelt in spelling.items()}
        for name, labels in recorded.items()
    }


def _spelt(key: str) -> str:
    return re.sub("[^a-z0-9_]", "_", re.sub("([a-z0-9])([A-Z])", r"\1_\2", key).lower())
