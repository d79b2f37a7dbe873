"""The posts that wait for one webhook, and the pace at which they go."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor as Pool
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from gpuwarden.api.model import Json
from gpuwarden.clock import Clock
from gpuwarden.controller.publish.notifications import webhook
from gpuwarden.controller.publish.notifications.routes import Route

log = logging.getLogger(__name__)

BACKLOG = 1000
_STALE_AFTER = 2 * 3600
_TRIES, _TRIES_WHEN_TOLD_TO_WAIT = 3, 10
# By the webhook's failures in a row, so one that is down gets the same few posts however many wait.
_WAITS = (1, 5, 15, 60, 300)


@dataclass(eq=False)
class Post:
    route: Route
    news: Json
    """It may be replaced while the post waits."""
    is_required: bool = False
    """Whether it goes first, and is tried for as long as it is wanted."""
    is_wanted: Callable[[], bool] = lambda: True
    on_taken: Callable[[], None] = lambda: None
    taken: Json | None = None
    """The news as it was when the webhook took it."""
    is_waiting: bool = True
    queued_at: float = 0
    failures: int = 0

    @property
    def is_lost(self) -> bool:
        return not self.is_waiting and self.taken is None


class Outbox:
    def __init__(self, name: str, clock: Clock, count: Callable[[str], None]) -> None:
        self.name = name
        self.problem: str | None = None
        """Why the latest attempt failed."""
        self._clock = clock
        self._count = count
        self._lock = threading.Lock()
        self._posts: deque[Post] = deque()
        self._is_posting = False
        self._failures = 0
        self._ready_at = clock.monotonic()

    def add(self, post: Post) -> None:
        post.queued_at = self._clock.monotonic()
        with self._lock:
            if len(self._posts) >= BACKLOG:
                self._discard_outdated()
            if post.is_required:
                self._posts.appendleft(post)
            elif len(self._posts) < BACKLOG:
                self._posts.append(post)
            else:
                self._end(post, "dropped")

    def close(self) -> None:
        with self._lock:
            while self._posts:
                self._end(self._posts.pop(), "dropped")

    def post_next(self, pool: Pool) -> None:
        with self._lock:
            self._discard_outdated()
            if self._is_posting or not self._posts or self._clock.monotonic() < self._ready_at:
                return
            self._is_posting, post = True, self._posts.popleft()
        pool.submit(self._attempt, post)

    def _discard_outdated(self) -> None:
        oldest = self._clock.monotonic() - _STALE_AFTER
        for post in self._posts:
            if not post.is_wanted():
                post.is_waiting = False
            elif post.queued_at < oldest and not post.is_required:
                self._end(post, "dropped")
        self._posts = deque(post for post in self._posts if post.is_waiting)

    def _attempt(self, post: Post) -> None:
        news = post.news
        try:
            failure = webhook.post(post.route, news, self._clock)
        except Exception as error:
            # The error's own text might hold the URL.
            failure = webhook.Failure(f"gpuwarden failed with {type(error).__name__}")
        with self._lock:
            wait = post.route.seconds_between_posts
            if failure:
                wait = max(wait, self._note_failure(post, failure))
            else:
                post.taken, self.problem, self._failures = news, None, 0
                self._end(post, "sent")
            self._is_posting, self._ready_at = False, self._clock.monotonic() + wait
        if not failure:
            post.on_taken()

    def _note_failure(self, post: Post, failure: webhook.Failure) -> float:
        """Return how long to wait."""
        if failure.problem != self.problem:
            log.warning(
                "a post to notification %s failed: %s. Check it with: gpuwarden notify --test",
                self.name,
                failure.problem,
            )
        backoff = _WAITS[min(self._failures, len(_WAITS) - 1)]
        self.problem, self._failures = failure.problem, self._failures + 1
        post.failures += 1
        if post.is_required:
            self._count("failed")
            # To the back, so that a post which is always refused blocks no other.
            self._posts.append(post)
        elif post.failures < (_TRIES if failure.retry_after is None else _TRIES_WHEN_TOLD_TO_WAIT):
            self._posts.appendleft(post)
        else:
            self._end(post, "failed")
        return max(backoff, failure.retry_after or 0)

    def _end(self, post: Post, result: str) -> None:
        post.is_waiting = False
        self._count(result)


def post_with_retries(route: Route, news: Json, clock: Clock) -> str | None:
    """For a command: waits while the post is tried as the operator would. Returns why it failed."""
    outbox, post = Outbox(route.name or "route", clock, lambda _: None), Post(route, news)
    outbox.add(post)
    with ThreadPoolExecutor(1) as pool:
        while post.is_waiting:
            outbox.post_next(pool)
            clock.sleep(0.05)
    return outbox.problem
