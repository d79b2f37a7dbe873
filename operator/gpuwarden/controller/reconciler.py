"""One sweep over every GPUWorkload. Each stage takes the values of the one before (see state.py).

Each field of the reconciler has one owner. It replaces `memory` and `policies` whole. The others
are stages that keep a cache of their own, which docs/architecture.md lists.
"""

from gpuwarden.controller.act import follow_up
from gpuwarden.controller.act.actor import Actor
from gpuwarden.controller.act.decide import decide
from gpuwarden.controller.act.inspections import Inspections
from gpuwarden.controller.act.nodes import NodeKeeper
from gpuwarden.controller.act.restorer import restore_all
from gpuwarden.controller.observe.observer import Observer
from gpuwarden.controller.publish import publisher, warnings
from gpuwarden.controller.publish.archive import Archive
from gpuwarden.controller.publish.fleet import FleetReport
from gpuwarden.controller.resolve import discovery
from gpuwarden.controller.resolve.memory import Memory
from gpuwarden.controller.resolve.workloads import resolve
from gpuwarden.controller.services import Services
from gpuwarden.plan.policies import Policies
from gpuwarden.telemetry.prometheus import TelemetryError


class Reconciler:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._memory = Memory()
        self._policies = Policies([], {})
        self._observer = Observer(services)
        self._inspections = Inspections(services)
        self._nodes = NodeKeeper(services)
        self._actor = Actor(services, self._observer)
        self._archive = Archive(services)
        self._report = FleetReport(services)
        self.has_backlog = False
        """Whether the last sweep left work that only waits for the next."""

    def sweep(self) -> TelemetryError | None:
        """Return what kept the GPUs from being seen, if anything did."""
        services, snapshot = self._services, self._services.store.snapshot()
        self._policies = self._policies.updated(snapshot.policies, snapshot.namespaces)

        resolution = discovery.sync(resolve(snapshot, self._policies, self._memory), services)
        resolved = follow_up.follow_all(resolution.workloads, snapshot, services)
        observation = restore_all(self._observer.observe(resolved, snapshot), services)
        observation = self._inspections.update(observation, snapshot)
        self._nodes.tend(snapshot.nodes)
        decisions = decide(observation, snapshot, self._nodes, services)
        outcomes = warnings.deliver(self._actor.act(decisions, snapshot), services)
        remembered = publisher.publish(outcomes, services)
        self._archive.update(outcomes, snapshot)

        self._memory = resolution.remember(remembered)
        self._report.update(resolution, observation, remembered)
        is_preparing = any(outcome.is_preparing for outcome in outcomes)
        is_reading = observation.awaiting_history > 0
        self.has_backlog = is_preparing or resolution.has_backlog or is_reading
        return observation.failure

    def refresh_figures(self, until: float) -> None:
        """New usage figures are never urgent, so they are written between sweeps."""
        self._memory = Memory(publisher.save_figures(self._memory.entries, until, self._services))
