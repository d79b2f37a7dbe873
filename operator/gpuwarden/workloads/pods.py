"""Reads Pods."""

import math
import sys
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from kubernetes.utils.quantity import parse_quantity

from gpuwarden.api.model import Json
from gpuwarden.api.names import GROUP
from gpuwarden.api.nodes import SAMPLE_LAG
from gpuwarden.api.pods import GpuContainer, GpuPod, PodState, is_gpu
from gpuwarden.api.times import parse_time

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_LONGEST_PROBE = 600
_KUBEFLOW_INDEX = "training.kubeflow.org/replica-index"
_RANK_LABELS = (
    "batch.kubernetes.io/job-completion-index",
    "apps.kubernetes.io/pod-index",
    _KUBEFLOW_INDEX,
    "volcano.sh/task-index",
)
# Each is a label or an annotation: Kueue's, the coscheduling plugin's and Volcano's.
_POD_GROUPS = (
    "kueue.x-k8s.io/pod-group-name",
    "scheduling.x-k8s.io/pod-group",
    "scheduling.k8s.io/group-name",
)
_GPU_GROUP = "runai-gpu-group"
_FRACTION, _GPU_MEMORY = "gpu-fraction", "gpu-memory"


@lru_cache(4096)
def amount_of(resource: str, quantity: str | int) -> int:
    """Millicores for CPU, and whole units for the rest."""
    exact: Decimal = parse_quantity(quantity)  # type: ignore[no-untyped-call]
    return math.ceil(exact * 1000 if resource == "cpu" else exact)


def amounts_of(resources: Json) -> dict[str, int]:
    return {sys.intern(name): amount_of(name, quantity) for name, quantity in resources.items()}


def gpu_resources(container: Json) -> dict[str, int]:
    limits = container.get("resources", {}).get("limits", {})
    counts = {n: int(_quantity(v) or 0) for n, v in limits.items() if is_gpu(n)}
    return {name: count for name, count in counts.items() if count}


def pod_resources(spec: Json) -> Counter[str]:
    """As the scheduler counts: init containers take turns, and sidecars run beside the rest."""
    lasting: Counter[str] = Counter()
    passing: Counter[str] = Counter()
    for container in spec.get("containers", ()):
        lasting.update(gpu_resources(container))
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            lasting.update(gpu_resources(container))
        else:
            passing |= Counter(gpu_resources(container))
    return lasting | passing


def host_request(spec: Json, resource: str) -> int:
    """A pod's CPU or memory, by the same rules."""

    def asked(holder: Json) -> int:
        sides = holder.get("resources", {})
        # The API server copies a limit to a missing request in a pod, but not in a template.
        default = sides.get("limits", {}).get(resource, 0)
        return amount_of(resource, sides.get("requests", {}).get(resource, default))

    sidecars = peak = 0
    for container in spec.get("initContainers", ()):
        peak = max(peak, sidecars + asked(container))
        sidecars += asked(container) if container.get("restartPolicy") == "Always" else 0
    containers = max(peak, sidecars + sum(map(asked, spec.get("containers", ()))))
    overhead = amount_of(resource, spec.get("overhead", {}).get(resource, 0))
    return (asked(spec) or containers) + overhead


def read_template(template: Json) -> GpuPod:
    """A pod that does not exist yet, with what decides where it fits."""
    spec = template.get("spec", {})
    resources = dict(pod_resources(spec))
    return GpuPod(
        name="",
        uid="",
        gpus=sum(resources.values()),
        state=PodState.UNSCHEDULED,
        resources=resources,
        placement=_constraints(spec),
        cpu=host_request(spec, "cpu"),
        memory=host_request(spec, "memory"),
    )


def may_use_gpus(spec: Json) -> bool:
    return bool(pod_resources(spec) or spec.get("resourceClaims"))


def controller_of(metadata: Json) -> Json | None:
    return next((ref for ref in metadata.get("ownerReferences", ()) if ref.get("controller")), None)


