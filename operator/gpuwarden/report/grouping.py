"""Groups past pods into workloads: by their recorded owners, or else by their names."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from gpuwarden.api.terms import WorkloadClass
from gpuwarden.report.cpu_pods import find_cpu_pods
from gpuwarden.report.known_objects import KnownObjects
from gpuwarden.report.owner_guesses import Chain, Chains, guess_owners
from gpuwarden.telemetry.history.kube_state import KubeState, Owner
from gpuwarden.telemetry.history.series_index import PodName
from gpuwarden.workloads.kinds import KINDS, kinds_called

_DEEPEST_CHAIN = 10  # owner references can form a cycle
# Kubernetes leaves vowels and look-alikes out of the endings that it generates.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_REPLICA_SET = re.compile(rf"(.+)-(?![0-9]{{7,}}$){_RANDOM}{{6,10}}")
_GENERATED = re.compile(rf"^(.+)-{_RANDOM}{{5}}$")
_NUMBERED = re.compile(r"(.+?)(-(?:master|worker|launcher))?-([0-9]{1,5})")
_RESERVATION_NAMESPACES = ("kai-resource-reservation", "runai-reservation")
_FRACTIONS = "(fractional pods)"
# All their pods are alike. Job is not among them, since Volcano's has several tasks.
_OF_ONE_TEMPLATE = ("Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")


class Workload(NamedTuple):
    namespace: str
    kind: str | None
    """None where it was guessed."""
    name: str
    workload_class: WorkloadClass

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_reservation(self) -> bool:
        """KAI's or Run:ai's reservation pods, which hold GPUs for pods that history cannot see."""
        return self.name == _FRACTIONS


class Grouping(NamedTuple):
    workloads: dict[PodName, Workload]
    notes: list[str]
    cpu_pods: dict[PodName, Workload]


def group_pods(
    containers: Mapping[PodName, str],
    kube_state: KubeState,
    objects: KnownObjects,
    is_target: Callable[[str, Owner], bool],
) -> Grouping:
    """`containers` has each pod's container with the GPUs, or "". `is_target` tells whether a
    GPUWorkload in a namespace names an owner, which then is a top owner."""
    kube_state.expect_kinds(resource.kind for resource in KINDS)
    reserving = {
        pod: Workload(pod[0], None, _FRACTIONS, WorkloadClass.BATCH)
        for pod in filter(_reserves_gpu, containers)
    }
    containers = {pod: name for pod, name in containers.items() if pod not in reserving}
    recorded = kube_state.owners("Pod", containers.keys())
    chains = {pod: Chain(containers[pod], [owner]) for pod, owner in recorded.items()}
    unsure = {
        pod: chain
        for pod, chain in _climb(chains, kube_state, objects).items()
        if not is_target(pod[0], chain.owners[-1])
    }
    guessed = guess_owners(unsure, kube_state)
    stems = {(namespace, _GENERATED.sub(r"\1", name)) for namespace, name in containers}
    workloads = {
        pod: _owned(pod, guessed.get(pod) or chains[pod].owners[-1])
        if pod in chains
        else _guess(pod, stems)
        for pod in containers
    }
    notes = _notes(
        set(workloads.values()),
        {workloads[pod] for pod in guessed},
        {workloads[pod] for pod in unsure if workloads[pod].kind == "StatefulSet"},
    )
    cpu_pods = find_cpu_pods(dict(_mixed_owners(chains, workloads)), containers, kube_state)
    return Grouping(workloads | reserving, [*notes, *_reservation_notes(reserving)], cpu_pods)


def _reserves_gpu(pod: PodName) -> bool:
    """The operator goes by a label, which kube-state-metrics seldom exports."""
    namespace, name = pod
    is_named_so = "reservation" in namespace and "gpu-reservation" in name
    return is_named_so or namespace in _RESERVATION_NAMESPACES


def _mixed_owners(
    chains: Chains, workloads: Mapping[PodName, Workload]
) -> Iterator[tuple[tuple[str, Owner], Workload]]:
    """The known owners within each workload that may also have pods without GPUs."""
    for pod, chain in chains.items():
        workload = workloads[pod]
        if workload.kind and workload.kind not in _OF_ONE_TEMPLATE:
            owners = [*chain.owners, (workload.kind, workload.name)]
            if workload.kind == "LeaderWorkerSet":
                owners.append(("StatefulSet", workload.name))  # that of its leaders
            yield from (((pod[0], owner), workload) for owner in owners)


def _climb(chains: Chains, kube_state: KubeState, objects: KnownObjects) -> Chains:
    """Add each owner that is known to its chain. Return the chains whose top may have another."""
    climbing, unsure = {pod: chain for pod, chain in chains.items() if chain.owners[-1][0]}, {}
    for _ in range(_DEEPEST_CHAIN):
        tops = {(pod[0], chain.owners[-1]) for pod, chain in climbing.items()}
        above = dict(_owners_of(tops, kube_state, objects))
        for pod, chain in list(climbing.items()):
            owner = above[pod[0], chain.owners[-1]]
            # Each of a CronJob's Jobs is a workload of its own.
            if owner and owner[0] not in ("", "CronJob"):
                chain.owners.append(owner)
                continue
            del climbing[pod]
            if owner is None:
                unsure[pod] = chain
    return unsure


def _owners_of(
    tops: Collection[tuple[str, Owner]], kube_state: KubeState, objects: KnownObjects
) -> Iterator[tuple[tuple[str, Owner], Owner | None]]:
    for kind in {top[0] for _, top in tops}:
        alike = {(namespace, top[1]) for namespace, top in tops if top[0] == kind}
        recorded = kube_state.owners(kind, alike)
        for namespace, name in alike:
            owner = recorded.get((namespace, name))
            # A Deployment's series does not say whether that owner controls it.
            if (owner is None or (kind == "Deployment" and owner[0])) and (
                found := objects.find(kind, namespace, name)
            ):
                owner = found.owner
            if owner is None and kind == "ReplicaSet" and (match := _REPLICA_SET.fullmatch(name)):
                owner = "Deployment", match[1]
            yield (namespace, (kind, name)), owner


def _notes(
    workloads: set[Workload], guessed: set[Workload], servers: set[Workload]
) -> Iterator[str]:
    if nameless := sum(workload.kind is None for workload in workloads):
        yield (
            f"{nameless} of {len(workloads)} workloads were guessed from their pods' names, "
            "since kube-state-metrics has no kube_pod_owner for them. Their pods without GPUs, "
            "such as a Ray head, are not seen, so the operator may spare more of them."
        )
    if foreign := {w for w in workloads if w.kind and not kinds_called(w.kind)}:
        example = min(foreign, key=str)
        yield (
            f"{len(foreign)} workload(s), such as {example.kind} {example}, are of kinds that are "
            "not built in. They are judged as batch jobs and never shown as stopped, whatever "
            "customKinds says."
        )
    if guessed:
        kinds = Counter(str(workload.kind) for workload in guessed)
        counts = "; ".join(
            f"{count} {kind}, such as {min(str(w) for w in guessed if w.kind == kind)}"
            for kind, count in sorted(kinds.items())
        )
        yield (
            "kube-state-metrics does not record every owner, so from their pods these were "
            f"guessed: {counts}."
        )
    if servers:
        yield (
            f"{len(servers)} StatefulSet(s), such as {min(map(str, servers))}, are taken for "
            "servers, since nothing shows whether a Notebook or another kind owns them. With "
            "--context, the owners of those that still exist are read from the cluster."
        )


def _reservation_notes(reserving: Mapping[PodName, Workload]) -> Iterator[str]:
    if reserving:
        yield (
            f"{len(reserving)} reservation pod(s) of KAI or Run:ai held GPUs for fractional pods, "
            "which history does not show. Those GPUs count as allocated, and are not judged."
        )


def _owned(pod: PodName, owner: Owner) -> Workload:
    kind, name = owner if owner[0] else ("Pod", pod[1])
    usual = next((adapter.workload_class for adapter in kinds_called(kind)), WorkloadClass.BATCH)
    return Workload(pod[0], kind, name, _class_of(name, usual) if kind == "Pod" else usual)


def _guess(pod: PodName, stems: Collection[PodName]) -> Workload:
    """`stems` are the names of all pods, without their generated endings."""
    namespace, name = pod
    if generated := _GENERATED.fullmatch(name):
        name = generated[1]
        if deployment := _REPLICA_SET.fullmatch(name):
            return Workload(namespace, None, deployment[1], WorkloadClass.SERVING)
    # Job sweep-3 and rank 3 of Job sweep look alike, but only a gang has a rank 0.
    if (numbered := _NUMBERED.fullmatch(name)) and (
        numbered[2] or (namespace, f"{numbered[1]}-0") in stems
    ):
        name = numbered[1]
    return Workload(namespace, None, name, _class_of(name, WorkloadClass.BATCH))


def _class_of(name: str, otherwise: WorkloadClass) -> WorkloadClass:
    return WorkloadClass.INTERACTIVE if name.startswith("jupyter-") else otherwise
