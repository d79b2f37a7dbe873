"""An in-memory copy of the few facts that a sweep needs, fed by watches and lists."""

import json
import logging
import sys
import threading
from functools import lru_cache
from typing import Any, NamedTuple

from gpuwarden.api.inspection import Inspection
from gpuwarden.api.model import Json
from gpuwarden.api.names import GROUP
from gpuwarden.api.pods import GpuPod
from gpuwarden.api.terms import WorkloadClass
from gpuwarden.cache.snapshot import PodFacts, Snapshot
from gpuwarden.kube import resources
from gpuwarden.kube.client import ApiError, KubeApi
from gpuwarden.kube.objects import KubeObject
from gpuwarden.kube.resources import Resource
from gpuwarden.workloads.claims import read_claim
from gpuwarden.workloads.cpu_pods import read_cpu_pod
from gpuwarden.workloads.integrations import COMPANIONS
from gpuwarden.workloads.integrations.kueue import WORKLOADS as KUEUE_WORKLOADS
from gpuwarden.workloads.kinds import KINDS
from gpuwarden.workloads.kinds.base import Kind, Target
from gpuwarden.workloads.kinds.table import Kinds
from gpuwarden.workloads.kinds.volcano import POD_GROUPS, QUEUES
from gpuwarden.workloads.nodes import read_node
from gpuwarden.workloads.pods import controller_of, read_pod
from gpuwarden.workloads.queues import kueue, volcano
from gpuwarden.workloads.queues.kueue_workloads import read_workload

log = logging.getLogger(__name__)

_OWNERS = (resources.REPLICA_SETS, *KINDS)
NAMESPACED = (
    resources.WORKLOADS,
    resources.INSPECTIONS,
    resources.CLAIMS,
    resources.DISRUPTION_BUDGETS,
    *_OWNERS,
    *COMPANIONS,
    *kueue.LOCAL_QUEUES,
    POD_GROUPS,
)
WATCHED = (
    resources.POLICIES,
    resources.PAUSES,
    resources.NAMESPACES,
    resources.NODES,
    *NAMESPACED,
    *kueue.CLUSTER_WIDE,
    QUEUES,
)
_BUILT_IN_GROUPS = ("", "apps", "autoscaling", "batch", "policy", "resource.k8s.io", GROUP)
# The operator runs without these. Roles and CRDs from release 0.1.0 lack the last three.
_OPTIONAL = {resource for resource in WATCHED if resource.group not in _BUILT_IN_GROUPS} | {
    resources.CRON_JOBS,
    resources.PAUSES,
    resources.INSPECTIONS,
}
_REPLICA_SET = Kind(resources.REPLICA_SETS, WorkloadClass.SERVING)
_STATUS_TEXT = "statusText"
_LONGEST_SHARED = 100


class _Entry(NamedTuple):
    version: int
    namespace: str | None
    facts: Any
    """None marks a deletion, which keeps a late event or list from bringing the object back."""


class Store:
    def __init__(self, kinds: Kinds = KINDS) -> None:
        self.kinds = kinds
        self.watched = (*WATCHED, *kinds.custom)
        self.namespaces: frozenset[str] | None = None
        """The only ones whose objects are kept, if not all."""
        self.unavailable: dict[Resource, str] = {}
        """The optional kinds whose latest list failed, with the error. Replaced, never changed."""
        self._served: set[Resource] = set()
        self._lock = threading.Lock()
        self._objects: dict[Resource, dict[str, _Entry]] = {kind: {} for kind in self.watched}

    def restrict(self, namespaces: frozenset[str]) -> None:
        with self._lock:
            if namespaces != self.namespaces:
                self.namespaces = namespaces
                for resource, entries in self._objects.items():
                    kept = {
                        uid: entry for uid, entry in entries.items() if self.keeps(entry.namespace)
                    }
                    self._objects[resource] = kept

    def put(self, resource: Resource, body: Json) -> None:
        metadata = body["metadata"]
        uid, namespace = metadata["uid"], metadata.get("namespace")
        version, namespace = int(metadata["resourceVersion"]), namespace and sys.intern(namespace)
        if not self._is_news(resource, uid, version, namespace):
            return
        try:
            custom = self.kinds.custom.get(resource)
            body = {**body, "metadata": _with_shared_strings(metadata)}
            facts = custom.read(body) if custom else _facts(resource, body)
        except (KeyError, TypeError, ValueError, AttributeError):
            log.exception("cannot read %s %s", resource.kind, metadata.get("name"))
            return
        with self._lock:
            if self._is_news(resource, uid, version, namespace):
                self._objects[resource][uid] = _Entry(version, namespace, facts)

    def remove(self, resource: Resource, uid: str) -> None:
        with self._lock:
            if known := self._objects[resource].get(uid):
                self._objects[resource][uid] = known._replace(facts=None)

    def relist(
        self, kube: KubeApi, resource: Resource, namespace: str | None = None, **query: str
    ) -> None:
        """Also forgets whatever the list does not have."""
        with self._lock:
            entries = self._objects[resource].items()
            unconfirmed = {uid for uid, entry in entries if namespace in (None, entry.namespace)}
        try:
            if not self.is_superseded(resource):
                for body in kube.items(resource.path(namespace), **query):
                    unconfirmed.discard(body["metadata"]["uid"])
                    self.put(resource, body)
                self._served.add(resource)
        except ApiError as error:
            is_optional = resource in _OPTIONAL or resource in self.kinds.custom
            if error.status != 404 and error.status and is_optional:
                self._served.add(resource)
                self.unavailable = self.unavailable | {resource: str(error)}
                return
            # Other projects' CRDs come and go.
            if error.status != 404 or resource in (resources.WORKLOADS, resources.POLICIES):
                raise
            self._served.discard(resource)
        with self._lock:
            self.unavailable = {
                kind: why for kind, why in self.unavailable.items() if kind != resource
            }
            for uid in unconfirmed:
                self._objects[resource].pop(uid, None)

    def uids(self, resource: Resource) -> set[str]:
        with self._lock:
            entries = self._objects[resource].items()
            return {uid for uid, entry in entries if entry.facts is not None}

    def is_superseded(self, resource: Resource) -> bool:
        """Whether a version of the same kind that comes earlier in WATCHED is served."""
        earlier = self.watched[: self.watched.index(resource)]
        return any(
            kind.group_kind == resource.group_kind and kind in self._served for kind in earlier
        )

    def snapshot(self) -> Snapshot:
        with self._lock:
            facts = {
                resource: [entry.facts for entry in entries.values() if entry.facts]
                for resource, entries in self._objects.items()
            }
        return Snapshot(facts, self.unavailable, self.namespaces is not None, self.kinds)

    def keeps(self, namespace: str | None) -> bool:
        return self.namespaces is None or namespace is None or namespace in self.namespaces

    def _is_news(self, resource: Resource, uid: str, version: int, namespace: str | None) -> bool:
        known = self._objects[resource].get(uid)
        newer = known is None or (known.facts is not None and known.version < version)
        return newer and self.keeps(namespace)


