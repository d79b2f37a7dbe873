"""Puts each past workload in a group, such as its team, by the value of one label."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gpuwarden.errors import InputError
from gpuwarden.report.grouping import Workload
from gpuwarden.report.known_objects import KnownObjects
from gpuwarden.report.past_labels import KnownLabels, namespace_labels, pod_labels, workload_labels
from gpuwarden.telemetry.history.kube_state import KubeState
from gpuwarden.telemetry.history.series_index import PodName

_NAME = "[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_GROUP_BY = re.compile(rf"(?:(namespace|workload):)?((?:[-a-z0-9.]{{1,253}}/)?{_NAME})")


class GroupBy(NamedTuple):
    label: str
    source: str | None = None
    """`namespace` or `workload`. None is the workload's label, else its namespace's."""

    @classmethod
    def parse(cls, text: str) -> "GroupBy":
        if not (match := _GROUP_BY.fullmatch(text)):
            raise InputError(
                f"--group-by {text[:80]!r} must be the key of a label, such as team, "
                "namespace:team or workload:example.org/project"
            )
        return cls(match[2], match[1])

    def __str__(self) -> str:
        return f"{self.source}:{self.label}" if self.source else self.label


class Groups(NamedTuple):
    of: dict[Workload, str]
    """Only the workloads that have the label."""
    unknown: set[Workload]
    """Those that may have had it, but whose labels nothing has kept."""


def find_groups(
    by: GroupBy, owners: Mapping[PodName, Workload], objects: KnownObjects, kube_state: KubeState
) -> Groups:
    keys, left = [by.label], set(owners.values())
    found: dict[Workload, str] = {}
    known: set[Workload] = set()

    def take(workload: Workload, labels: KnownLabels) -> None:
        if by.label in labels:
            known.add(workload)
        if value := labels.get(by.label):
            found.setdefault(workload, value)
            left.discard(workload)

    if by.source != "namespace":
        for workload, labels in workload_labels(set(left), keys, objects, kube_state).items():
            take(workload, labels)
        # kube-state-metrics has no labels for other projects' kinds, but it has their pods'.
        pods = {pod for pod, workload in owners.items() if workload in left}
        for pod, labels in sorted(pod_labels(pods, keys, kube_state).items()):
            take(owners[pod], labels)
    if by.source != "workload":
        of_namespaces = namespace_labels({it.namespace for it in left}, keys, objects, kube_state)
        for workload in list(left):
            take(workload, of_namespaces[workload.namespace])
    return Groups(found, left - known)


def why_no_groups(by: GroupBy, objects: KnownObjects) -> str:
    holders = by.source or "workload or namespace"
    if objects.problem:
        cluster = f"and the cluster could not be read: {objects.problem}"
    elif objects.has_asked_cluster:
        cluster = "and nothing in the cluster that used GPUs has it. Check its spelling"
    else:
        cluster = "and no cluster was read. Give --context to read it from there"
    return (
        f"--group-by: no {holders} is known to have the label {by.label}. kube-state-metrics has "
        f"not recorded it, {cluster}. {_how_to_record(by)}"
    )


def group_notes(by: GroupBy, groups: Groups, only: str | None) -> list[str]:
    if only and only not in groups.of.values():
        return [f"No workload with the label {by.label}={only} had or asked for a GPU."]
    if not groups.unknown:
        return []
    if only:
        return [f"Workloads whose label {by.label} is not known any more are left out."]
    return [
        f"The label {by.label} is not known for {len(groups.unknown)} workload(s), such as "
        f"{min(map(str, groups.unknown))}, so they count as having none. {_how_to_record(by)}."
    ]


def _how_to_record(by: GroupBy) -> str:
    resources = {"namespace": ["namespaces"], "workload": ["pods"], None: ["namespaces", "pods"]}
    allowed = ",".join(f"{resource}=[{by.label}]" for resource in resources[by.source])
    return f"To record it from now on, give kube-state-metrics --metric-labels-allowlist={allowed}"
