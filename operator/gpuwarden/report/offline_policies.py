"""The rules of past workloads, from GPUPolicies and GPUWorkloads that no operator is applying."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from pydantic import ValidationError

from gpuwarden.api import names
from gpuwarden.api.model import Json, Model, describe_problems
from gpuwarden.api.policy import PolicySpec, Selector
from gpuwarden.api.rules import Policy, Rules, resolve_rules
from gpuwarden.api.spec import RuleFields, WorkloadSpec
from gpuwarden.errors import InputError
from gpuwarden.plan.policies import Policies
from gpuwarden.plan.selectors import selects
from gpuwarden.report.grouping import Workload
from gpuwarden.report.known_objects import KnownObjects
from gpuwarden.report.past_labels import KnownLabels
from gpuwarden.telemetry.history.kube_state import Owner

_NAME_LABEL = "kubernetes.io/metadata.name"
_NAMESPACES, _WORKLOADS = "namespaceSelector", "workloadSelector"


class _Metadata(Model):
    namespace: str | None = None
    labels: Json | None = None


class _Doubt(NamedTuple):
    policy: str
    selector: str
    key: str

    def __str__(self) -> str:
        return f"{self.selector} of GPUPolicy {self.policy} needs the label {self.key}"


class OfflinePolicies:
    def __init__(
        self, documents: Iterable[Json], objects: KnownObjects | None = None, is_strict: bool = True
    ) -> None:
        """With `is_strict`, as for policies that the user asked about, `bind` may refuse."""
        self.objects = objects or KnownObjects()
        self._is_strict = is_strict
        self._labels: dict[Workload, dict[str, str]] = {}
        self._undecided: dict[Workload, _Doubt] = {}
        self._policies: dict[str, PolicySpec] = {}
        self._workloads: dict[tuple[str | None, str], dict[str, WorkloadSpec]] = {}
        self._ranking = Policies((), {})
        for document in documents:
            name = str((document.get("metadata") or {}).get("name", "policy"))
            try:
                self._add(name, document)
            except ValidationError as error:
                raise InputError(f"{document['kind']} {name}: {describe_problems(error)}") from None

    def _add(self, name: str, document: Json) -> None:
        spec = document.get("spec") or {}
        if document["kind"] == names.POLICY_KIND:
            if name in self._policies:
                raise InputError(
                    f"two GPUPolicies are called {name!r}. Give each a metadata.name of its own"
                )
            self._policies[name] = PolicySpec.model_validate(spec)
            return
        metadata = _Metadata.model_validate(document.get("metadata") or {})
        if names.DISCOVERED_LABEL not in (metadata.labels or {}):
            own = WorkloadSpec.model_validate(spec)
            key = metadata.namespace or None, own.target_ref.name
            self._workloads.setdefault(key, {})[own.target_ref.kind] = own

    @property
    def namespace_keys(self) -> set[str]:
        selectors = (policy.namespace_selector for policy in self._policies.values())
        return {key for selector in selectors for key in _keys(selector)} - {_NAME_LABEL}

    @property
    def workload_keys(self) -> set[str]:
        return {key for p in self._policies.values() for key in _keys(p.workload_selector)}

    def is_target(self, namespace: str, owner: Owner) -> bool:
        kind, name = owner
        return any(kind in self._workloads.get((own, name), ()) for own in (namespace, None))

    def bind(
        self,
        workloads: Collection[Workload],
        of_namespaces: Mapping[str, KnownLabels],
        of_workloads: Mapping[Workload, KnownLabels],
    ) -> list[str]:
        """Take the labels that are known. A workload whose rules hang on one that is not gets no
        policy, rather than another team's. Return a note on those, or refuse."""
        names = {workload.namespace for workload in workloads}
        namespaces = {name: {**of_namespaces.get(name, {}), _NAME_LABEL: name} for name in names}
        bodies = [
            {"metadata": {"name": name}, "spec": spec.to_json()}
            for name, spec in self._policies.items()
        ]
        self._ranking = Policies(bodies, {name: _present(own) for name, own in namespaces.items()})
        self._labels = {workload: _present(own) for workload, own in of_workloads.items()}
        ranked = sorted(
            self._policies.items(), key=lambda pair: (-(pair[1].priority or 0), pair[0])
        )
        self._undecided = {
            workload: doubt
            for workload in sorted(workloads, key=str)
            if (
                doubt := _doubt(
                    ranked, namespaces[workload.namespace], of_workloads.get(workload, {})
                )
            )
        }
        if not self._undecided:
            return []
        example, doubt = next(iter(self._undecided.items()))
        if self._is_strict:
            self._refuse_if_hopeless(len(workloads), of_namespaces.values(), of_workloads.values())
        return [
            f"{len(self._undecided)} workload(s), such as {example}, are left out of every policy. "
            f"The {doubt}, which is not known for them."
        ]

    def _refuse_if_hopeless(
        self, count: int, of_namespaces: Iterable[KnownLabels], of_workloads: Iterable[KnownLabels]
    ) -> None:
        """A cluster has forgotten what was deleted, and that must not stop the rest."""
        known = {
            _NAMESPACES: {key for labels in of_namespaces for key in labels},
            _WORKLOADS: {key for labels in of_workloads for key in labels},
        }
        has_cluster = self.objects.has_asked_cluster and not self.objects.problem
        for doubt in self._undecided.values():
            if len(self._undecided) == count or not (
                has_cluster or doubt.key in known[doubt.selector]
            ):
                raise InputError(
                    f"the {doubt}, which neither Prometheus nor --policy"
                    f"{' nor the cluster' * has_cluster} has for what ran. "
                    f"{self._fix(doubt, has_cluster)}"
                )

    def _fix(self, doubt: _Doubt, has_cluster: bool) -> str:
        what = "namespaces" if doubt.selector == _NAMESPACES else "jobs,deployments,statefulsets -A"
        objects = (
            f"add the output of `kubectl get {what} -o yaml` to the policy file, after a line ---"
        )
        if has_cluster:
            return f"Check --context, or {objects}"
        if self.objects.problem:
            return f"The cluster could not be read: {self.objects.problem}. Or {objects}"
        return f"Give --context or --kubeconfig to read it from the cluster, or {objects}"

    def covers(self, workload: Workload) -> bool:
        if workload.is_reservation or workload in self._undecided:
            return False
        return bool(self._own(workload) or self._governing(workload))

    def policy_name(self, workload: Workload) -> str | None:
        """None for one that only a GPUWorkload covers."""
        policy = self._governing(workload)
        return policy.name if policy else None

    def is_undecided(self, workload: Workload) -> bool:
        return workload in self._undecided

    def rules_for(self, workload: Workload) -> Rules:
        fields = self._own(workload) or RuleFields()
        if workload in self._undecided:
            return resolve_rules(fields, workload.workload_class)
        limiting = self._ranking.limiting(workload.namespace)
        return resolve_rules(fields, workload.workload_class, self._governing(workload), limiting)

    def _governing(self, workload: Workload) -> Policy | None:
        return self._ranking.governing(workload.namespace, self._labels.get(workload, {}), None)

    def _own(self, workload: Workload) -> WorkloadSpec | None:
        """One that was written with no namespace counts in all."""
        for namespace in (workload.namespace, None):
            for kind, spec in self._workloads.get((namespace, workload.name), {}).items():
                if workload.kind in (kind, None):
                    return spec
        return None


