"""Runs the watches, the Lease, the sweeps and the notifications side by side."""

import gc
import logging
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from gpuwarden.cache.relist import Relister
from gpuwarden.cache.watches import Watches, served_resources
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.controller.manager.custom_kinds import announce_custom_kinds
from gpuwarden.controller.manager.loop import Loop
from gpuwarden.controller.observe.source import Source
from gpuwarden.controller.settings import Settings
from gpuwarden.kube.client import ApiError, KubeApi

log = logging.getLogger(__name__)

_SHUTDOWN_WAIT = 5
_SHORTEST_CHECK = 3
# A large sweep makes a million short-lived objects and few cycles. By Python's own thresholds,
# looking for cycles takes two fifths of its time. Not looking at all doubles the peak memory.
_COLLECT_AFTER = (100_000, 10, 10)


def run_operator(api: KubeApi, source: Source, settings: Settings) -> None:
    """Return on SIGINT or SIGTERM."""
    gc.set_threshold(*_COLLECT_AFTER)
    loop = Loop(api, source, settings, SYSTEM_CLOCK, ThreadPoolExecutor)
    lease, stop, threads = loop.lease, threading.Event(), list[threading.Thread]()

    def start(job: Callable[[threading.Event], None]) -> None:
        threads.append(threading.Thread(target=job, args=(stop,), daemon=True))
        threads[-1].start()

    if settings.port:
        loop.reporting.serve(settings.address, settings.port)
    try:
        # A free Lease is taken before the listing, which then need not be made again.
        if lease:
            lease.contend()
            start(lease.contend_until)
        # Listing first turns a missing CRD or permission into one clear error, and means that the
        # first sweep sees every pod.
        loop.fill()
        announce_custom_kinds(api, settings)
        dry_run = "; dry run, so no workload will be changed" if settings.dry_run else ""
        log.info("watching %s%s", api.configuration.host, dry_run)
        for name in (signal.SIGINT, signal.SIGTERM):
            signal.signal(name, lambda *_: stop.set())
        start(loop.run_until)
        start(loop.notifier.run_until)
        _watch_until(stop, api, loop.relister, max(settings.interval, _SHORTEST_CHECK))
    finally:
        stop.set()
        # Every action survives being cut off, so a slow sweep need not be waited for.
        for thread in threads:
            thread.join(_SHUTDOWN_WAIT)
        if lease:
            lease.release()


def _watch_until(stop: threading.Event, api: KubeApi, relister: Relister, every: float) -> None:
    """Start the watches again whenever a CRD comes or goes, or they have failed."""
    watches: Watches | None = None
    while not stop.is_set():
        try:
            store = relister.store
            # One watch that keeps failing would end all of kopf's others.
            served = frozenset(
                resource
                for resource in served_resources(api, store.watched)
                if resource not in store.unavailable and not store.is_superseded(resource)
            )
            if watches is None or watches.resources != served or not watches.is_alive():
                earlier, watches = watches, Watches(api, relister, served)
                watches.start()
                if earlier:
                    if earlier.error and earlier.resources == served:
                        log.warning("watching failed, and starts again: %s", earlier.error)
                    _end(earlier)
                    relister.schedule_relist()
            relister.relist_due()
        except ApiError as error:
            log.log(logging.WARNING if error.status else logging.DEBUG, "%s", error)
        stop.wait(every)
    if watches:
        _end(watches)


def _end(watches: Watches) -> None:
    watches.stopping.set()
    watches.join(_SHUTDOWN_WAIT)
