"""The RBAC rules that the operator needs, and no more."""

from collections import defaultdict
from collections.abc import Iterator

from gpuwarden.api import names
from gpuwarden.api.model import Json
from gpuwarden.kube.resources import SCHEDULES
from gpuwarden.workloads.integrations import autoscalers, kueue
from gpuwarden.workloads.kinds import KINDS
from gpuwarden.workloads.kinds.table import Kinds
from gpuwarden.workloads.kinds.volcano import COMMANDS
from gpuwarden.workloads.queues import kueue as kueue_queues
from gpuwarden.workloads.queues import volcano

_WATCH = ("list", "watch")


def cluster_rules(dry_run: bool, kinds: Kinds = KINDS) -> list[Json]:
    grouped: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for group, resource, verbs in dict.fromkeys(_needs(dry_run, kinds)):
        grouped[group, verbs].append(resource)
    return [
        {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}
        for (group, verbs), resources in grouped.items()
    ]


def namespace_rules() -> list[Json]:
    """In the operator's own namespace: the action log, and the Leases of leader and digests."""
    leases = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"]}
    return [
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]},
        {**leases, "verbs": ["get", "create", "update"]},
    ]


def public_rules() -> list[Json]:
    """In kube-public, and only with custom kinds. RBAC cannot limit `create` to one name."""
    config_maps = {"apiGroups": [""], "resources": ["configmaps"]}
    return [
        {**config_maps, "verbs": ["create"]},
        {**config_maps, "resourceNames": [names.KINDS_CONFIG_MAP], "verbs": ["patch"]},
    ]


def everyones_rules() -> list[Json]:
    """In kube-public, for all users, so that their commands know the custom kinds."""
    named = {"resources": ["configmaps"], "resourceNames": [names.KINDS_CONFIG_MAP]}
    return [{"apiGroups": [""], **named, "verbs": ["get"]}]


def kind_verbs(dry_run: bool) -> tuple[str, ...]:
    return ("get", *_WATCH) if dry_run else ("get", *_WATCH, "patch")


def node_rules() -> list[Json]:
    """Only where a probe runs, and not in a dry run."""
    return [
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "patch"]},
        {"apiGroups": [""], "resources": ["nodes/status"], "verbs": ["patch"]},
    ]


def _needs(dry_run: bool, kinds: Kinds) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    yield from (
        ("", "namespaces", ("get", *_WATCH)),
        ("", "nodes", _WATCH),
        ("autoscaling", "horizontalpodautoscalers", _WATCH),
        ("resource.k8s.io", "resourceclaims", _WATCH),
        # One with no Deployment is a top owner, and gets the warning.
        ("apps", "replicasets", _WATCH if dry_run else (*_WATCH, "patch")),
        ("", "services", ("list",)),
        ("policy", "poddisruptionbudgets", _WATCH),
        *((kind.group, kind.plural, _WATCH) for kind in SCHEDULES),
        *((it.group, it.plural, _WATCH) for it in (*kueue_queues.RESOURCES, *volcano.RESOURCES)),
        (names.GROUP, names.PLURAL, ("get", *_WATCH, "create", "delete")),
        (names.GROUP, names.POLICY_PLURAL, _WATCH),
        (names.GROUP, names.PAUSE_PLURAL, _WATCH),
        (names.GROUP, names.ACTION_PLURAL, ("list", "create", "patch", "delete")),
        (names.GROUP, names.INSPECTION_PLURAL, (*_WATCH, "create", "patch", "delete")),
        (names.GROUP, f"{names.PLURAL}/status", ("patch",)),
        (names.GROUP, f"{names.POLICY_PLURAL}/status", ("patch",)),
        ("", "events", ("create",)),
    )
    verbs = kind_verbs(dry_run)
    changed = (*kinds, *kueue.WORKLOADS, autoscalers.SCALED_OBJECTS)
    yield from ((resource.group, resource.plural, verbs) for resource in changed)
    if not dry_run:
        yield from (
            ("", "pods/eviction", ("create",)),
            ("", "pods/resize", ("patch",)),
            ("", "pods/log", ("get",)),
            ("", "configmaps", ("create", "update")),
            (COMMANDS.group, COMMANDS.plural, ("create",)),
        )
