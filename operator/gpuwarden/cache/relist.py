"""Keeps the inventory true where watches cannot: they never report what was deleted in a gap."""

import logging
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from gpuwarden.cache.store import NAMESPACED, Store
from gpuwarden.clock import Clock
from gpuwarden.errors import InputError
from gpuwarden.kube.client import ApiError, KubeApi
from gpuwarden.kube.resources import NAMESPACES, Resource
from gpuwarden.workloads.kinds.table import Kinds

log = logging.getLogger(__name__)

# For the gaps that leave no sign.
_RELIST_EVERY = 900
_LISTING_ENDS_AFTER = 2
# Fewer are cheap to list again, and might all have been replaced during a second gap.
_MANY = 500


@dataclass
class _Listing:
    """What a watch has shown since it began to list."""

    at: float = 0
    listed: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)


class Relister:
    def __init__(
        self, api: KubeApi, namespace_selector: str | None, clock: Clock, kinds: Kinds
    ) -> None:
        self._clock = clock
        self.store = Store(kinds)
        self._api = api
        self._selector = namespace_selector
        self._due: dict[Resource, float] = {}
        self._listings: dict[Resource, _Listing] = {}
        self._lock = threading.Lock()

    def fill(self) -> None:
        if self._selector:
            self.store.restrict(self._selected())
        self._relist(self.store.watched)

    def check(self) -> None:
        """Before each sweep, which with nothing to write would not notice the API server going."""
        if not self._selector:
            self._api.get("/version")
            return
        selected, before = self._selected(), self.store.namespaces or frozenset()
        self.store.restrict(selected)
        try:
            for namespace in selected - before:
                for resource in (*NAMESPACED, *self.store.kinds.custom):
                    self.store.relist(self._api, resource, namespace)
        except ApiError:
            # Part of a namespace would look like targets and pods that have gone.
            self.store.restrict(selected & before)
            raise

    def schedule_relist(self, *resources: Resource) -> None:
        for resource in resources or self.store.watched:
            self._due[resource] = self._clock.monotonic() + _LISTING_ENDS_AFTER

    def note_watched(self, resource: Resource, uid: str, is_listed: bool) -> None:
        """A watch lists after a gap. What it then leaves out may have been deleted meanwhile."""
        with self._lock:
            listing = self._listings.get(resource)
            if is_listed:
                if listing is None or uid in listing.listed:
                    listing = self._listings[resource] = _Listing()
                listing.at = self._clock.monotonic()
                listing.listed.add(uid)
            elif listing:
                listing.changed.add(uid)

    def _check_listings(self, now: float) -> None:
        with self._lock:
            for resource, listing in list(self._listings.items()):
                if now >= listing.at + _LISTING_ENDS_AFTER:
                    del self._listings[resource]
                    unseen = self.store.uids(resource) - listing.listed - listing.changed
                    if unseen or len(listing.listed) < _MANY:
                        self._due[resource] = now

    def relist_due(self) -> None:
        self._check_listings(now := self._clock.monotonic())
        self._relist(
            [
                kind
                for kind in self.store.watched
                if self._due[kind] <= now or kind in self.store.unavailable
            ]
        )

    def _relist(self, resources: Iterable[Resource]) -> None:
        for resource in resources:
            self._due[resource] = self._clock.monotonic() + _RELIST_EVERY
            try:
                was_available = resource not in self.store.unavailable
                self.store.relist(self._api, resource)
            except ApiError:
                self.schedule_relist(resource)
                raise
            if was_available and (problem := self.store.unavailable.get(resource)):
                log.warning(
                    "%s cannot be listed, so what depends on it is held: %s",
                    resource.path(),
                    problem,
                )

    def _selected(self) -> frozenset[str]:
        try:
            found = list(self._api.items(NAMESPACES.path(), labelSelector=self._selector or ""))
        except ApiError as error:
            if error.status != 400:
                raise
            raise InputError(
                f"--namespace-selector must be a label selector, such as shard=a: {error}"
            ) from None
        # The watch may lag, and by its old labels no policy might match a namespace that has just
        # come. Its discovered GPUWorkloads would then be deleted.
        for finding in found:
            self.store.put(NAMESPACES, finding)
        return frozenset(finding["metadata"]["name"] for finding in found)
