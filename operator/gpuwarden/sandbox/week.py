"""A simulated week of a real-sized cluster, and the week before it, in a Prometheus of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from gpuwarden.api import names
from gpuwarden.api.model import Json
from gpuwarden.api.terms import Action, Outcome
from gpuwarden.api.times import format_duration, format_time
from gpuwarden.kube.resources import ACTIONS
from gpuwarden.sandbox import teams
from gpuwarden.sandbox.history import HOUR, Past
from gpuwarden.sandbox.loading import ANY_ORDER, Series, load_in_any_order, series
from gpuwarden.sandbox.processes import Processes
from gpuwarden.sandbox.sandbox import start_prometheus
from gpuwarden.sandbox.teams import TEAMS, Workload
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.prometheus import Prometheus

PRICES = ("H100=3.50", "A100=1.80")
NODES = [node for team in TEAMS for node in teams.nodes_of(team)]
GPUS = sum(node.gpus for node in NODES)
# Far coarser than a real scrape, so that loading and judging take seconds.
_SCRAPE = int(teams.GRAIN * HOUR)
# The made-up owners notice an idle job after about this long, so a day would overstate savings.
_HORIZON = "--savings-horizon=12h"
_POLICY_NAME = "simulated"
_FIRST_MONDAY = 4 * 24 * HOUR


@dataclass(frozen=True)
class Week:
    prometheus_url: str
    until: int
    objects: Path
    """What a report would otherwise read from the cluster."""

    def report(self, file: str | Path) -> list[str]:
        """The arguments of `gpuwarden` that write the report by team."""
        return ["report", "--group-by=team", f"--file={file}", *self._flags]

    def backtest(self, file: str | Path) -> list[str]:
        return ["backtest", f"--file={file}", *self._flags]

    @property
    def _flags(self) -> list[str]:
        return [
            f"--prometheus-url={self.prometheus_url}",
            f"--until={format_time(self.until)[:10]}",
            f"--step={format_duration(_SCRAPE)}",
            _HORIZON,
            f"--policy={self.objects}",
            *(f"--price={price}" for price in PRICES),
        ]


def load_week(processes: Processes, programs: Path, now: float) -> Week:
    """It is the last whole week from Monday to Sunday, so its figures are the same on any day."""
    until = int(now - (now - _FIRST_MONDAY) % (teams.WEEK * HOUR))
    start = until - teams.HOURS * HOUR
    workloads = [workload for team in TEAMS for workload in teams.workloads_of(team)]
    pods = [pod for workload in workloads for pod in workload.pods]
    url = start_prometheus(processes, programs, [], *ANY_ORDER)
    processes.wait_for("Prometheus", Prometheus(url, Access(5)).now)
    load_in_any_order(url, Past(start, teams.HOURS, _SCRAPE, NODES, pods).series())
    load_in_any_order(url, _namespace_labels(range(start + _SCRAPE, until + 1, _SCRAPE)))
    objects = processes.folder / "simulated-week.yaml"
    objects.write_text(yaml.safe_dump_all(_objects(workloads, start)))
    return Week(url, until, objects)


def _namespace_labels(times: Sequence[int]) -> Iterator[Series]:
    for team in TEAMS:
        for namespace in team.namespaces:
            labels = {"namespace": namespace, "label_team": team.label}
            yield series("kube_namespace_labels", labels, times, 1)


def _objects(workloads: Sequence[Workload], start: int) -> Iterator[Json]:
    yield {"kind": names.POLICY_KIND, "metadata": {"name": _POLICY_NAME}, "spec": teams.POLICY}
    for workload in (workload for workload in workloads if workload.team.parameters):
        yield {
            "kind": names.KIND,
            "metadata": {"name": workload.name, "namespace": workload.namespace},
            "spec": {
                "targetRef": {"apiVersion": "batch/v1", "kind": "Job", "name": workload.name},
                "progress": {"metric": "train_tokens_total"},
                "model": {"parameters": workload.team.parameters},
            },
        }
    for workload in (workload for workload in workloads if workload.is_reclaimed):
        yield _action(workload, format_time(start + workload.end * HOUR))


def _action(workload: Workload, time: str) -> Json:
    """The record that an operator would have left."""
    return {
        "kind": ACTIONS.kind,
        "metadata": {"name": workload.name, "namespace": workload.namespace},
        "spec": {
            "time": time,
            "completedAt": time,
            "target": f"{workload.team.kind}/{workload.name}",
            "targetUID": workload.name,
            "action": str(Action.RECLAIM),
            "verdict": str(workload.fault),
            "change": "stopped, in the simulation",
            "gpus": workload.team.gpus_per_job,
            "policy": _POLICY_NAME,
            "outcome": str(Outcome.DONE),
        },
    }
