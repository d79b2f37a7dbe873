"""Sweeps while this replica leads, and keeps it ready to while it does not."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Executor as Pool

from gpuwarden.cache.relist import Relister
from gpuwarden.clock import Clock
from gpuwarden.controller.manager.reporting import Reporting
from gpuwarden.controller.observe.source import Source
from gpuwarden.controller.publish.notifications.deliveries import Deliveries
from gpuwarden.controller.publish.notifications.notifier import Notifier
from gpuwarden.controller.publish.notifications.routes_file import MOST_ROUTES
from gpuwarden.controller.reconciler import Reconciler
from gpuwarden.controller.services import Services
from gpuwarden.controller.settings import Settings
from gpuwarden.disruption.budget import ActionLog
from gpuwarden.disruption.writer import Writer
from gpuwarden.kube.client import ApiError, KubeApi
from gpuwarden.kube.leader_election import Lease
from gpuwarden.telemetry.prometheus import TelemetryError

log = logging.getLogger(__name__)

_WRITES_AT_ONCE = 4
_LOGS_AT_ONCE = 16


class Loop:
    def __init__(
        self,
        api: KubeApi,
        source: Source,
        settings: Settings,
        clock: Clock,
        make_pool: Callable[[int], Pool],
    ) -> None:
        self.reporting = Reporting(settings.interval, clock)
        self.notifier = Notifier(
            settings.routes,
            settings.routes_file,
            clock,
            make_pool(MOST_ROUTES),
            lambda result: self.reporting.metrics.notifications.labels(result).inc(),
        )
        self.relister = Relister(api, settings.namespace_selector, clock, settings.kinds)
        self.lease = Lease(api, clock) if settings.leader_elect else None
        store = self.relister.store
        self.services = Services(
            settings,
            clock,
            api,
            store,
            source,
            Writer(api, "skip" if settings.dry_run else "write", store.put),
            ActionLog(api, settings.budget, settings.dry_run),
            self.reporting.metrics,
            self.notifier,
            Deliveries(self.notifier, self._leads),
            self._leads,
            make_pool(_WRITES_AT_ONCE),
            make_pool(_LOGS_AT_ONCE),
        )
        self._clock = clock
        self._reconciler: Reconciler | None = None
        self._term = 0
        self._due = 0.0
        self._was_leading = False

    def fill(self) -> None:
        """List everything. A listing made while leading serves for the whole of that term."""
        term = self.lease.term if self.lease and self._leads() else 0
        self.relister.fill()
        self._reconciler, self._term = None, term

    def run_until(self, stop: threading.Event) -> None:
        while not stop.wait(min(max(self._due - self._clock.monotonic(), 0), 0.5)):
            self.turn_if_due()

    def turn_if_due(self) -> None:
        began, leading = self._clock.monotonic(), self._leads()
        # A new leader does not sit out the rest of an interval.
        if began < self._due and leading == self._was_leading:
            return
        self._was_leading, interval = leading, self.services.settings.interval
        self._due = began + interval
        self.reporting.metrics.leader.set(leading)
        # If this thread ended, the replica would look well and never sweep again.
        try:
            problem = self._lead(began) if leading else self._stand_by()
        except Exception as error:
            log.exception("the %s failed", what := "sweep" if leading else "standby's check")
            problem = f"the {what} failed: {error!r}"
        self.reporting.note_turn(problem)
        self._due = max(self._due, self._clock.monotonic() + interval / 10)
        if self._reconciler and leading:
            self._reconciler.refresh_figures(self._due)

    def _leads(self) -> bool:
        return self.lease is None or self.lease.is_leader()

    def _lead(self, began: float) -> str | None:
        result = "error"
        try:
            reconciler = self._current_reconciler()
            self.relister.check()
            failure = reconciler.sweep()
            result = "telemetry_error" if failure else "ok"
        except ApiError as error:
            self.relister.schedule_relist()
            return str(error)
        finally:
            self.reporting.metrics.observe_sweep(result, self._clock.monotonic() - began)
        if reconciler.has_backlog and not failure:
            self._due = 0
        return str(failure) if failure else None

    def _current_reconciler(self) -> Reconciler:
        """After another replica has led, what this one remembers is out of date."""
        if self.lease and self.lease.term != self._term:
            self.fill()
        if self._reconciler is None:
            self._reconciler = Reconciler(self.services)
            # Each sweep refreshes these as it ends, and the first needs them too.
            self.notifier.namespaces = self.relister.store.snapshot().namespaces
        return self._reconciler

    def _stand_by(self) -> str | None:
        self.reporting.metrics.stand_by()
        try:
            self.relister.check()
            self.services.source.telemetry().check_clock()
        except ApiError as error:
            return str(error)
        except TelemetryError as error:
            self.services.source.note_failure()
            return str(error)
        return self.lease.problem if self.lease else None
