"""A log, laid out as the steps that the judge reads."""

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from pathlib import Path
from statistics import median

from gpuwarden.api.pods import GpuPod
from gpuwarden.errors import InputError
from gpuwarden.telemetry.recordings import bounds
from gpuwarden.telemetry.recordings.columns import Row
from gpuwarden.telemetry.recordings.delimited import find_header, read_delimited
from gpuwarden.telemetry.recordings.forms import PMON, describe_unread_form, is_pmon
from gpuwarden.telemetry.recordings.hints import SKIP, Hints, NamedColumn
from gpuwarden.telemetry.recordings.json_lines import has_json_lines, read_json_lines
from gpuwarden.telemetry.recordings.lines import read_lines, read_text
from gpuwarden.telemetry.recordings.rows import RowReader
from gpuwarden.telemetry.recordings.series import Series
from gpuwarden.telemetry.recordings.skipped import Skipped
from gpuwarden.telemetry.recordings.tables import has_tables, read_tables
from gpuwarden.telemetry.samples import LONGEST_STEP, SLOWEST_SAMPLING, PodSample, Reading, Step

COARSEST = 3600
"""The longest time that one sample may stand for."""
_POD = "recording"
_FEW_SECONDS, _MANY_ROWS = 32, 60
_YEAR = 365.25 * 86400


@dataclass(frozen=True)
class Recording:
    """Times are seconds from the first sample."""

    gpus: dict[str, list[tuple[float, Reading]]]
    step: int
    notes: list[str]
    interval: float = 0.0
    """The usual time between two samples of a GPU."""
    skipped_lines: int = 0

    @property
    def is_coarse(self) -> bool:
        """Whether each sample stands for more time than the operator would let it."""
        return self.step > SLOWEST_SAMPLING

    @property
    def duration(self) -> float:
        return max(samples[-1][0] for samples in self.gpus.values())

    @property
    def pod(self) -> GpuPod:
        """The whole recording is judged as one pod."""
        pod = GpuPod(_POD, _POD, len(self.gpus), started=-self.step, running_since=-self.step)
        # The judge leaves out a pod's first step, which a coarse log cannot spare.
        return replace(pod, probed_until=-self.step) if self.is_coarse else pod

    def steps(self) -> Iterator[Step]:
        """Long gaps are left out, apart from their start: the judge sees time jump."""
        last = None
        in_order = heapq.merge(*self.gpus.values(), key=self._slot)
        for slot, samples in groupby(in_order, self._slot):
            if last is not None:
                yield from (Step(empty * self.step) for empty in self._gap(last, slot))
            gpus: dict[str, Reading] = {}
            for _, reading in samples:
                gpus.setdefault(reading.index, Reading(reading.index, reading.model)).merge(reading)
            yield Step(slot * self.step, {_POD: PodSample(gpus)})
            last = slot

    def count_steps(self) -> int:
        slots = sorted(set(map(self._slot, chain.from_iterable(self.gpus.values()))))
        return len(slots) + sum(len(self._gap(*pair)) for pair in pairwise(slots))

    def _slot(self, sample: tuple[float, Reading]) -> int:
        return round(sample[0] / self.step)

    def _gap(self, last: int, following: int) -> range:
        return range(last + 1, min(following, last + int(SLOWEST_SAMPLING / self.step) + 2))


