from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from gpuwarden.api import names
from gpuwarden.api.model import Json, describe_problems
from gpuwarden.api.rules import Rules, resolve_rules
from gpuwarden.api.spec import RuleFields
from gpuwarden.api.terms import STILL, GpuState, Verdict
from gpuwarden.api.times import format_duration
from gpuwarden.cli.documents import read_documents
from gpuwarden.cli.options import seconds
from gpuwarden.cli.output import Format, OutputOption, print_json, say
from gpuwarden.cli.trace import print_trace
from gpuwarden.errors import InputError
from gpuwarden.judge.findings import Review, review
from gpuwarden.judge.reading import NoDataReason
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.waste import PAUSE_FACTOR
from gpuwarden.paths import require_file
from gpuwarden.telemetry.recordings.bounds import SPLIT_IT
from gpuwarden.telemetry.recordings.hints import Hints, NamedColumn
from gpuwarden.telemetry.recordings.recording import COARSEST, Recording, read_recording
from gpuwarden.telemetry.samples import SLOWEST_SAMPLING
from gpuwarden.usage.trace import COLUMNS, Tracer

# Coarse samples lengthen each rule to this many of them. Starvation is a share, which needs more.
_FEWEST_SAMPLES, _FEWEST_FOR_STARVED = 3, 20
_LEAST_SEEN, _NEARLY_ALL = 0.5, 0.95
_WHY_UNSEEN = {
    NoDataReason.MISSING: "samples of some or all GPUs are missing",
    NoDataReason.FROZEN: "the same values repeat, as from a source that has frozen",
    NoDataReason.NO_UTIL: "rows have no valid GPU utilization",
    NoDataReason.CONTRADICTORY: "a GPU reads idle and draws the power of a busy one",
    NoDataReason.NO_POWER: "a GPU reads zero watts",
    NoDataReason.NO_PROCESS: "a GPU reads busy and holds no memory",
}


def replay(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="The log to judge: a CSV file, a W&B run's system metrics, or the output of "
            "nvidia-smi or dcgmi dmon. It may be gzipped.",
        ),
    ],
    rules: Annotated[
        Path | None,
        typer.Option(
            help="A YAML file with rules that override the built-in ones. It holds a GPUWorkload, "
            "or only its spec."
        ),
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="The columns of a log that has no header, as you gave them to nvidia-smi "
            "--query-gpu.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="What a column of the log holds, such as util=busy or time=when. Repeat it for "
            "each column whose name is not recognised.",
        ),
    ] = None,
    interval: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="The time between the samples of a log that has no timestamps, such as 5s.",
        ),
    ] = None,
    gpus: Annotated[
        int | None,
        typer.Option(
            min=1, help="The number of GPUs whose rows take turns in a log that has no GPU column."
        ),
    ] = None,
    output: OutputOption = Format.TEXT,
) -> None:
    """Judge a recorded GPU log as if it were one workload.

    It needs no cluster and no Prometheus.

    Example: gpuwarden replay gpu.csv
    """
    in_force = read_rules(rules)
    period = None if interval is None else seconds("--interval", interval, least="1ms")
    hints = Hints(columns, period, gpus, tuple(map(NamedColumn.parse, column or ())))
    require_file("FILE", file)
    # The message waits until the handler has let go of the samples.
    with suppress(MemoryError):
        _judge(read_recording(file, hints), in_force, output)
        return
    raise InputError(f"{file}: is too large, and replay ran out of memory. {SPLIT_IT}")


def _judge(recording: Recording, rules: Rules, output: Format) -> None:
    if recording.is_coarse:
        rules = _lengthened(rules, recording.step)
    steps_in_a_column = int(recording.duration / recording.step + 1) // COLUMNS + 1
    pod, tracer = recording.pod, Tracer(steps_in_a_column * recording.step)
    causes, gpu_steps = Counter[NoDataReason](), 0

    def observe(timeline: Timeline) -> None:
        nonlocal gpu_steps
        tracer.observe(timeline, [pod])
        for _, gpu in timeline.gpus():
            if gpu.no_data_reason:
                causes[gpu.no_data_reason] += 1
            else:
                gpu_steps += 1

    result = review(recording.steps(), recording.step, pod, rules, observe)
    seen = _seen_share(recording, result, gpu_steps)
    recording.notes.extend(_limits(recording, result, rules, seen, causes))
    if output is Format.JSON:
        print_json(_as_json(recording, result, seen))
    else:
        _print(recording, result, rules, seen, tracer)


def _lengthened(rules: Rules, step: int) -> Rules:
    fewest = {Verdict.STARVED: _FEWEST_FOR_STARVED}
    after = {
        verdict: max(wait, step * fewest.get(verdict, _FEWEST_SAMPLES))
        for verdict, wait in rules.after.items()
    }
    return replace(rules, after=after)


def _how_coarse(recording: Recording) -> str:
    return (
        f"The samples are coarse, {format_duration(recording.interval)} apart, "
        "so the log may miss what happened between them."
    )


