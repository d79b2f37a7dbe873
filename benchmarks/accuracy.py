"""Scores the judge and three common rules on labelled recordings.

Usage: python -m benchmarks.accuracy [FOLDER]. benchmarks/README.md gives the folder's layout.
"""

import csv
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median, pstdev

from gpuwarden.api.rules import Rules, resolve_rules
from gpuwarden.api.spec import RuleFields
from gpuwarden.api.terms import Verdict
from gpuwarden.api.times import format_duration
from gpuwarden.cli.output import print_table
from gpuwarden.judge.findings import Finding, review
from gpuwarden.telemetry.recordings.recording import Recording, read_recording
from gpuwarden.telemetry.samples import Reading

RECORDINGS = Path(os.environ.get("GPUWARDEN_RECORDINGS", "../shared/telemetry"))
RULES = resolve_rules(RuleFields())
QUICK_RULES = resolve_rules(RuleFields.model_validate({"starved": {"after": "5m"}}))
STOPS = (Verdict.IDLE, Verdict.DEADLOCKED)

Detector = Callable[[Recording], list[float]]


@dataclass(frozen=True)
class Labelled:
    name: str
    label: str
    onset: float
    recording: Recording

    @property
    def alive(self) -> bool:
        return self.label not in ("idle", "hung")

    @property
    def long_hang(self) -> bool:
        stall = self.recording.duration - self.onset
        return self.label == "hung" and stall > RULES.after[Verdict.DEADLOCKED]


def load(folder: Path) -> list[Labelled]:
    with (folder / "index.csv").open(newline="") as index:
        return [
            Labelled(
                Path(row["file"]).stem,
                row["label"],
                float(row["onset_s"] or 0),
                read_recording(folder / row["file"]),
            )
            for row in csv.DictReader(index)
        ]


def findings(recording: Recording, rules: Rules = RULES) -> list[Finding]:
    return review(recording.steps(), recording.step, recording.pod, rules).findings


def is_right(case: Labelled) -> bool:
    found = findings(case.recording)
    stops = [finding for finding in found if finding.verdict in STOPS]
    verdicts = {finding.verdict for finding in stops}
    if case.label == "working" and any(finding.verdict is Verdict.STARVED for finding in found):
        return False
    if case.label == "idle":
        return verdicts == {Verdict.IDLE}
    if case.long_hang:
        return verdicts == {Verdict.DEADLOCKED} and stops[0].at >= case.onset
    return not stops


def gpuwarden(recording: Recording) -> list[float]:
    return [finding.at for finding in findings(recording) if finding.verdict in STOPS]


def windowed(
    minutes: int, holds: Callable[[list[Reading]], bool], among: Callable[[Iterable[bool]], bool]
) -> Detector:
    """Fires whenever `holds` is true of the trailing window on any, or all, of the GPUs."""

    def detect(recording: Recording) -> list[float]:
        def window(samples: list[tuple[float, Reading]], end: int) -> list[Reading]:
            return [reading for at, reading in samples if end - minutes * 60 <= at <= end]

        return [
            end
            for end in range(minutes * 60, int(recording.duration) + 1, 30)
            if among(
                bool(readings := window(samples, end)) and holds(readings)
                for samples in recording.gpus.values()
            )
        ]

    return detect


def _utils(readings: list[Reading]) -> list[float]:
    return [reading.kernel or 0 for reading in readings]


def _high_and_flat(readings: list[Reading]) -> bool:
    watts = [reading.power or 0 for reading in readings]
    return mean(_utils(readings)) >= 90 and pstdev(watts) <= 0.05 * mean(watts)


DETECTORS: dict[str, Detector] = {
    "gpuwarden, built-in rules": gpuwarden,
    "any GPU at 0 for 30 min": windowed(30, lambda window: max(_utils(window)) == 0, any),
    "under 5% for 10 min": windowed(10, lambda window: mean(_utils(window)) < 5, all),
    "util high, power flat for 20 min": windowed(20, _high_and_flat, all),
}


def score(detect: Detector, cases: list[Labelled]) -> list[str]:
    fired = [(case, detect(case.recording)) for case in cases]
    # Stopping a job before it hung is a false stop too.
    healthy = [
        any(case.alive or at < case.onset for at in times)
        for case, times in fired
        if case.alive or case.label == "hung"
    ]

    def finds(wanted: Callable[[Labelled], bool]) -> list[str]:
        late = [[at - c.onset for at in times if at >= c.onset] for c, times in fired if wanted(c)]
        delays = [times[0] for times in late if times]
        return [f"{len(delays)}/{len(late)}", format_duration(median(delays)) if delays else "-"]

    return [
        f"{sum(healthy)}/{len(healthy)}",
        *finds(lambda case: case.label == "idle"),
        *finds(lambda case: case.long_hang),
    ]


def starved_line(cases: list[Labelled], rules: Rules) -> list[str]:
    """Starved only warns, so a wrong one is counted apart from the false stops."""
    times = {
        case.name: [f.at for f in findings(case.recording, rules) if f.verdict is Verdict.STARVED]
        for case in cases
    }
    starved = [times[case.name] for case in cases if case.label == "starved"]
    working = [times[case.name] for case in cases if case.label == "working"]
    others = [times[case.name] for case in cases if case.label not in ("starved", "working")]
    firsts = [found[0] for found in starved if found]
    return [
        format_duration(rules.after[Verdict.STARVED]),
        f"{len(firsts)}/{len(starved)}",
        format_duration(median(firsts)) if firsts else "-",
        *(f"{sum(map(bool, group))}/{len(group)}" for group in (working, others)),
    ]


def main() -> int:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else RECORDINGS
    if not (folder / "index.csv").exists():
        print(f"{folder} has no index.csv. Point GPUWARDEN_RECORDINGS at a folder of recordings.")
        return 2
    cases = load(folder)
    print_table(
        ["RULE", "FALSE STOPS", "IDLE FOUND", "MEDIAN TIME", "HANGS FOUND", "MEDIAN TIME"],
        [[name, *score(detect, cases)] for name, detect in DETECTORS.items()],
    )
    print()
    print_table(
        ["STARVED AFTER", "STARVED FOUND", "MEDIAN TIME", "WORKING JOBS WARNED", "OTHERS WARNED"],
        [starved_line(cases, rules) for rules in (RULES, QUICK_RULES)],
    )
    short = sum(case.label == "hung" and not case.long_hang for case in cases)
    wrong = [case.name for case in cases if not is_right(case)]
    print(f"\n{short} more hangs end before 20 minutes, and are not counted as finds.")
    print(f"gpuwarden matches the label on {len(cases) - len(wrong)} of {len(cases)} recordings.")
    print(*(f"wrong: {name}\n" for name in wrong), sep="", end="")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
