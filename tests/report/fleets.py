"""Made-up reports of any size, whose totals add up."""

import math
import random
from itertools import cycle

from gpuwarden.api.terms import WASTE
from gpuwarden.report.document import Figures, Report, SavingsEnd

START = 1_893_456_000
TEAMS = ("research", "speech", "vision", "search-ranking", "inference-production", "notebooks")
CAUSES = (
    "No GPU has done any work for over 30m.",
    "No work for over 20m: 63 of 64 GPUs spin. Suspect: rank 2 (pod sft-2-mb2zg, GPU 2 on gpu-b).",
    "The GPUs average 20% and wait 80% of the time, and its CPU is throttled. Raise the CPU limit.",
    "1 of 3 GPUs unused for over 1h while the rest work. Ask for 2 of 3 pods.",
)


def figures(paid, waste, *, allocation=1.0, bare=False):
    """With `bare`, whatever is optional is missing."""
    unseen, wasted = 0.04 * paid, sum(waste.values())
    allocated = allocation * (paid - unseen)
    hours = {"paid": paid, "unseen": unseen, "allocated": allocated, "busy": 0.7 * allocated}
    measured = 0 if bare else 0.5 * allocated
    ratios = {"allocation": allocation, "kernel": 0.7 * allocation, "mfu": None if bare else 0.38}
    cost = {"paid": 3 * paid, "unallocated": 3 * (paid - unseen - allocated), "wasted": 3 * wasted}
    return {
        "utilization": ratios if paid else dict.fromkeys(ratios),
        "activity": {
            "sm": None if bare else 0.55,
            "tensor": 0.27,
            "memory_bandwidth": 0.31,
            "peak_memory": 0.97,
        },
        "gpu_hours": hours
        | {"measured": measured, "useful": None if bare else 0.38 * measured, "wasted": wasted}
        | {"unallocated": paid - unseen - allocated},
        "waste": waste,
        "cost": None if bare else cost,
        "queue": None if bare else {"gpu_hours": 0.06 * paid, "longest_seconds": 20 + paid / 500},
    }


def _total(rows):
    return {verdict: sum(row["waste"].get(verdict, 0) for row in rows) for verdict in WASTE}


def _workloads(count, held, gpus, bare):
    weights = [1 / (rank + 3) for rank in range(count)]
    for rank, weight in enumerate(weights):
        share = weight / sum(weights)
        counted = not bare and rank % 2
        yield figures(held * share, {WASTE[rank % 4]: 0.2 * held * share}, bare=bare) | {
            "namespace": TEAMS[rank % 6] + (f"-{rank % 30}" if count > 100 else ""),
            "kind": None if bare else ("Job", "PyTorchJob", "Deployment")[rank % 3],
            "name": f"{('llama-70b-sft', 'whisper', 'ranker-sweep-lr-3e-4')[rank % 3]}-{rank}",
            "gpus": math.ceil(gpus * share),
            "cause": f"{WASTE[rank % 4]}. {CAUSES[rank % 4]}",
            "unit": "Tokens" if counted else None,
            "units": 9e6 * held * share if counted else None,
            "units_per_gpu_hour": 9e6 if counted else None,
            "units_per_cost": 3e6 if counted else None,
        }


def _periods(seconds, gpus, waste):
    count, dice = min(200, seconds // 2), random.Random(1)
    for index in range(count):
        unseen = 0.8 * gpus if 0.6 <= index / count < 0.65 else 0
        allocated = (gpus - unseen) * (0.75 + 0.15 * math.sin(index))
        scale = 3600 / seconds * (gpus - unseen) / max(gpus, 1)
        yield {
            "start": START + seconds * index // count,
            "end": START + seconds * (index + 1) // count,
            "paid": gpus,
            "unseen": unseen,
            "allocated": allocated,
            "busy": 0.7 * allocated,
            "waste": {
                verdict: waste[verdict] * scale * dice.uniform(0.6, 1.4) for verdict in waste
            },
        }


def fleet(gpus=256, seconds=7 * 86400, workloads=8, bare=False):
    paid = gpus * seconds / 3600
    rows = list(_workloads(workloads, 0.75 * paid, gpus, bare))
    namespaces = []
    for name in dict.fromkeys(row["namespace"] for row in rows):
        own = [row for row in rows if row["namespace"] == name]
        held = sum(row["gpu_hours"]["paid"] for row in own)
        namespaces.append(figures(held, _total(own), bare=bare) | {"name": name})
    actions = {"flagged_gpu_hours": 0.12 * paid, "freed_gpu_hours": 0.08 * paid}
    return Report(
        **figures(paid, _total(rows), allocation=0.75 if rows else 0, bare=bare),
        since=START,
        until=START + seconds,
        step_seconds=60 if seconds > 3600 else 1,
        currency="USD",
        actions=None
        if bare
        else actions | {"taken": 25, "restorable": 20, "restores": 2, "restore_rate": 0.1},
        periods=list(_periods(seconds, gpus, _total(rows))),
        namespaces=sorted(namespaces, key=lambda workload: -workload["gpu_hours"]["wasted"]),
        workloads=rows,
        notes=["2 GPUs are shared, so their use cannot be put down to one workload."],
    )


def by_team(report, waste_before=3):
    """Each namespace is a team, and each workload was stopped once, which saved 24 GPU-hours."""
    written, bare = report.model_dump(), report.cost is None

    def savings(count):
        money = {"cost": None if bare else 72 * count, "unpriced_gpu_hours": None if bare else 0}
        return {"actions": count, "gpu_hours": 24 * count, "reused_gpu_hours": 6 * count, **money}

    def before(row):
        waste = {verdict: waste_before * hours for verdict, hours in row["waste"].items()}
        return row | figures(row["gpu_hours"]["paid"], waste, bare=bare) | {"savings": savings(0)}

    teams = [
        row | {"savings": savings(sum(it.namespace == row["name"] for it in report.workloads))}
        for row in written["namespaces"]
    ]
    actions = [
        {"namespace": it.namespace, "kind": it.kind or "Job", "name": it.name, "gpus": 1}
        | {"group": it.namespace, "action": "Reclaim", "verdict": "Idle", "message": CAUSES[0]}
        | {"policy": "all", "outcome": "Done", "savings": savings(1), "ended_by": ended_by}
        | {"time": report.until - 60 * age, "counted_until": report.until}
        for age, (it, ended_by) in enumerate(zip(report.workloads, cycle(SavingsEnd)), 1)
    ]
    earlier = list(map(before, teams))
    previous = before({key: written[key] for key in Figures.model_fields}) | {
        "since": 2 * report.since - report.until,
        "until": report.since,
        "namespaces": earlier,
        "groups": earlier,
    }
    written |= {"group_by": "team", "groups": teams, "previous": previous}
    return Report(**written | {"savings": savings(len(actions)), "actions_taken": actions})
