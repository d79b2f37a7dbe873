"""GPUPolicy: rules for many workloads, and limits on what their owners may change."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from gpuwarden.api.model import Duration, Model, PositiveDuration, cel
from gpuwarden.api.spec import ClassRules, MetricName, RuleFields, Written
from gpuwarden.api.status import CONDITION_LIST, Condition

_CPU_PATTERN = "^([0-9]{1,6}([.][0-9]{1,3})?|[0-9]{1,9}m)$"
_CPU_SCHEMA = {
    "anyOf": [{"type": "integer"}, {"type": "string"}],
    "x-kubernetes-int-or-string": True,
    "pattern": _CPU_PATTERN,
    "minimum": 0,
    "maximum": 999_999,
}
Cores = Annotated[
    str, Field(pattern=_CPU_PATTERN), BeforeValidator(str), WithJsonSchema(_CPU_SCHEMA)
]


class SelectorTerm(Written):
    key: str = Field(max_length=317)
    """The name of the label to test."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How to test the label. In and NotIn compare it with `values`. Exists and DoesNotExist test
    only whether it is present."""
    values: list[Annotated[str, Field(max_length=63)]] | None = Field(default=None, max_length=1000)
    """The values to compare the label with. In and NotIn need at least one, and the other operators
    take none."""


class Selector(Written):
    match_labels: dict[str, str] | None = None
    """Labels that an object must all have, with these values, to be selected."""
    match_expressions: (
        list[
            Annotated[
                SelectorTerm,
                Field(
                    json_schema_extra=cel(
                        "(self.operator in ['In', 'NotIn']) == "
                        "(has(self.values) && size(self.values) > 0)",
                        "In and NotIn need values; Exists and DoesNotExist take none",
                    )
                ),
            ]
        ]
        | None
    ) = Field(default=None, max_length=64)
    """Tests of labels that an object must all pass to be selected."""


class Limits(Written):
    allow_opt_out: bool | None = None
    """Whether a workload's owner may choose rules that weaken the policy's action. If it is false,
    such rules are overruled. The default is true."""
    max_time_to_action: PositiveDuration | None = None
    """The most that `startupGrace`, a rule's `after` and `notice` may add up to. Longer values are
    shortened to fit. By default there is no limit."""
    max_snooze: Duration | None = None
    """The longest time for which one workload may be snoozed, with all of its snoozes added up. By
    default there is no limit."""
    max_busy: Duration | None = None
    """How long a job may stop its Idle and Deadlocked timers by reporting `gpuwarden_job_busy`,
    counted from when its GPUs last worked. The default is 1h. It is never more than half of
    `maxTimeToAction`."""
    max_cpu: Cores | None = Field(default=None, alias="maxCPU")
    """The highest CPU limit that the Rescale action gives a container, such as 32 or 1500m. The
    default is the operator's --max-cpu."""
    progress_metrics: list[MetricName] | None = Field(default=None, max_length=256)
    """The only metric names that a workload's owner may set under `progress`, and the only counters
    of gpuwarden-client that count as progress. If it is not set, any name is allowed, or none if
    `allowOptOut` is false."""

    @property
    def cores(self) -> float | None:
        if self.max_cpu is None:
            return None
        return float(self.max_cpu.rstrip("m")) / (1000 if self.max_cpu.endswith("m") else 1)


class ByClass(Written):
    batch: ClassRules | None = None
    """The rules for Batch workloads, such as Jobs and bare pods. They override the policy's general
    rules."""
    serving: ClassRules | None = None
    """The rules for Serving workloads, such as Deployments. They override the policy's general
    rules."""
    interactive: ClassRules | None = None
    """The rules for Interactive workloads, such as notebooks. They override the policy's general
    rules."""


class PolicySpec(RuleFields):
    by_class: ByClass | None = None
    """Rules for one class of workload: Batch, Serving or Interactive. Each class takes every rule
    field except `class`, and overrides the policy's general rules field by field."""
    namespace_selector: Selector | None = None
    """Selects the namespaces that the policy covers, by their labels. If it is not set, the policy
    covers all namespaces."""
    workload_selector: Selector | None = None
    """Selects the workloads that the policy covers, by the labels of the Job, Deployment or other
    top owner, and not those of its pods. If it is not set, the policy covers all workloads."""
    priority: int | None = None
    """Decides between policies that match the same workload. The highest priority wins, and in a
    tie the first name in alphabetical order does. The default is 0."""
    dry_run: bool | None = None
    """Set it to true to try the policy out. Its workloads are judged and get warning Events, but
    none is changed, whatever its own rules say."""
    limits: Limits | None = None
    """Limits on what workloads' owners may set. They bind every GPUWorkload and rule annotation in
    the policy's namespaces, whatever `workloadSelector` says."""


class PolicyStatus(Model):
    workloads: int | None = None
    """The number of workloads that take their rules from this policy. It is not kept if several
    Helm releases divide the cluster."""
    conditions: list[Condition] = Field(default=[], json_schema_extra=CONDITION_LIST)
    """The policy's conditions. Valid says whether the operator can use the policy."""
