"""Brings timelines up to date from history: a few workloads at a time, and only as far back and as
finely as their verdicts need."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise, takewhile

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.terms import Verdict
from gpuwarden.clock import Clock
from gpuwarden.controller.observe.detail import pods_in_question
from gpuwarden.controller.observe.tracker import Tracker, own_metrics
from gpuwarden.judge.inactivity import bucket_length, has_inactivity
from gpuwarden.judge.plain_work import proves_work
from gpuwarden.telemetry.attribution import PodIndex
from gpuwarden.telemetry.live import LiveTelemetry, pieces
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING, Step
from gpuwarden.telemetry.scope import Scope
from gpuwarden.telemetry.survey import InQuestion

# Few GPUs over a long time cost both ends far less than many over a short one, since each
# series' labels are sent once an answer.
_BATCH_GPUS = 800
_LARGE_FLEET = 1000
_COARSE_STEP = 60
_LONGEST_FINE_IDLE = 3600


class Backfill:
    """One sweep's share of the work. A tracker keeps its place, so the next sweep can go on."""

    def __init__(
        self,
        telemetry: LiveTelemetry,
        pods: Sequence[GpuPod],
        boards: Mapping[str, set[tuple[str, str]]],
        until: int,
        allowance: float,
        clock: Clock,
    ) -> None:
        self._clock = clock
        self._telemetry = telemetry
        self._step = telemetry.step
        self._coarse = _COARSE_STEP // self._step * self._step
        self._pods = pods
        self._boards = boards
        self._until = until
        self._deadline = self._clock.monotonic() + allowance

    def run(self, trackers: Sequence[Tracker]) -> None:
        unplanned = [tracker for tracker in trackers if tracker.may_skip_history]
        for batch in self._batches(unplanned, _bucket):
            self._plan(batch)
        # A small fleet is soon read whole, which gives its usage figures and advice at once.
        if sum(pod.gpus for pod in self._pods) > _LARGE_FLEET:
            provable = [it for it in trackers if it.next_step < it.provable_until]
            for batch in self._batches(provable, lambda _: 0):
                self._pass_over_work(batch)
        for batch in self._batches(trackers, lambda _: 0):
            self._read_coarsely(
                [tracker for tracker in batch if tracker.next_step <= tracker.coarse_until]
            )
            self._read_finely(batch)

    def _batches(
        self, trackers: Iterable[Tracker], kind: Callable[[Tracker], int]
    ) -> Iterator[list[Tracker]]:
        """Of one kind each, and those with the least to read first."""
        waiting = sorted(trackers, key=lambda tracker: (kind(tracker), tracker.next_step))
        while waiting and self._has_time():
            batch = [waiting.pop()]
            gpus, span = _gpus(batch), self._until - batch[0].next_step
            while waiting and gpus + _gpus(waiting[-1:]) <= _BATCH_GPUS:
                alike = self._until - waiting[-1].next_step <= 2 * span
                if kind(waiting[-1]) != kind(batch[0]) or not alike:
                    break
                batch.append(waiting.pop())
                gpus += _gpus(batch[-1:])
            yield batch

    def _plan(self, batch: list[Tracker]) -> None:
        """Start each timeline shortly before its first inactivity: work alone leaves no trace."""
        for tracker, inactive_at in self._first_inactivity(batch).items():
            after, run_up = tracker.timeline.rules.after, tracker.run_up
            tracker.next_step = max(
                tracker.next_step, int(inactive_at - run_up) // self._step * self._step
            )
            # A peak is proof of quiet over any length of time, but can hide a kernel's coming and
            # going. So a deadlock's whole wait is seen step by step, as is a usual wait for Idle.
            wait = max(after[Verdict.DEADLOCKED], min(after[Verdict.IDLE], _LONGEST_FINE_IDLE))
            fine = max(run_up, wait + 2 * self._coarse)
            coarse_until = int(self._until - fine) // self._coarse * self._coarse
            if coarse_until > tracker.next_step + 2 * self._coarse:
                tracker.coarse_until = coarse_until
        for tracker in batch:
            tracker.may_skip_history = False

    def _first_inactivity(self, trackers: list[Tracker]) -> dict[Tracker, int]:
        inactive_from, steady = dict.fromkeys(trackers, self._until), list(trackers)
        if not trackers:
            return inactive_from
        bucket = _bucket(trackers[0])
        first = (min(tracker.next_step for tracker in trackers) // bucket + 1) * bucket
        runs = pieces(first, self._until, bucket, _gpus(trackers))
        for step in self._telemetry.read_peaks(runs, self._index(trackers), self._scope(trackers)):
            for tracker in [
                tracker for tracker in steady if has_inactivity(step, tracker.pods, bucket)
            ]:
                inactive_from[tracker] = int(step.at) - 2 * bucket
                steady.remove(tracker)
            if not steady:
                break
        return inactive_from

    def _pass_over_work(self, trackers: list[Tracker]) -> None:
        """For as long as lowest readings prove it. The last step of proof is left to be read, so
        that the pace of the samples is known when the work ends."""
        length = int(SLOWEST_SAMPLING) // self._step * self._step
        ends = range(self._until, min(it.next_step for it in trackers) - 1, -length)[::-1]
        last = int(min(max(it.provable_until for it in trackers) + length, self._until))
        runs = pieces(ends.start, last, length, _gpus(trackers))
        steps = self._telemetry.read_lows(
            runs, self._index(trackers), own_metrics(trackers), self._scope(trackers)
        )
        proving = set(trackers)
        for step, later in pairwise(steps):
            for tracker in [it for it in proving if step.at >= it.next_step]:
                if step.at <= tracker.provable_until and proves_work(step, later, tracker.pods):
                    tracker.fold(step, length)
                else:
                    proving.remove(tracker)
            if not proving:
                break

    def _read_coarsely(self, trackers: list[Tracker]) -> None:
        if not trackers:
            return
        length, last = self._coarse, max(tracker.coarse_until for tracker in trackers)
        first = (min(tracker.next_step for tracker in trackers) // length + 1) * length
        for step in self._read(trackers, first, last, length):
            for tracker in trackers:
                if tracker.next_step - self._step + length <= step.at <= tracker.coarse_until:
                    tracker.fold(step, length)

    def _read_finely(self, trackers: list[Tracker]) -> None:
        first = min(tracker.next_step for tracker in trackers)
        in_question = partial(pods_in_question, self._telemetry, trackers, ())
        for step in self._read(trackers, first, self._until, self._step, in_question):
            for tracker in trackers:
                if step.at >= tracker.next_step:
                    tracker.fold(step, self._step)

    def _read(
        self,
        trackers: list[Tracker],
        first: int,
        last: int,
        length: int,
        in_question: InQuestion | None = None,
    ) -> Iterator[Step]:
        """A piece that was asked for is read to its end, so a slow Prometheus still gets on."""
        runs = takewhile(lambda _: self._has_time(), pieces(first, last, length, _gpus(trackers)))
        return self._telemetry.read(
            runs,
            self._index(trackers),
            own_metrics(trackers),
            self._scope(trackers),
            in_question,
        )

    def _has_time(self) -> bool:
        return self._clock.monotonic() < self._deadline

    def _scope(self, trackers: list[Tracker]) -> Scope:
        pods = [pod for tracker in trackers for pod in (*tracker.pods, *tracker.cpu_pods)]
        return Scope.boards(
            pods, (board for pod in pods for board in self._boards.get(pod.uid, ()))
        )

    def _index(self, trackers: list[Tracker]) -> PodIndex:
        """With the other pods on their nodes, so that a shared GPU is known to be shared."""
        nodes = {pod.node for tracker in trackers for pod in (*tracker.pods, *tracker.cpu_pods)}
        return PodIndex(pod for pod in self._pods if pod.node in nodes)


def _gpus(trackers: Iterable[Tracker]) -> int:
    return sum(tracker.gpus for tracker in trackers)


def _bucket(tracker: Tracker) -> int:
    return bucket_length(tracker.timeline.rules, int(tracker.timeline.step))