def read_pod(pod: Json) -> GpuPod | None:
    """None for a pod that asks for no GPU. Those in DRA claims are not counted yet."""
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    fraction = None if may_use_gpus(spec) else _fraction(labels, annotations)
    if not (fraction or may_use_gpus(spec)):
        return None
    # By the namespace too, which a tenant who wants to be passed over cannot choose.
    reserves = _GPU_GROUP in labels and "reservation" in metadata["namespace"] and not fraction
    resources = dict(pod_resources(spec))
    users = [
        container
        for container in (*spec.get("initContainers", ()), *spec["containers"])
        if gpu_resources(container) or container.get("resources", {}).get("claims")
    ] or (spec["containers"] if fraction else [])
    reports = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    own_reports = [r for r in reports if r["name"] in {container["name"] for container in users}]
    conditions = {c["type"]: c for c in status.get("conditions", ()) if c["status"] == "True"}
    state = _state(spec, status, own_reports)
    started = parse_time(
        status.get("startTime")
        or conditions.get("PodScheduled", {}).get("lastTransitionTime")
        or metadata["creationTimestamp"]
    )
    ready = conditions.get("Ready")
    restarted_at, previous_run = _latest_restart(own_reports)
    return GpuPod(
        name=metadata["name"],
        uid=metadata["uid"],
        namespace=metadata["namespace"],
        gpus=1 if fraction else sum(resources.values()),
        resources=resources,
        claims=_claim_names(spec, status),
        placement=_placement(spec, status),
        cpu=host_request(spec, "cpu"),
        memory=host_request(spec, "memory"),
        state=state,
        started=started,
        running_since=_latest([r for r in own_reports if not r.get("restartCount")], "running", 0),
        has_crashed=any(report.get("restartCount") for report in own_reports),
        restarted_at=restarted_at,
        previous_run=previous_run,
        probed_until=_probed_until(spec, status),
        ended=_latest(reports, "terminated", started) if state is PodState.ENDED else None,
        node=spec.get("nodeName"),
        rank=_rank(labels, users),
        shares_gpus=bool(fraction) or any(name.endswith(".shared") for name in resources),
        gpu_group=labels.get(_GPU_GROUP) if fraction or reserves else None,
        reserves_gpu=reserves,
        sees_all_gpus=any(map(_sees_all_gpus, users)),
        host_network=spec.get("hostNetwork", False),
        gpu_part=fraction or 1.0,
        ready_since=(_time(ready.get("lastTransitionTime")) or started) if ready else None,
        delete_by=_time(metadata.get("deletionTimestamp")),
        resizing=_is_resizing(users, own_reports, conditions),
        guaranteed=status.get("qosClass") == "Guaranteed",
        deletion_cost=annotations.get(DELETION_COST),
        owner_uid=(controller_of(metadata) or {}).get("uid"),
        labels=labels,
        annotations={k: v for k, v in annotations.items() if k.startswith(f"{GROUP}/")},
        group=_group(annotations | labels, metadata["uid"]),
        containers=tuple(_container(c, own_reports) for c in users if c in spec["containers"]),
    )


def _fraction(labels: Json, annotations: Json) -> float | None:
    """KAI and Run:ai give a pod part of a GPU by an annotation, and label it once they have."""
    if _GPU_GROUP not in labels or annotations.keys().isdisjoint((_FRACTION, _GPU_MEMORY)):
        return None
    with suppress(ValueError):
        if 0 < (asked := float(annotations.get(_FRACTION, 1))) <= 1:
            return asked
    return 1.0


def _sees_all_gpus(container: Json) -> bool:
    every = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}
    is_privileged = container.get("securityContext", {}).get("privileged", False)
    return bool(is_privileged) or every in container.get("env", ())


def _rank(labels: Json, containers: list[Json]) -> int | None:
    texts = [labels.get(key, "") for key in _RANK_LABELS]
    # Beside a master, a PyTorchJob's worker 0 has rank 1. Only the variable shows that.
    if _KUBEFLOW_INDEX in labels:
        variables = (variable for container in containers for variable in container.get("env", ()))
        texts[:0] = [
            variable.get("value", "") for variable in variables if variable["name"] == "RANK"
        ]
    return next((int(text) for text in texts if text.isdecimal()), None)


def _group(marks: Json, uid: str) -> str | None:
    # Volcano gives a pod that has no group one of its own.
    names = (marks[key] for key in _POD_GROUPS if key in marks)
    return next((name for name in names if name != f"podgroup-{uid}"), None)


