"""What a user writes. Rule fields have no schema defaults: they resolve at run time."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, WithJsonSchema, model_validator

from gpuwarden.api.model import Duration, Json, Model, PositiveDuration, cel
from gpuwarden.api.terms import WorkloadClass

METRIC_NAME_PATTERN = "^[a-zA-Z_:][a-zA-Z0-9_:]*$"
_NAME_PATTERN = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"

MetricName = Annotated[str, Field(pattern=METRIC_NAME_PATTERN, max_length=200)]
Precision = Literal["fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "fp4", "int8"]


class Written(Model):
    # A misspelt field must not pass for an absent one.
    model_config = ConfigDict(extra="forbid")


class TargetRef(Written):
    api_version: str = Field(min_length=1, max_length=253)
    """The API version of the workload to watch, such as batch/v1."""
    kind: str = Field(pattern="^[A-Za-z][A-Za-z0-9]*$", max_length=63)
    """The kind of the workload to watch: Job, Deployment, StatefulSet, Pod, or another top owner of
    GPU pods."""
    name: str = Field(pattern=_NAME_PATTERN, max_length=253)
    """The name of the workload to watch. It must be in the same namespace as this GPUWorkload."""

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class IdleRule(Written):
    after: PositiveDuration | None = None
    """How long all of the workload's GPUs must do nothing before it is Idle. The default is 30m."""
    action: Literal["Ignore", "Annotate", "Reclaim"] | None = None
    """What to do with an Idle workload. Ignore sends no warning, Annotate only warns, and Reclaim
    warns and then stops the workload. The default is Annotate."""
    when: Literal["Always", "OnDemand"] | None = None
    """When to reclaim an Idle workload. Always does so as soon as its notice ends. OnDemand waits
    until a pending pod or a queued job could start in its place. The default is Always, or OnDemand
    for an Interactive workload."""
    allow_scale_to_zero: bool | None = None
    """Whether Reclaim may remove the last replica of a Serving workload. gpuwarden cannot wake a
    server that has none. The default is true if the action is set in a GPUWorkload or an
    annotation, and false if it comes from a policy."""
    restore_on_load: bool | None = None
    """Whether a Serving workload that was shrunk for being Idle gets its replicas back when
    requests queue up or its remaining GPUs become busy. The default is true."""


class DeadlockedRule(Written):
    after: PositiveDuration | None = None
    """How long the workload's GPUs must read busy without doing any work before it is Deadlocked.
    Keep it longer than the job's longest checkpoint. The default is 20m."""
    action: Literal["Ignore", "Annotate", "Restart", "Reclaim"] | None = None
    """What to do with a Deadlocked workload. Ignore sends no warning, and Annotate only warns.
    After a warning, Restart replaces its pods, and Reclaim stops it. The default is Annotate."""
    max_restarts: int | None = Field(default=None, ge=0)
    """How many times gpuwarden restarts a Deadlocked workload. At the next deadlock it reclaims the
    workload instead. The default is 3."""
    after_confirmed: PositiveDuration | None = None
    """A shorter wait that replaces `deadlocked.after` when the node probes find the processes of
    every pod hung. It applies only if an administrator has set the Helm value
    probe.inspect.enabled. The default is 3m."""
    after_progress_stops: PositiveDuration | None = None
    """A shorter wait that replaces `deadlocked.after` when the workload's progress counter has
    stopped and its pods' disk and network are quiet. Do not set it if checkpoints go to NFS, Lustre
    or other storage that the kubelet's metrics do not show. By default a counter never shortens the
    wait."""
    allow_single_gpu: bool | None = Field(default=None, alias="allowSingleGPU")
    """Whether to act on a workload with one GPU when only that GPU's readings show a deadlock. A
    healthy simulation that fits in the GPU's cache can read the same. The default is false, so such
    a workload is stopped only if its progress counter has stopped or requests are waiting."""


class StarvedRule(Written):
    after: PositiveDuration | None = None
    """How long the workload's GPUs must spend most of their time waiting, between bursts of work,
    before it is Starved. The default is 15m."""
    action: Literal["Ignore", "Annotate", "Rescale"] | None = None
    """What to do with a Starved workload. Ignore sends no warning, and Annotate only warns. Rescale
    doubles its pods' CPU limit in place, if a lack of CPU is the cause. The default is Annotate."""


class OversizedRule(Written):
    after: PositiveDuration | None = None
    """How long some of the workload's GPUs must do nothing, while others work, before it is
    Oversized. The default is 1h."""
    action: Literal["Ignore", "Annotate", "Rescale"] | None = None
    """What to do with an Oversized workload. Ignore sends no warning, Annotate only warns, and
    Rescale removes the idle replicas. The default is Annotate."""
    min_replicas: int | None = Field(default=None, ge=1)
    """The fewest replicas that Rescale leaves an Oversized workload. The default is 1."""
    restore_on_load: bool | None = None
    """Whether a Serving workload that was shrunk for being Oversized gets its replicas back when
    requests queue up or its remaining GPUs become busy. The default is true."""


class Progress(Written):
    metric: MetricName | None = None
    """The name of a Prometheus metric that the workload's pods export, and that changes while they
    make progress, such as train_tokens_total. It must be a name, not a PromQL query. vLLM, SGLang,
    TGI and gpuwarden-client need no setting."""
    unit: Literal["Tokens", "Samples", "Steps"] | None = None
    """What `progress.metric` counts. The default is Tokens."""
    queue_metric: MetricName | None = None
    """The name of a Prometheus gauge that counts the requests waiting at a Serving workload. vLLM,
    SGLang and TGI need no setting."""