def _doubt(
    ranked: Iterable[tuple[str, PolicySpec]], namespace: KnownLabels, workload: KnownLabels
) -> _Doubt | None:
    """What keeps it from being certain which policy governs a workload, and which limit it."""
    is_governed = False
    for name, policy in ranked:
        if _rules_out(policy.namespace_selector, namespace):
            continue
        may_govern = not is_governed and not _rules_out(policy.workload_selector, workload)
        if (may_govern or policy.limits) and (
            unknown := _keys(policy.namespace_selector) - namespace.keys()
        ):
            return _Doubt(name, _NAMESPACES, min(unknown))
        if may_govern and (unknown := _keys(policy.workload_selector) - workload.keys()):
            return _Doubt(name, _WORKLOADS, min(unknown))
        is_governed |= may_govern
    return None


def _rules_out(selector: Selector | None, labels: KnownLabels) -> bool:
    known_part = _only(selector, set(labels))
    return known_part is not None and not selects(known_part.to_json(), _present(labels))


def _present(labels: KnownLabels) -> dict[str, str]:
    return {key: value for key, value in labels.items() if value is not None}


def _keys(selector: Selector | None) -> set[str]:
    if selector is None:
        return set()
    return {
        *(selector.match_labels or ()),
        *(term.key for term in selector.match_expressions or ()),
    }


def _only(selector: Selector | None, keys: set[str]) -> Selector | None:
    return selector and Selector(
        match_labels={k: v for k, v in (selector.match_labels or {}).items() if k in keys},
        match_expressions=[term for term in selector.match_expressions or () if term.key in keys],
    )