def read_recording(path: Path, hints: Hints = Hints()) -> Recording:  # noqa: B008
    try:
        text = read_text(path)
        try:
            return _checked(_read(text, hints))
        except InputError as error:
            problem = str(error)
        if recording := _read_without_guesses(text, hints, problem):
            return recording
        raise InputError(describe_unread_form(text) or problem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_without_guesses(text: str, hints: Hints, problem: str) -> Recording | None:
    """A wrong guess at a column must not cost a log that can be judged without it."""
    with suppress(InputError):
        if guessed := find_header(read_lines(text), hints).columns.guessed(hints.named):
            named = hints.named + tuple(NamedColumn(SKIP, name) for name in guessed)
            recording = _checked(_read(text, replace(hints, named=named)))
            listed = ", ".join(map(repr, guessed))
            recording.notes.append(f"Left out {listed}, since otherwise: {problem}.")
            return recording
    return None


def _checked(recording: Recording) -> Recording:
    if recording.duration > bounds.MOST_YEARS * _YEAR:
        raise InputError(
            f"spans over {bounds.MOST_YEARS} years. Check its earliest and latest times"
        )
    gpus, steps = len(recording.gpus), recording.count_steps()
    if gpus * steps > bounds.MOST_GPU_STEPS:
        raise InputError(
            f"has {gpus:,} GPUs in {steps:,} steps, and their product may be at most "
            f"{bounds.MOST_GPU_STEPS:,}. {bounds.SPLIT_IT}"
        )
    return recording


def _rows(text: str, hints: Hints, skipped: Skipped) -> Iterator[Row]:
    if is_pmon(text):
        raise InputError(PMON)
    tables, objects = has_tables(text), has_json_lines(text)
    # A CSV may open with one table, or with its settings as JSON.
    others = ("|",) * tables + ("{",) * objects
    lines = (line for line in read_lines(text) if not (others and line[1].startswith(others)))
    try:
        return read_delimited(find_header(lines, hints), hints, skipped)
    except InputError:
        if not others:
            raise
    if tables:
        return read_tables(read_lines(text), skipped)
    return read_json_lines(read_lines(text), hints, skipped)


def _read(text: str, hints: Hints) -> Recording:
    skipped = Skipped()
    rows = RowReader(_rows(text, hints, skipped), hints, skipped)
    series = Series(rows)
    skipped.check(rows.count)
    series.drop_strays(skipped)
    if not (samples := series.by_gpu()):
        raise InputError("has a header and no samples")
    if all(sample.reading.kernel is None for gpu in samples.values() for sample in gpu):
        raise InputError(
            "has no valid GPU utilization in any row. Under MIG nvidia-smi has none, "
            "so record with: dcgmi dmon -e 1001,1002,1004,1005"
        )
    notes = [*rows.doubts.notes(), *skipped.notes(), *series.notes]
    gpus = {name: [(sample.at, sample.reading) for sample in gpu] for name, gpu in samples.items()}
    intervals = sorted(b[0] - a[0] for gpu in gpus.values() for a, b in pairwise(gpu))
    interval = median(intervals) if intervals else LONGEST_STEP
    if sum(intervals) < _FEW_SECONDS * len(gpus) and rows.count > _MANY_ROWS * len(gpus):
        notes.append(
            f"Its {rows.count:,} rows span very little time. If its times are a spreadsheet's "
            "dates, which count days, add --column time:d=NAME."
        )
    step = min(max(round(interval), 1), LONGEST_STEP)
    if SLOWEST_SAMPLING + 1 < interval <= COARSEST + 1:
        # A step that most intervals fit in, since one with no sample is unseen.
        usual = [gap for gap in intervals if gap <= 3 * interval]
        step = math.ceil(usual[int(0.9 * (len(usual) - 1))])
    _extend_to(rows.blank_times, gpus, max(step, SLOWEST_SAMPLING))
    start = min(gpu[0][0] for gpu in gpus.values())
    for gpu in gpus.values():
        gpu[:] = [(at - start, reading) for at, reading in gpu]
    return Recording(gpus, step, notes, interval, skipped.count)


def _extend_to(
    times: list[float], gpus: dict[str, list[tuple[float, Reading]]], margin: float
) -> None:
    """A log that goes on without its GPUs has not seen that time."""
    for name, gpu in gpus.items():
        if (first := min(times, default=math.inf)) < gpu[0][0] - margin:
            gpu.insert(0, (first, Reading(name)))
        if (last := max(times, default=-math.inf)) > gpu[-1][0] + margin:
            gpu.append((last, Reading(name)))
