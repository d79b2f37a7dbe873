"""A real API server and Prometheus that hold the fleet, and the real operator on them."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from benchmarks.measuring import wait_for_compaction
from benchmarks.scale.audit import AuditLog
from benchmarks.scale.fleet import Fleet
from benchmarks.scale.objects import JOBS, create_backlog, create_bystanders, create_fleet
from benchmarks.scale.samples import Samples
from gpuwarden.api import names
from gpuwarden.api.crd import all_crds
from gpuwarden.api.model import Json
from gpuwarden.kube.resources import EVENTS, LEASES, POLICIES, WORKLOADS
from gpuwarden.sandbox.binaries import fetch_servers
from gpuwarden.sandbox.control_plane import start_api_server
from gpuwarden.sandbox.processes import Processes, free_ports
from gpuwarden.sandbox.sandbox import CRDS, Sandbox, start_prometheus

_AHEAD = 40 * 60


@dataclass(frozen=True)
class Bed:
    fleet: Fleet
    box: Sandbox
    audit: AuditLog
    samples: Samples
    started: float

    def add_bystanders(self) -> None:
        create_bystanders(self.box.api, self.fleet, time.time())
        self.samples.add_hosts(self.fleet.bystanders)

    def make_busy(self) -> None:
        """Pods wait, and half of the idle Jobs would be reclaimed if that helped them."""
        create_backlog(self.box.api, self.fleet, self.started)
        names = {"key": "kubernetes.io/metadata.name", "values": self.fleet.held_namespaces}
        spec = {
            "priority": 1,
            "namespaceSelector": {"matchExpressions": [{**names, "operator": "In"}]},
            "idle": {"after": "30m", "action": "Reclaim", "when": "OnDemand"},
            "notice": "1s",
        }
        self._create_policy("on-demand", spec)

    def hand_over(self) -> None:
        """The operator goes, and leaves the Lease free, as it does on SIGTERM."""
        self.box.processes.kill("operator")
        self.box.api.delete(LEASES.path(self.box.api.namespace))

    def write_samples_ahead(self) -> None:
        self.samples.extend(_AHEAD)
        wait_for_compaction(self.box.prometheus_url)

    def as_if_just_installed(self, idle_after: str) -> None:
        api = self.box.api
        api.delete(POLICIES.path())
        for namespace in {job.namespace for job in self.fleet.jobs}:
            api.delete(WORKLOADS.path(namespace))
            api.delete(EVENTS.path(namespace))
        unwarned = {"metadata": {"annotations": dict.fromkeys(names.VERDICT_ANNOTATIONS)}}
        for job in (job for job in self.fleet.jobs if job.pods[0].idle):
            api.patch(JOBS.path(job.namespace, job.name), unwarned)
        self._create_policy("all", {"idle": {"after": idle_after}})
        self.write_samples_ahead()

    def _create_policy(self, name: str, spec: Json) -> None:
        head = {"apiVersion": POLICIES.api_version, "kind": POLICIES.kind}
        self.box.api.create(POLICIES.path(), {**head, "metadata": {"name": name}, "spec": spec})


@contextmanager
def bed_for(fleet: Fleet, hours: float) -> Iterator[Bed]:
    """`hours` is the age of the pods, and the length of their history."""
    programs, started = fetch_servers(), time.time() - hours * 3600
    with closing(Processes()) as processes:
        audit = AuditLog(processes.folder)
        api = start_api_server(processes, programs, **audit.flags)
        url = start_prometheus(processes, programs, [], "--web.enable-lifecycle")
        for crd in all_crds():
            api.create(CRDS.path(), crd)
        print(f"Loading {fleet.gpus} GPUs with {hours:g} hours of history", file=sys.stderr)
        create_fleet(api, fleet, started)
        samples = Samples(url, fleet, started)
        samples.extend(0)
        box = Sandbox(api, processes, programs, url, *free_ports(2))
        yield Bed(fleet, box, audit, samples, started)
