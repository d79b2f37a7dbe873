"""The real operator on a large fleet: python -m benchmarks.scale [GPUS] [--quick]

benchmarks/README.md explains the figures. --quick leaves out the two slower starts.
"""

import argparse
import json
import sys
from statistics import median

from benchmarks.scale.bed import Bed, bed_for
from benchmarks.scale.fleet import Fleet
from benchmarks.scale.runs import Figures, baselines, busy_sweep, start, steady, stop

AT_MOST = {
    "sweepOverPruner": 0.5,
    "busySweepOverSweep": 1.5,
    "restartOverPruner": 8,
    "firstStartOverPruner": 20,
    "growthAt10x": 12,
    "peakMiB": 500,
    "steadyWritesPerSweep": 0,
}
_HOURS, _HOURS_FOR_A_DAY = 3, 25
_STARTS = 3


def measure(gpus: int, every_start: bool) -> tuple[Figures, dict[str, Figures]]:
    starts, peaks = {}, list[float]()

    def first_start(bed: Bed, idle_after: str) -> Figures:
        bed.as_if_just_installed(idle_after)
        seconds = start(bed)
        peaks.append(stop(bed))
        _say(idleAfter=idle_after, firstStart=seconds, peakMiB=peaks[-1])
        return seconds

    with bed_for(Fleet(gpus), _HOURS_FOR_A_DAY if every_start else _HOURS) as bed:
        if every_start:
            starts["24h"] = first_start(bed, "24h")
        passes = [first_start(bed, "30m") for _ in range(_STARTS)]
        starts["30m"] = {key: median(it[key] for it in passes) for key in passes[0]}
        bed.write_samples_ahead()
        restarts = [start(bed)["all"]]
        while len(restarts) < _STARTS:
            peaks.append(stop(bed))
            restarts.append(start(bed)["all"])
        figures, queries = steady(bed)
        _say(restarts=restarts, steady=figures)
        bed.make_busy()
        figures |= {"busySweep": busy_sweep(bed), "restart": median(restarts)}
        peaks.append(stop(bed))
        figures |= baselines(bed, queries)
        _say(figures=figures, peaks=peaks)
        if every_start:
            bed.add_bystanders()
            starts["30mBesideOtherPods"] = first_start(bed, "30m")
    return figures | {"peakMiB": max(peaks)}, starts


def steady_sweep(gpus: int) -> float:
    with bed_for(Fleet(gpus), _HOURS) as bed:
        bed.as_if_just_installed("30m")
        start(bed)
        figures, _ = steady(bed)
        stop(bed)
    return figures["sweep"]


def _say(**figures: object) -> None:
    print(json.dumps(_rounded(figures)), flush=True)


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 2) if isinstance(value, float) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpus", type=int, nargs="?", default=10_000)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    if options.gpus <= 0 or options.gpus % 2000:
        parser.error("give a multiple of 2000 GPUs, so that a tenth of the fleet has its shape")
    full, starts = measure(options.gpus, every_start=not options.quick)
    figures = {
        "sweepOverFloor": full["sweep"] / full["floor"],
        "sweepOverPruner": full["sweep"] / full["pruner"],
        "busySweepOverSweep": full["busySweep"] / full["sweep"],
        "restartOverPruner": full["restart"] / full["pruner"],
        "firstStartOverPruner": starts["30m"]["all"] / full["pruner"],
        "growthAt10x": full["sweep"] / steady_sweep(options.gpus // 10),
        "peakMiB": full["peakMiB"],
        "steadyWritesPerSweep": full["writes"],
    }
    _say(
        gpus=options.gpus,
        **figures,
        usageRefreshesPerSweep=full["refreshes"],
        sweepSeconds=full["sweep"],
        prunerSeconds=full["pruner"],
        prometheusCpuSecondsPerSweep=full["prometheusCpu"],
        secondsToVerdicts=starts,
    )
    sys.exit(any(figures[key] > most for key, most in AT_MOST.items()))


if __name__ == "__main__":
    main()
