"""Kubernetes objects, as a --policy file holds them."""

from gpuwarden.api import names
from gpuwarden.api.times import format_time
from gpuwarden.sandbox.history import HOUR


def labelled(kind, name, namespace=None, **labels):
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace, "labels": labels}}


def gpu_action(start, namespace, target, hour, restored=None, deleted=None, **spec):
    """Its pods have gone at `hour` after `start`, a minute after it was taken."""
    hours = {"time": hour - 1 / 60, "completedAt": hour, "restoredAt": restored, "endedAt": deleted}
    times = {key: format_time(start + at * HOUR) for key, at in hours.items() if at is not None}
    usual = {"action": "Reclaim", "verdict": "Idle", "outcome": "Restored" if restored else "Done"}
    usual |= {"target": target, "targetUID": "1", "change": "suspend", "gpus": 1}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "GPUAction",
        "metadata": {"namespace": namespace, "name": f"{target.partition('/')[2]}-{hour}"},
        "spec": usual | times | spec,
    }
