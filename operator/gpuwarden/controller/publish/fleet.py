"""Reports on the whole fleet: policies' status, metrics, digests, and an outage of Prometheus."""

from collections import Counter
from collections.abc import Sequence

from gpuwarden.api.model import Json
from gpuwarden.api.policy import PolicyStatus
from gpuwarden.api.status import Condition
from gpuwarden.api.times import parse_time
from gpuwarden.controller.observe.observer import Observation
from gpuwarden.controller.publish.news import outage_notification
from gpuwarden.controller.publish.notifications.digest_sender import DigestSender
from gpuwarden.controller.publish.usage_metrics import FleetUsage
from gpuwarden.controller.resolve.workloads import Resolution
from gpuwarden.controller.services import Services, logging_api_errors
from gpuwarden.controller.state import Remembered
from gpuwarden.kube.resources import POLICIES
from gpuwarden.telemetry.prometheus import TelemetryError


class FleetReport:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._digests = DigestSender(services)
        self._blind_since: float | None = None
        self._has_reported_outage = False

    def update(
        self, resolution: Resolution, observation: Observation, fleet: Sequence[Remembered]
    ) -> None:
        services = self._services
        if not services.leads():
            return
        services.notifier.namespaces = resolution.snapshot.namespaces
        self._digests.update(fleet, is_blind=observation.failure is not None)
        self._report_on_policies(
            resolution, Counter(entry.status.policy for entry in fleet if entry.target)
        )
        self._report_outage(observation.failure)
        statuses = [entry.status for entry in fleet if entry.target or entry.status.history]
        services.metrics.observe_fleet(statuses)
        services.metrics.awaiting_history.set(observation.awaiting_history)
        services.metrics.lag.set(observation.lag)
        pauses = resolution.snapshot.pauses.in_force(services.clock.now())
        services.metrics.pauses.set(sum(services.store.keeps(it.namespace) for it in pauses))
        named = ((entry.workload["metadata"], entry.status) for entry in fleet if entry.workload)
        services.metrics.usage.fleet = FleetUsage(
            dict(observation.usage.totals),
            {} if observation.failure else observation.usage.recent,
            {(metadata["namespace"], metadata["name"]): status for metadata, status in named},
        )

    def _report_outage(self, failure: TelemetryError | None) -> None:
        """Once for the cluster, and not once for each of its workloads."""
        services, now = self._services, self._services.clock.now()
        if failure is None:
            self._blind_since, self._has_reported_outage = None, False
            return
        self._blind_since = self._blind_since or now
        if now - self._blind_since >= services.settings.lasting and not self._has_reported_outage:
            services.notifier.send(outage_notification(services.api.namespace, failure, now))
            self._has_reported_outage = True

    def _report_on_policies(self, resolution: Resolution, counts: Counter[str | None]) -> None:
        services = self._services
        for policy in resolution.snapshot.policies:
            name = policy["metadata"]["name"]
            # Releases that divide a cluster would each overwrite the other's count.
            count = None if services.settings.namespace_selector else counts[name]
            problem = resolution.policies.problems.get(name)
            status = _policy_status(policy, count, problem, services.clock.now())
            if status != policy.get("status"):
                with logging_api_errors(f"GPUPolicy {name}"):
                    path = POLICIES.path(name=name, subresource="status")
                    patch = {"status": {"workloads": None, **status}}
                    services.store.put(POLICIES, services.api.patch(path, patch))


def _policy_status(policy: Json, workloads: int | None, problem: str | None, now: float) -> Json:
    before = {
        condition["status"]: condition
        for condition in policy.get("status", {}).get("conditions", ())
    }
    unchanged = before.get("False" if problem else "True")
    valid = Condition(
        type="Valid",
        status="False" if problem else "True",
        reason="InvalidSpec" if problem else "Valid",
        message=f"{problem}. Until that is corrected, the built-in rules apply." if problem else "",
        last_transition_time=parse_time(unchanged["lastTransitionTime"]) if unchanged else now,
        observed_generation=policy["metadata"]["generation"],
    )
    return PolicyStatus(workloads=workloads, conditions=[valid]).to_json()
