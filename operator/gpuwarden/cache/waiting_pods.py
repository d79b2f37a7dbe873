"""Reads why a workload's GPU pods do not run, with the rights of whoever asks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuwarden.api.model import Json
from gpuwarden.kube.client import KubeApi
from gpuwarden.kube.resources import PODS


class WaitingPod(NamedTuple):
    name: str
    reason: str
    message: str


def read_waiting_pods(api: KubeApi, names: Iterable[str]) -> Iterator[WaitingPod]:
    for name in names:
        status = (api.find(PODS.path(api.namespace, name)) or {}).get("status", {})
        if cause := next(_causes(status), None):
            yield WaitingPod(name, cause.get("reason", ""), cause.get("message", ""))


def _causes(status: Json) -> Iterator[Json]:
    """In the order in which they hold a pod up: the scheduler, init containers, containers."""
    for condition in status.get("conditions", ()):
        if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
            yield condition
    for report in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if waiting := report.get("state", {}).get("waiting"):
            yield waiting
