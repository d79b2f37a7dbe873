"""Hands each piece of news to the routes that match it."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor as Pool
from pathlib import Path

from gpuwarden.api.model import Json
from gpuwarden.api.pods import GpuPod
from gpuwarden.clock import Clock
from gpuwarden.controller.publish.notifications.outbox import Outbox, Post
from gpuwarden.controller.publish.notifications.owners import Owners
from gpuwarden.controller.publish.notifications.routes import Route, route_name
from gpuwarden.controller.publish.notifications.routes_file import RoutesReloader
from gpuwarden.kube.objects import KubeObject

log = logging.getLogger(__name__)

_TURN_EVERY = 0.1
_RELOAD_EVERY = 2


class Notifier:
    """One outbox a webhook, so that a slow one delays no other."""

    def __init__(
        self,
        routes: Sequence[Route],
        file: Path | None,
        clock: Clock,
        pool: Pool,
        count: Callable[[str], None],
    ) -> None:
        self.routes: Sequence[Route] = ()
        self.namespaces: Mapping[str, Mapping[str, str]] = {}
        """Their labels, as of the last sweep."""
        self._clock = clock
        self._pool = pool
        self._count = count
        self._owners = Owners()
        self._lock = threading.Lock()
        self._outboxes: dict[str, Outbox] = {}
        # A pipe can be read only once.
        self._reloader = RoutesReloader(file) if file and file.is_file() else None
        self._reload_at = clock.monotonic()
        self._use(routes)

    def send(
        self, news: Json, target: KubeObject | None = None, skip: Collection[Route] = ()
    ) -> None:
        for route in self.routes_for(news["namespace"], news["event"]):
            if route not in skip:
                self.enqueue(Post(route, self.with_owner(route, news, target)))

    def routes_for(self, namespace: str, event: str) -> list[Route]:
        return [it for it in self.routes if it.takes(event) and self.covers(it, namespace)]

    def covers(self, route: Route, namespace: str) -> bool:
        return route.covers(namespace, self.namespaces.get(namespace, {}))

    def note_pods(self, target: KubeObject, pods: Sequence[GpuPod]) -> None:
        self._owners.remember({it.mention for it in self.routes if it.mention}, target, pods)

    def with_owner(self, route: Route, news: Json, target: KubeObject | None) -> Json:
        if route.mention is None or target is None:
            return news
        labels = self.namespaces.get(target.namespace, {})
        return news | {"owner": self._owners.find(route.mention, target, labels)}

    def enqueue(self, post: Post) -> None:
        with self._lock:
            if outbox := self._outboxes.get(post.route.address):
                outbox.add(post)
            else:  # its route has just been removed
                post.is_waiting = False

    def why_waiting(self, route: Route) -> str:
        outbox = self._outboxes.get(route.address)
        problem = (outbox and outbox.problem) or "other posts are ahead of it"
        return f"notification {outbox.name if outbox else 'route'} has not taken it: {problem}"

    def run_until(self, stop: threading.Event) -> None:
        while not stop.wait(_TURN_EVERY if self.routes else 1):
            # If this thread ended, nothing would be posted again.
            try:
                self.turn()
            except Exception:
                log.exception("notifications failed")

    def turn(self) -> None:
        if self._reloader and self._clock.monotonic() >= self._reload_at:
            self._reload_at = self._clock.monotonic() + _RELOAD_EVERY
            routes = self._reloader.check()
            if routes is not None and routes != self.routes:
                self._use(routes)
                log.info("reloaded the notification routes, of which there are %d", len(routes))
        for outbox in self._outboxes.values():
            outbox.post_next(self._pool)

    def _use(self, routes: Sequence[Route]) -> None:
        """A webhook that stays keeps its backlog and its pace."""
        outboxes: dict[str, Outbox] = {}
        with self._lock:
            for position, route in enumerate(routes):
                if route.address not in outboxes:
                    name = route_name(position, route)
                    outbox = self._outboxes.get(route.address)
                    outboxes[route.address] = outbox or Outbox(name, self._clock, self._count)
                    outboxes[route.address].name = name
            for address in self._outboxes.keys() - outboxes.keys():
                self._outboxes[address].close()
            self.routes, self._outboxes = list(routes), outboxes
