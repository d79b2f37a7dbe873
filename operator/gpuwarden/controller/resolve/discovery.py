"""Keeps one GPUWorkload for each GPU workload that has rules from anywhere else."""

import hashlib
import re
from dataclasses import replace
from itertools import islice

from gpuwarden.api import names
from gpuwarden.api.model import Json
from gpuwarden.cache.lookup import is_discovered
from gpuwarden.controller.resolve.workloads import Resolution
from gpuwarden.controller.services import Services, logging_api_errors
from gpuwarden.controller.state import Resolved
from gpuwarden.disruption.marks import NO_MARKS, lacks_marks, set_marks
from gpuwarden.kube.resources import WORKLOADS
from gpuwarden.plan.action_outcomes import action_under_way
from gpuwarden.workloads.kinds.base import Target

# So that a large fleet's first sweep does not keep the verdicts waiting.
_CREATED_PER_SWEEP = 2500
# The last is an unknown owner whose pods have gone.
_NOT_OURS = ("DuplicateTarget", "NotTopOwner", "ReservationPod", "UnsupportedKind")


def sync(resolution: Resolution, services: Services) -> Resolution:
    """Return it without the GPUWorkloads that were deleted. New ones join in the next sweep."""
    remaining = []
    for resolved in resolution.workloads:
        if _is_unwanted(resolved):
            _delete(resolved, resolution, services)
        else:
            remaining.append(resolved)
    for entry in resolution.memory.entries:
        if entry.workload and entry.target and entry.target.uid not in resolution.claims:
            _withdraw_warning(entry.target, resolution, services)
    created = _create_missing(resolution, services)
    # A trickle of new workloads can wait, or a busy cluster would be swept without pause.
    return replace(resolution, workloads=remaining, has_backlog=10 * created > len(remaining))


def _is_unwanted(resolved: Resolved) -> bool:
    if resolved.without_target:
        return resolved.without_target.reason in _NOT_OURS and is_discovered(resolved.workload)
    is_annotated = resolved.target and resolved.target.rule_annotations
    is_matched = resolved.policy or resolved.inherits_from or is_annotated
    # A stop that is under way still needs seeing through.
    return not (is_matched or action_under_way(resolved.actions.history)) and is_discovered(
        resolved.workload
    )


def _delete(resolved: Resolved, resolution: Resolution, services: Services) -> None:
    metadata = resolved.workload["metadata"]
    guard = {"preconditions": {key: metadata[key] for key in ("uid", "resourceVersion")}}
    with logging_api_errors(resolved):
        services.api.delete(WORKLOADS.path(resolved.namespace, resolved.name), guard)
        services.store.remove(WORKLOADS, metadata["uid"])
    if resolved.target:
        _withdraw_warning(resolved.target, resolution, services)


def _withdraw_warning(known: Target, resolution: Resolution, services: Services) -> None:
    target = resolution.snapshot.current(known)
    if (
        target is None
        or resolution.is_wanted(target)
        or names.UNDO_ANNOTATION in target.annotations
    ):
        return
    if lacks_marks(target, pods := resolution.snapshot.pods_of(target), NO_MARKS):
        with logging_api_errors(target):
            set_marks(services.writer, target, pods, NO_MARKS)


def _create_missing(resolution: Resolution, services: Services) -> int:
    snapshot = resolution.snapshot
    missing = (
        target
        for target in snapshot.gpu_owners()
        if target.uid not in resolution.claims
        and not (target.deleting or target.resource in snapshot.unavailable)
        and resolution.is_wanted(target)
    )
    taken = {
        (known["metadata"]["namespace"], known["metadata"]["name"]) for known in snapshot.workloads
    }

    def create(target: Target) -> bool:
        with logging_api_errors(f"{target.namespace}/{target}"):
            body = services.api.create(
                WORKLOADS.path(target.namespace), _workload_for(target, taken)
            )
            services.store.put(WORKLOADS, body)
            return True
        return False

    return sum(services.write_pool.map(create, islice(missing, _CREATED_PER_SWEEP)))


def _workload_for(target: Target, taken: set[tuple[str, str]]) -> Json:
    resource = target.resource
    stem = re.sub("[^a-z0-9]+", "-", f"{resource.kind}-{target.name}".lower())[:54].rstrip("-")
    digest = hashlib.sha256(target.uid.encode()).hexdigest()
    # Taking the name first must not keep a workload from being watched.
    while (target.namespace, f"{stem}-{digest[:8]}") in taken:
        digest = hashlib.sha256(digest.encode()).hexdigest()
    reference = {"apiVersion": resource.api_version, "kind": resource.kind, "name": target.name}
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": {
            "name": f"{stem}-{digest[:8]}",
            "labels": {names.DISCOVERED_LABEL: "true", **names.MANAGED_BY},
            "ownerReferences": [{**reference, "uid": target.uid}],
        },
        "spec": {"targetRef": reference},
    }