def _seen_share(recording: Recording, result: Review, gpu_steps: int) -> float:
    """One working GPU shows that the job works, but not whether the others are wasted."""
    total = result.seconds.total()
    seen = min(
        total - result.seconds[GpuState.UNSEEN], gpu_steps * recording.step / len(recording.gpus)
    )
    # The judge takes two samples to learn the log's pace, which is no fault of the log.
    learning = 2 * recording.interval if recording.interval <= SLOWEST_SAMPLING + 1 else 0
    return min(seen / max(total - learning, recording.step), 1)


def _limits(
    recording: Recording, result: Review, rules: Rules, seen: float, causes: Counter[NoDataReason]
) -> Iterator[str]:
    """Sentences on what this log could not have shown."""
    if (wait := result.longest_pause * PAUSE_FACTOR) > min(rules.after[still] for still in STILL):
        yield (
            f"It came back from a pause of {format_duration(result.longest_pause)}, so from then "
            f"on Idle and Deadlocked take at least {format_duration(wait)}."
        )
    if seen < _NEARLY_ALL:
        cause = max(causes, key=causes.__getitem__, default=NoDataReason.MISSING)
        why = _WHY_UNSEEN.get(cause, "its readings cannot be trusted")
        if recording.interval > COARSEST + 1:
            why = (
                f"samples are {format_duration(recording.interval)} apart, "
                f"and may be at most {format_duration(COARSEST)} apart"
            )
        yield f"{1 - seen:.0%} of the log's time is unseen, mainly because {why}."
    readings = (reading for gpu in recording.gpus.values() for _, reading in gpu)
    if all(reading.memory_activity is None for reading in readings):
        yield "The log has no memory activity, so a deadlock would look like work."


def read_rules(path: Path | None) -> Rules:
    if path is None:
        return resolve_rules(RuleFields())
    require_file("--rules", path)
    resources = sorted(
        read_documents(path, names.KIND).resources,
        key=lambda document: document["kind"] != names.KIND,
    )
    if len(resources) > 1:
        kind = resources[0]["kind"]
        say(f"Note: {path} has several resources. Only the first {kind} applies.", stderr=True)
    fields = dict(resources[0].get("spec") or {})
    for scope in ("targetRef", "namespaceSelector", "workloadSelector", "priority", "limits"):
        fields.pop(scope, None)
    try:
        return resolve_rules(RuleFields.model_validate(fields))
    except ValidationError as error:
        raise InputError(f"{path}: {describe_problems(error)}") from None


def _as_json(recording: Recording, result: Review, seen: float) -> Json:
    caveat = f" {_how_coarse(recording)}" * recording.is_coarse
    name = int if all(gpu.isdecimal() for gpu in recording.gpus) else str
    return {
        "findings": [
            {
                "verdict": finding.verdict,
                "reason": finding.reason,
                "message": finding.message + caveat,
                "since": finding.since,
                "at": finding.at,
                "until": finding.until,
                "gpus": sorted(map(name, finding.gpus)),
            }
            for finding in result.findings
        ],
        "gpus": sorted(map(name, recording.gpus)),
        "duration": round(recording.duration, 3),
        "seconds": {state.value: result.seconds[state] for state in GpuState},
        "mostlyUnseen": seen <= _LEAST_SEEN,
        "interval": round(recording.interval, 3),
        "coarse": recording.is_coarse,
        "skippedLines": recording.skipped_lines,
        "notes": recording.notes,
    }


def _shares(result: Review) -> Iterator[str]:
    """The running total is what is rounded, so that the shares add up to 100%."""
    total, seconds, shown = result.seconds.total(), 0.0, 0
    for state in GpuState:
        seconds += result.seconds[state]
        if share := round(100 * seconds / total) - shown:
            yield f"{share}% {state}"
        shown += share


def _print(recording: Recording, result: Review, rules: Rules, seen: float, tracer: Tracer) -> None:
    count, span = len(recording.gpus), format_duration(recording.duration)
    say(f"{count} GPU{'s' * (count != 1)} over {span}: {', '.join(_shares(result))}\n")
    print_trace(tracer.trace())
    for finding in result.findings:
        end = "the end" if finding.until is None else format_duration(finding.until)
        say()
        say(
            f"{finding.verdict} ({finding.reason}) from {format_duration(finding.since)} to {end}, "
            f"found at {format_duration(finding.at)}",
            "bold",
        )
        say(f"  {finding.message}")
    if result.findings and recording.is_coarse:
        say(f"\n{_how_coarse(recording)}")
    elif not result.findings and seen <= _LEAST_SEEN:
        say(f"\nCannot tell: only {seen:.0%} of the log's time could be seen.")
    elif not result.findings:
        scope = f" in the {seen:.0%} of the time that could be seen" if seen < _NEARLY_ALL else ""
        if recording.is_coarse:
            apart = format_duration(recording.interval)
            say(f"\nNo lasting waste shows in these coarse samples, {apart} apart.")
        else:
            say(f"\nNo waste found{scope}.")
        if recording.duration <= (shortest := min(rules.after.values())):
            say(
                f"The log is shorter than the shortest rule, {format_duration(shortest)}. "
                "Shorten the rules with --rules."
            )
    for note in recording.notes:
        say(f"Note: {note}", stderr=True)
