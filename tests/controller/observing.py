"""The Observer alone, with no API server."""

from types import SimpleNamespace

from gpuwarden.controller.observe.observer import Observer
from gpuwarden.controller.state import Actions, Remembered, Resolved
from gpuwarden.usage.catalog import Catalog
from gpuwarden.workloads.kinds import kinds_called
from tests.support import manifests

(JOB,) = kinds_called("job")


def resolved_job(name, pods, status, rules):
    metadata = {"name": name, "namespace": "ml", "uid": name}
    target = JOB.read(manifests.target("Job") | {"metadata": metadata})
    known, actions = Remembered(status), Actions([], 0, None, (), None)
    return Resolved({"metadata": metadata}, known, actions, target, None, pods, rules, None, None)


def sweeper(telemetry, clock, workloads):
    """A function that observes the workloads once more."""
    settings = SimpleNamespace(
        step=telemetry.step,
        interval=30,
        usage_window=600,
        patience=60,
        catalog=Catalog(),
        namespace_selector=None,
        lag=0,
    )
    source = SimpleNamespace(telemetry=lambda: telemetry)
    observer = Observer(SimpleNamespace(settings=settings, source=source, clock=clock))
    pods = [pod for resolved in workloads for pod in resolved.pods]
    snapshot = SimpleNamespace(pods=pods, nodes=[], namespaces=["ml"], node_by_name={})
    return lambda: observer.observe(workloads, snapshot).workloads
