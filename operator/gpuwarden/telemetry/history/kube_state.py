"""What kube-state-metrics recorded of pods: their requests, owners and labels."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from gpuwarden.api.pods import mig_part
from gpuwarden.telemetry import queries
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.attribution import pod_named
from gpuwarden.telemetry.columns import read_columns, windows
from gpuwarden.telemetry.history.series_index import PodName
from gpuwarden.telemetry.prometheus import Prometheus

Owner = tuple[str, str]
"""A kind and a name. The kind is empty for an object that has no owner."""
NO_OWNER: Owner = ("", "")

# Each is asked for under three labels, within VictoriaMetrics' 16 KiB for a query.
_NAMES_AT_ONCE = 70
_NAME_LABELS = {
    "Pod": "pod",
    "ReplicaSet": "replicaset",
    "Job": "job_name",
    "Deployment": "deployment",
    "StatefulSet": "statefulset",
}
# Deployments only from version 2.18.
_KINDS_WITH_OWNERS = ("Pod", "ReplicaSet", "Job", "Deployment")


@dataclass(frozen=True, slots=True)
class Request:
    uid: str
    scheduled: bool
    pending: bool
    gpus: int
    part: float
    shared: bool


class KubeState:
    def __init__(self, prometheus: Prometheus, since: int, until: int) -> None:
        self._prometheus = prometheus
        self._windows = list(windows(since, until))
        self._kinds: dict[str, str] = {}
        self.expect_kinds((*_NAME_LABELS, "CronJob", "DaemonSet", "Node", "Revision"))

    def expect_kinds(self, kinds: Iterable[str]) -> None:
        """These owners get their spelling back, from a store that has lost its case."""
        self._kinds |= {kind.lower(): kind for kind in kinds}

    def gpu_pods(self) -> set[PodName]:
        found = self._ever(queries.requesting_pods_query)
        return {name for labels in found if (name := pod_named(labels))}

    def requests(self, times: range) -> list[dict[PodName, Request]]:
        """For each step, the pods that had asked for GPUs and had not ended."""
        steps: list[dict[PodName, Request]] = [{} for _ in times]
        query = queries.requests_query(self._prometheus.matchers)
        for labels, column in read_columns(self._prometheus, query, times):
            if (name := pod_named(labels)) is None:
                continue
            resource = labels.get("resource", "")
            facts = (labels.get("uid", ""), "node" in labels, queries.NAME_LABEL in labels)
            part = mig_part(resource.partition("_mig_")[2], "") if "_mig_" in resource else 1.0
            made = {
                n: Request(*facts, int(n), part, resource.endswith("_shared"))
                for n in set(column)
                if n
            }
            for requests, count in zip(steps, column, strict=True):
                if count and not (name in requests and requests[name].scheduled):
                    requests[name] = made[count]
        return steps

    def owners(self, kind: str, objects: Collection[PodName]) -> dict[PodName, Owner]:
        """Empty for a kind whose owners it does not record."""
        if kind not in _KINDS_WITH_OWNERS:
            return {}
        found: dict[PodName, Owner] = {}
        for names in _batches(sorted({name for _, name in objects})):
            build = partial(queries.owners_query, _owner_metric(kind), _NAME_LABELS[kind], names)
            for name, owner in self._read_owners(kind, build):
                if name in objects and (owner != NO_OWNER or name not in found):
                    found[name] = owner
        return found

    def owned_by(self, kind: str, owners: Collection[tuple[str, Owner]]) -> dict[PodName, Owner]:
        """The objects of a kind that these owners control, each of which is in a namespace."""
        found: dict[PodName, Owner] = {}
        for names in _batches(sorted({owner[1] for _, owner in owners})):
            build = partial(_ever_query, _owner_metric(kind), [queries.one_of("owner_name", names)])
            for name, owner in self._read_owners(kind, build):
                if (name[0], owner) in owners:
                    found[name] = owner
        return found

    def _read_owners(
        self, kind: str, build: Callable[[int, str], str]
    ) -> Iterator[tuple[PodName, Owner]]:
        for labels in self._ever(build):
            name = _own(labels, "namespace"), _own(labels, _NAME_LABELS[kind])
            written = labels.get("owner_kind", "")
            owner = self._kinds.get(written, written), labels.get("owner_name", "")
            controls = labels.get("owner_is_controller") != "false"
            yield name, owner if controls and owner[0] not in ("", "<none>", "Node") else NO_OWNER

    def namespace_labels(self) -> dict[str, dict[str, str]]:
        """Only those that it was told to export, with `_` for each character of punctuation."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for labels in self._ever(partial(_ever_query, "kube_namespace_labels", [""])):
            found[_own(labels, "namespace")] |= _kubernetes_labels(labels)
        return found

    def labels(self, kind: str, objects: Collection[PodName]) -> dict[PodName, dict[str, str]]:
        """As for namespaces. Empty for a kind that it does not know."""
        found: dict[PodName, dict[str, str]] = defaultdict(dict)
        if kind in _NAME_LABELS:
            for name, labels in self._series(f"kube_{kind.lower()}_labels", kind, objects):
                found[name] |= _kubernetes_labels(labels)
        return found

    def images(self, pods: Collection[PodName]) -> dict[PodName, dict[str, str]]:
        """By container."""
        found: dict[PodName, dict[str, str]] = defaultdict(dict)
        for pod, labels in self._series("kube_pod_container_info", "Pod", pods):
            found[pod][_own(labels, "container")] = labels.get("image_spec") or labels.get(
                "image", ""
            )
        return found

    def service_accounts(self, pods: Collection[PodName]) -> dict[PodName, str]:
        found = self._series("kube_pod_service_account", "Pod", pods)
        return {pod: labels.get("service_account", "") for pod, labels in found}

    def _series(
        self, metric: str, kind: str, objects: Collection[PodName]
    ) -> Iterator[tuple[PodName, Labels]]:
        label = _NAME_LABELS[kind]
        for names in _batches(sorted({name for _, name in objects})):
            wanted = [queries.one_of(key, names) for key in queries.names_of(label)]
            for labels in self._ever(partial(_ever_query, metric, wanted)):
                if (name := (_own(labels, "namespace"), _own(labels, label))) in objects:
                    yield name, labels

    def _ever(self, build: Callable[[int, str], str]) -> Iterator[Labels]:
        """`build` takes the length of a window, and the matchers."""
        for window, end in self._windows:
            query = build(window, self._prometheus.matchers)
            yield from (series["metric"] for series in self._prometheus.query(query, end))


def _owner_metric(kind: str) -> str:
    return f"kube_{kind.lower()}_owner"


def _ever_query(metric: str, choices: Iterable[str], window: int, matchers: str) -> str:
    return " or ".join(f"max_over_time({metric}{{{matchers}{own}}}[{window}s])" for own in choices)


def _own(labels: Labels, name: str) -> str:
    """Where a scrape has renamed a label, the plain one is kube-state-metrics' own."""
    return next(filter(None, map(labels.get, queries.names_of(name))), "")


def _kubernetes_labels(labels: Labels) -> dict[str, str]:
    return {key[6:]: value for key, value in labels.items() if key.startswith("label_")}


def _batches(names: list[str]) -> Iterator[list[str]]:
    return (names[at : at + _NAMES_AT_ONCE] for at in range(0, len(names), _NAMES_AT_ONCE))
