"""The benchmark's fleet, as names alone: who holds which GPU, and who is idle."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

GPUS_A_NODE, GPUS_A_POD, NAMESPACES = 8, 2, 50
IDLE_ONE_IN = 5


class Pod(NamedTuple):
    namespace: str
    name: str
    node: str
    job: str = ""
    first_gpu: int = 0
    idle: bool = False
    gpus: int = 0

    @property
    def companion(self) -> "Pod":
        """A pod of the same Job, without GPUs."""
        return self._replace(name=f"{self.name}-cpu", gpus=0)


class Job(NamedTuple):
    namespace: str
    name: str
    pods: list[Pod]


@dataclass(frozen=True)
class Fleet:
    """Half of the Jobs have one pod, and half have four. Each has one without GPUs beside it."""

    gpus: int

    @cached_property
    def nodes(self) -> list[str]:
        return [f"gpu-node-{number:04}" for number in range(self.gpus // GPUS_A_NODE)]

    @cached_property
    def jobs(self) -> list[Job]:
        jobs, taken = [], 0
        for number in range(self.gpus // 5):
            namespace, name = f"team-{number // 10 % NAMESPACES}", f"finetune-{number:04}"
            idle, pods = number // 2 % IDLE_ONE_IN == 0, []
            for rank in range(4 if number % 2 else 1):
                node, first = divmod(taken, GPUS_A_NODE)
                pod = Pod(namespace, f"{name}-{rank}-x7k2p", self.nodes[node], name, first, idle)
                pods.append(pod._replace(gpus=GPUS_A_POD))
                taken += GPUS_A_POD
            jobs.append(Job(namespace, name, pods))
        return jobs

    @cached_property
    def pods(self) -> list[Pod]:
        return [pod for job in self.jobs for pod in job.pods]

    @cached_property
    def waiting_jobs(self) -> list[Job]:
        """Shaped like the others, with one pod for every ten GPUs of the fleet."""
        jobs = []
        for number in range(self.gpus // 25):
            namespace, name = f"team-{number % NAMESPACES}", f"queued-{number:04}"
            names = (f"{name}-{rank}-w3n8d" for rank in range(4 if number % 2 else 1))
            pods = [Pod(namespace, it, "", name, gpus=GPUS_A_POD) for it in names]
            jobs.append(Job(namespace, name, pods))
        return jobs

    @cached_property
    def held_namespaces(self) -> list[str]:
        """They have half of the idle Jobs."""
        return sorted({job.namespace for job in self.jobs})[::2]

    @cached_property
    def bystanders(self) -> list[Pod]:
        """Pods without GPUs, half of them in the same namespaces as those with."""
        return [
            Pod(
                f"{('team', 'web')[number % 2]}-{number // 2 % NAMESPACES}",
                f"service-{number:05}-m4q9z",
                self.nodes[number % len(self.nodes)],
            )
            for number in range(2 * self.gpus)
        ]


def board_uuid(node: str, gpu: int) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{gpu}.{node}')}"