_SHAPE = ("layers", "heads", "headDimension", "sequenceLength")
_SHAPE_HELP = "give all of layers, heads, headDimension and sequenceLength, or none"
_SIZE_HELP = "give either parameters or flopsPerUnit"
# The API server would refuse every whole number, since it casts a `maximum` to int64 for those.
_FLOPS_SCHEMA = {"type": "number", "minimum": 1, **cel("self <= 1e30", "must be at most 1e30")}
_Flops = Annotated[float, Field(ge=1, le=1e30), WithJsonSchema(_FLOPS_SCHEMA)]


class ModelSpec(Written):
    parameters: int | None = Field(default=None, ge=1, le=10**15)
    """The number of model parameters that a token passes through. For a mixture of experts, count
    only the active ones. Set either this or `flopsPerUnit`."""
    mode: Literal["Training", "Inference"] | None = None
    """Whether the model is being trained or served. A token costs 6 FLOPs for each parameter in
    Training, and 2 in Inference. The default is Inference for a Serving workload, and Training for
    any other."""
    precision: Precision | None = None
    """The number format of the model's matrix products. It selects the GPU's peak FLOP/s, which MFU
    is measured against. The default is bf16, or fp16 on a GPU with no bf16 figure."""
    layers: int | None = Field(default=None, ge=1, le=10**9)
    """The number of transformer layers in the model. To count the FLOPs of attention in training,
    set it together with `heads`, `headDimension` and `sequenceLength`."""
    heads: int | None = Field(default=None, ge=1, le=10**9)
    """The number of attention heads in each layer. Set it together with `layers`, `headDimension`
    and `sequenceLength`."""
    head_dimension: int | None = Field(default=None, ge=1, le=10**9)
    """The size of one attention head, such as 128. Set it together with `layers`, `heads` and
    `sequenceLength`."""
    sequence_length: int | None = Field(default=None, ge=1, le=10**9)
    """The number of tokens in one training sequence. Set it together with `layers`, `heads` and
    `headDimension`."""
    flops_per_unit: _Flops | None = None
    """The FLOPs that one token, sample or step of `progress.metric` costs. Set either this or
    `parameters`. A counter of samples or steps needs this one."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        shape = (self.layers, self.heads, self.head_dimension, self.sequence_length)
        if any(shape) and not all(shape):
            raise ValueError(_SHAPE_HELP)
        if (self.parameters is None) == (self.flops_per_unit is None):
            raise ValueError(_SIZE_HELP)
        return self


_WHOLE_MODEL: Json = {
    "x-kubernetes-validations": [
        {"rule": "has(self.parameters) != has(self.flopsPerUnit)", "message": _SIZE_HELP},
        {
            "rule": " && ".join(f"has(self.layers) == has(self.{name})" for name in _SHAPE[1:]),
            "message": _SHAPE_HELP,
        },
    ]
}


class ClassRules(Written):
    startup_grace: Duration | None = None
    """How long a pod may take to start after it gets its GPUs. gpuwarden takes no action in that
    time. The default is 15m."""
    notice: Duration | None = None
    """How long gpuwarden waits between warning the workload's owner and acting. The default is
    10m."""
    allow_data_loss: bool | None = None
    """Whether gpuwarden may stop a bare pod, or stop or shrink an Interactive workload such as a
    notebook. Doing so loses what is in its memory. The default is false."""
    allow_redeploy: bool | None = None
    """Whether gpuwarden may shrink a KServe InferenceService or raise its CPU limit. Either writes
    an annotation, which makes KServe replace all of the pods unless it is configured to ignore that
    annotation. The default is false."""
    idle: IdleRule | None = None
    """The rule for an Idle workload, which is one whose GPUs all do nothing."""
    deadlocked: DeadlockedRule | None = None
    """The rule for a Deadlocked workload, which is one whose GPUs read busy but do no work."""
    starved: StarvedRule | None = None
    """The rule for a Starved workload, which is one whose GPUs spend most of their time waiting for
    input."""
    oversized: OversizedRule | None = None
    """The rule for an Oversized workload, which is one that uses only some of its GPUs."""
    progress: Progress | None = None
    """The workload's own Prometheus metrics. While its progress counter moves, the workload is
    never Idle or Deadlocked."""
    model: ModelSpec | None = Field(default=None, json_schema_extra=_WHOLE_MODEL)
    """The size of the model, from which gpuwarden works out MFU (model FLOPs utilization). If a
    GPUWorkload sets it, the whole of the policy's `model` is ignored."""


class RuleFields(ClassRules):
    workload_class: WorkloadClass | None = Field(default=None, alias="class")
    """The class of the workload, which decides what pauses are normal for it and what a stop would
    cost. By default it follows from the kind: a Job is Batch, a Deployment is Serving and a
    Notebook is Interactive."""


class WorkloadSpec(RuleFields):
    target_ref: TargetRef = Field(
        json_schema_extra=cel(
            "self == oldSelf", "targetRef cannot change; create another GPUWorkload instead"
        )
    )
    """The workload to watch, which is the top owner of the GPU pods, such as a Job. It is required,
    and cannot be changed."""