# Bounded, since Python 3.12 never frees an interned string.
_shared_string = lru_cache(4096)(str)


def _with_shared_strings(value: Any) -> Any:
    """The pods of one job repeat nearly all of their metadata."""
    if isinstance(value, dict):
        return {
            _shared_string(key): inner if key == "managedFields" else _with_shared_strings(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_with_shared_strings(inner) for inner in value]
    is_short = isinstance(value, str) and len(value) <= _LONGEST_SHARED
    return _shared_string(value) if is_short else value


def _facts(resource: Resource, body: Json) -> object:
    metadata = body["metadata"]
    if resource == resources.PODS:
        pod = read_pod(body)
        # A LeaderWorkerSet's workers belong to their leader pod, which may have no GPU.
        may_lead = (controller_of(metadata) or {}).get("kind") == "StatefulSet"
        # One with DRA claims may turn out to hold no GPU.
        plain = None if pod and pod.gpus else read_cpu_pod(body)
        return PodFacts(KINDS[resource].read(body), pod, plain) if pod or may_lead else plain
    if resource in _OWNERS:
        return KINDS.get(resource, _REPLICA_SET).read(body)
    if resource in KUEUE_WORKLOADS:
        return read_workload(resource, body)
    if resource in kueue.RESOURCES:
        return kueue.read(resource, body)
    if resource in volcano.RESOURCES:
        return volcano.read(resource, body)
    if resource in COMPANIONS:
        return KubeObject(resource, KubeObject.slim(body))
    if resource == resources.NODES:
        return read_node(body)
    if resource == resources.NAMESPACES:
        return metadata["name"], metadata.get("labels", {})
    if resource == resources.INSPECTIONS:
        return Inspection.model_validate(body).without_stacks()
    if resource == resources.CLAIMS:
        return read_claim(body)
    if resource == resources.DISRUPTION_BUDGETS:
        return body
    slim = {**body, "metadata": KubeObject.slim(body, keep_spec=False)["metadata"]}
    if resource == resources.WORKLOADS:
        # It is seldom read, and as text takes a fifth of the memory.
        slim[_STATUS_TEXT] = json.dumps(slim.pop("status", {}))
    return slim


def status_text(workload: Json) -> str:
    """A GPUWorkload's status as JSON, whether it comes from a snapshot or from the API server."""
    return workload.get(_STATUS_TEXT) or json.dumps(workload.get("status", {}))


def read_snapshot(
    kube: KubeApi,
    kinds: Kinds,
    kind: Kind,
    namespace: str,
    name: str,
    *,
    as_far_as_allowed: bool = False,
) -> tuple[Target, Snapshot] | None:
    """A target and all that bears on a change to it, straight from the API server."""
    if (body := kube.find(kind.resource.path(namespace, name))) is None:
        return None
    store, target = Store(kinds), kind.read(body)
    store.put(kind.resource, body)
    selector = target.spec.get("selector") if kind.resource.group in ("apps", "batch") else None
    labels = ",".join(f"{k}={v}" for k, v in (selector or {}).get("matchLabels", {}).items())
    # Only a kind without a selector of its own can have other owners beneath it.
    beneath = (
        (resources.PODS, resources.REPLICA_SETS)
        if selector
        else ()
        if kind.resource == resources.PODS
        else (*_OWNERS, *kinds.custom)
    )
    beside = [other for other in COMPANIONS if target.owner or other not in resources.SCHEDULES]
    for resource in (*beneath, resources.CLAIMS, resources.DISRUPTION_BUDGETS, *beside):
        try:
            if resource.group_kind != kind.resource.group_kind:
                query = {"labelSelector": labels} if resource in beneath else {}
                store.relist(kube, resource, namespace, **query)
        except ApiError as error:
            if error.status != 403 or not as_far_as_allowed or resource == resources.PODS:
                raise
    snapshot = store.snapshot()
    return snapshot.current(target) or target, snapshot


def read_afresh(
    kube: KubeApi,
    kinds: Kinds,
    kind: Kind,
    namespace: str,
    name: str,
    *,
    as_far_as_allowed: bool = False,
) -> tuple[Target, list[GpuPod]] | None:
    found = read_snapshot(kube, kinds, kind, namespace, name, as_far_as_allowed=as_far_as_allowed)
    return found and (found[0], found[1].pods_of(found[0]))