def _latest_restart(reports: list[Json]) -> tuple[float, tuple[float, float]]:
    restarts = [(0.0, (0.0, 0.0))]
    for report in (report for report in reports if report.get("restartCount")):
        run = report.get("state", {}).get("running", {})
        last = report.get("lastState", {}).get("terminated", {})
        start, end = (_time(last.get(key)) or 0 for key in ("startedAt", "finishedAt"))
        restarts.append((_time(run.get("startedAt")) or 0, (start, end)))
    return max(restarts)


def _claim_names(spec: Json, status: Json) -> tuple[str, ...]:
    entries = (*spec.get("resourceClaims", ()), *status.get("resourceClaimStatuses", ()))
    return tuple(
        sorted({entry["resourceClaimName"] for entry in entries if "resourceClaimName" in entry})
    )


def _placement(spec: Json, status: Json) -> Json | None:
    """A pod that is gated, or that the scheduler has not tried yet, is not waiting for GPUs."""
    refused = any(
        condition.get("reason") == "Unschedulable" for condition in status.get("conditions", ())
    )
    return None if spec.get("nodeName") or not refused else _constraints(spec)


def _constraints(spec: Json) -> Json:
    return {key: spec[key] for key in ("nodeSelector", "affinity", "tolerations") if key in spec}


def _probed_until(spec: Json, status: Json) -> float:
    """The probe as an init container runs on the pod's own GPUs, under the pod's labels."""
    probes = {
        container["name"]
        for container in spec.get("initContainers", ())
        if "gpuwarden-probe"
        in f"{container['name']} {container.get('image')} {container.get('command')}"
    }
    until = 0.0
    for report in (
        report for report in status.get("initContainerStatuses", ()) if report["name"] in probes
    ):
        running, ended = (report.get("state", {}).get(key, {}) for key in ("running", "terminated"))
        if ended.get("exitCode") == 0:
            until = max(until, (_time(ended.get("finishedAt")) or 0) + SAMPLE_LAG)
        # One that fails again and again must not keep the pod from being judged.
        elif running and not report.get("restartCount"):
            until = max(until, (_time(running.get("startedAt")) or 0) + _LONGEST_PROBE)
    return until


def _state(spec: Json, status: Json, reports: list[Json]) -> PodState:
    if status.get("phase") in ("Succeeded", "Failed"):
        return PodState.ENDED
    if not spec.get("nodeName"):
        return PodState.UNSCHEDULED
    waiting = [report for report in reports if "waiting" in report.get("state", {})]
    if any(report["state"]["waiting"].get("reason") == "CrashLoopBackOff" for report in waiting):
        return PodState.CRASH_LOOPING
    if reports and waiting == reports and not any(r.get("restartCount") for r in reports):
        return PodState.NEVER_STARTED
    return PodState.RUNNING


def _latest(reports: list[Json], state: str, default: float) -> float:
    key = "startedAt" if state == "running" else "finishedAt"
    times = (_time(report.get("state", {}).get(state, {}).get(key)) for report in reports)
    return max(filter(None, times), default=default)


def _is_resizing(containers: list[Json], reports: list[Json], conditions: Json) -> bool:
    wanted = {container["name"]: _cpu(container, "limits") for container in containers}
    return bool(conditions.keys() & {"PodResizePending", "PodResizeInProgress"}) or any(
        _cpu(report, "limits") not in (None, wanted[report["name"]]) for report in reports
    )


def _container(container: Json, reports: list[Json]) -> GpuContainer:
    report = next((report for report in reports if report["name"] == container["name"]), {})
    restarts = {"resourceName": "cpu", "restartPolicy": "RestartContainer"}
    return GpuContainer(
        container["name"],
        _cpu(container, "requests"),
        _cpu(container, "limits"),
        restarts in container.get("resizePolicy", ()),
        _cpu(report, "limits"),
    )


def _cpu(container: Json, side: str) -> float | None:
    return _quantity(container.get("resources", {}).get(side, {}).get("cpu"))


def _quantity(text: str | None) -> float | None:
    return None if text is None else float(parse_quantity(text))  # type: ignore[no-untyped-call]


def _time(text: str | None) -> float | None:
    return parse_time(text) if text else None
