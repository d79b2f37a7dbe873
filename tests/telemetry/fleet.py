"""An hour of a small fleet, as each kind of collector or store would keep it."""

import json
from functools import cache

import numpy as np

from gpuwarden.api.pods import GpuContainer, GpuPod
from gpuwarden.api.times import format_time, parse_time
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.verdicts import judge
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import series
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.scope import Scope
from tests.support.simulation import rules

START, STEP = int(parse_time("2025-03-03")), 30
END = START + HOUR
_TIMES = np.arange(START + STEP - 1, END, STEP)
_IDLE = [(0, "work"), (0.2, "idle")]
_PODS = [
    Pod("ml", "idle-x2k4z", ("Job", "idle"), "big", [0], _IDLE, 1),
    Pod("ml", "busy-b7qwd", ("RayCluster", "busy"), "big", [1], [(0, "work")], 1),
    Pod("ml", "served-0", ("StatefulSet", "served"), "small", [0], _IDLE, 1),
]
_NODES = [Node("big", gpus=3), Node("small", gpus=1, model="Tesla T4")]
_SLICES = {"resting-slice": ("1", "1g.10gb", 0), "busy-slice": ("2", "3g.40gb", 0.5)}
PODS = [
    GpuPod(name, name, 1, START, namespace="ml", containers=(GpuContainer("main", 2, 2),))
    for name in (*(pod.name for pod in _PODS), *_SLICES)
]
VERDICTS = {
    "idle-x2k4z": "Idle",
    "busy-b7qwd": "Working",
    "served-0": "Idle",
    "resting-slice": "Idle",
    "busy-slice": "Working",
}
COUNTER = "Train_Steps_total"


def _as_scraped():
    yield from Past(START, 1, STEP, _NODES, _PODS).series()
    board = {"UUID": "GPU-mig", "gpu": "0", "modelName": "NVIDIA A100-SXM4-80GB", "job": "gpus"}
    board |= {"namespace": "monitoring", "pod": "agent-mig", "exported_namespace": "ml"}
    for name, (instance, profile, activity) in _SLICES.items():
        labels = board | {"exported_pod": name, "GPU_I_ID": instance, "GPU_I_PROFILE": profile}
        for field in ("GR_ENGINE", "DRAM"):
            yield series(f"DCGM_FI_PROF_{field}_ACTIVE", labels, _TIMES, activity)
    yield series(COUNTER, {"namespace": "ml", "pod": "busy-b7qwd"}, _TIMES, _TIMES - START)
    yield series("gpuwarden_freed_gpu_seconds_total", {}, _TIMES, _TIMES - START)
    yield series("gpuwarden_actions_total", {"action": "Restart"}, _TIMES, _TIMES > START + 600)


def _own(labels):
    """The workload's labels, as if no scrape had added the exporter's."""
    own = {k.removeprefix("exported_"): v for k, v in labels.items() if k.startswith("exported_")}
    target = ("namespace", "pod") if "UUID" in labels else ()
    return {k: v for k, v in labels.items() if k not in target and "exported_" not in k} | own


def _open_telemetry(labels):
    moved = ("namespace", "pod", "container")
    return {f"k8s_{k}_name" if k in moved else k: v for k, v in _own(labels).items()}


def _open_telemetry_target(labels):
    """The collector keeps the workload's labels, and adds those of the pod that it scraped."""
    if "UUID" not in labels:
        return labels
    return _own(labels) | {"k8s_namespace_name": "monitoring", "k8s_pod_name": labels["pod"]}


def _exported_namespace(labels):
    """The scrape sets only `namespace`."""
    own = _own(labels)
    return own | {"namespace": "monitoring", "exported_namespace": own.get("namespace", "")}


def _lower_case(labels):
    return {name.lower(): value.lower() for name, value in labels.items()}


SHAPES = {
    "usual": dict,
    "opentelemetry": _open_telemetry,
    "opentelemetry-target": _open_telemetry_target,
    "exported-namespace": _exported_namespace,
    "lower-case": _lower_case,
}


@cache
def in_every_shape():
    """Each has its name as the label `shape`. In `caseless`, metric names are in lower case too."""
    scraped = list(_as_scraped())
    return [
        *(
            one._replace(labels=relabel(one.labels) | {"shape": shape})
            for shape, relabel in SHAPES.items()
            for one in scraped
        ),
        *(
            one._replace(
                name=one.name.lower(), labels=_lower_case(one.labels) | {"shape": "caseless"}
            )
            for one in scraped
        ),
    ]


def live_steps(prometheus, scope=None):
    telemetry = LiveTelemetry(prometheus, STEP)
    return list(telemetry.steps(START + STEP, END, PODS, {COUNTER}, scope=scope))


def last_step_by_board(prometheus):
    """As it is read just before an action."""
    telemetry = LiveTelemetry(prometheus, STEP)
    boards = telemetry.boards_of(PODS, END, 120, Scope.namespaces(PODS))
    scope = Scope.boards(PODS, set().union(*boards.values()))
    return next(telemetry.steps(END, END, PODS, {COUNTER}, scope=scope))


def verdicts(steps):
    timelines = {pod.name: Timeline(rules(), STEP) for pod in PODS}
    for step in steps:
        for pod in PODS:
            timelines[pod.name].observe(step, [pod])
    return {pod.name: judge(timelines[pod.name], [pod]).verdict for pod in PODS}


def past(gpuwarden, command, url, *flags, since=START):
    """What `backtest` or `report` finds, less what tells one run from another."""
    span = ("--since", format_time(since), "--until", format_time(END))
    result = gpuwarden(command, "--prometheus-url", url, *span, *flags, "-o", "json")
    assert (result.code, result.err) == (0, "")
    found = json.loads(result.out)
    return {key: value for key, value in found.items() if key not in ("source", "generatedAt")}
