"""Takes every past workload through the live judge, one step at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from gpuwarden.api.pods import GpuPod
from gpuwarden.api.rules import Rules, metrics_named_by
from gpuwarden.api.terms import WASTE, Action
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.work_skipper import WorkSkipper
from gpuwarden.report.grouping import Workload, group_pods
from gpuwarden.report.offline_policies import OfflinePolicies
from gpuwarden.report.past_labels import namespace_labels, workload_labels
from gpuwarden.telemetry.history.pod_presence import past_pod
from gpuwarden.telemetry.history.source import History, Moment

Progress = Callable[[float], None]
"""Is told the share of the history that has been read."""

_PROGRESS_REPORTS = 500
# About 150 MiB.
_HELD_READINGS = 300_000


@dataclass(slots=True)
class Present:
    """A workload that holds GPUs in this step."""

    timeline: Timeline
    skipper: WorkSkipper
    pods: list[GpuPod] = field(default_factory=list)
    is_current: bool = True
    """If not, it is plainly working, and its timeline has not been given this step."""


class HistoryReplay:
    def __init__(self, history: History, offline_policies: OfflinePolicies) -> None:
        self.history = history
        kube_state, objects = history.kube_state, offline_policies.objects
        containers = {
            name: pod.containers[0].name if pod.containers else ""
            for name, pod in history.pods.items()
        }
        self.owners, guesses, cpu_pods = group_pods(
            containers, kube_state, objects, offline_policies.is_target
        )
        self._cpu_pods: dict[Workload, list[GpuPod]] = defaultdict(list)
        for name, workload in cpu_pods.items():
            self._cpu_pods[workload].append(past_pod(name))
        workloads, namespaces = set(self.owners.values()), {name[0] for name in history.pods}
        left_out = offline_policies.bind(
            workloads,
            namespace_labels(namespaces, offline_policies.namespace_keys, objects, kube_state),
            workload_labels(workloads, offline_policies.workload_keys, objects, kube_state),
        )
        self.notes = [*history.notes, *left_out, *guesses, *objects.notes()]

    def steps(
        self, rules_for: Callable[[Workload], Rules | None], with_usage: bool, progress: Progress
    ) -> Iterator[tuple[Moment, dict[Workload, Present], list[Workload]]]:
        """Also yields the workloads that have just gone. One with no rules is passed over.
        Usage figures need every step of every workload, and verdicts alone do not."""
        history = self.history
        most_steps = 0 if with_usage else _HELD_READINGS // max(history.most_devices, 1)
        metrics = metrics_named_by(map(rules_for, set(self.owners.values())))
        owners = {history.pods[name].uid: workload for name, workload in self.owners.items()}
        present: dict[Workload, Present] = {}
        pauses: dict[Workload, float] = {}
        passed_over: set[Workload] = set()
        count = len(history.times)
        cpu_pods = [pod for own in self._cpu_pods.values() for pod in own]
        for number, moment in enumerate(history.moments(metrics, with_usage, cpu_pods)):
            holding: dict[Workload, list[GpuPod]] = defaultdict(list)
            for pod in moment.pods:
                holding[owners[pod.uid]].append(pod)
            gone = [workload for workload in present if workload not in holding]
            for workload in gone:
                pauses[workload] = present.pop(workload).timeline.longest_pause
            for workload in holding.keys() - present.keys() - passed_over:
                if own := rules_for(workload):
                    if workload.is_reservation:
                        own = replace(own, action=dict.fromkeys(WASTE, Action.IGNORE))
                    timeline = Timeline(own, history.step, pauses.pop(workload, 0))
                    present[workload] = Present(timeline, WorkSkipper(timeline, most_steps))
                else:
                    passed_over.add(workload)
            for workload, active in present.items():
                active.pods, step = holding[workload], moment.step
                lending = [it for it in self._cpu_pods.get(workload, ()) if it.uid in step.pods]
                active.is_current = active.skipper.observe(step, active.pods, lending)
            yield moment, present, gone
            if number % (count // _PROGRESS_REPORTS + 1) == 0:
                progress(number / count)
