"""What the operator reports, and all that it remembers of a workload across restarts."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from gpuwarden.api.inspection import Hotspot, ProcessState, Wait
from gpuwarden.api.model import Duration, Json, Model, Timestamp
from gpuwarden.api.terms import Action, AdviceName, GpuState, Health, Outcome, Phase, Verdict
from gpuwarden.api.text import LONGEST_NAME, clipped

KEPT_ENTRIES = 10
CONDITION_LIST: Json = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}

# Labels, counters, probes and error messages can hold anything. It is cut down or left out as it
# enters a status, since one value that the API server refuses would block the whole of it.
_Text = Annotated[str, AfterValidator(lambda text: clipped(text))]
_Name = Annotated[str, AfterValidator(lambda text: clipped(text, LONGEST_NAME))]
_Rank = Annotated[int | None, AfterValidator(lambda n: n if n is None or n < 2**31 else None)]
_Figure = Annotated[
    float | None, AfterValidator(lambda n: n if n is None or math.isfinite(n) else None)
]


class Condition(Model):
    type: str
    """The name of the condition. A GPUWorkload has TargetResolved, TelemetryAvailable, Stalled and
    RulesApplied. A GPUPolicy has Valid."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition is True, False or Unknown."""
    reason: str
    """The cause of the condition's status, as one CamelCase word."""
    message: _Text = ""
    """The cause of the condition's status, as a sentence."""
    last_transition_time: Timestamp
    """When the condition's status last changed."""
    observed_generation: int
    """The `metadata.generation` of the object when the condition was set."""


class GpuEvidence(Model):
    pod: str
    """The name of the pod that holds the GPU."""
    node: str | None = None
    """The name of the node that the GPU is in."""
    rank: _Rank = None
    """The pod's number within its workload: its rank, completion index or ordinal."""
    gpu: _Name
    """The GPU's index on its node, or INDEX/INSTANCE for a MIG slice."""
    state: GpuState
    """What the GPU was doing. A spinning GPU reads busy but moves no memory, a quiet one runs
    nothing, and an unseen one has no usable metrics."""
    suspect: bool = False
    """True if the verdict points at this GPU, for example because it is unused or behaves unlike
    the other ranks."""
    util_percent: float | None = None
    """The percentage of time in which the GPU ran a kernel."""
    memory_activity_percent: float | None = None
    """The percentage of time in which the GPU's memory was being read or written."""
    memory_used_mib: float | None = Field(default=None, alias="memoryUsedMiB")
    """The GPU memory in use, in MiB."""
    power_watts: float | None = None
    """The power that the GPU drew, in watts."""


class Evidence(Model):
    at: Timestamp
    """When the GPU readings were taken."""
    gpus: list[GpuEvidence]
    """The readings of up to 16 GPUs. GPUs that the verdict points at come first."""


class Usage(Model):
    model_config = ConfigDict(validate_assignment=True)

    window: Duration
    """The length of time that the usage figures cover."""
    gpus: float
    """The average number of GPUs that the workload held. A MIG slice or a share of a GPU counts as
    a fraction."""
    unseen: float
    """The share of the workload's GPU time that had no usable metrics, from 0 to 1. That time is
    left out of the other ratios."""
    allocation: float | None = None
    """The share of the workload's GPU time in which its containers were running, from 0 to 1."""
    kernel: float | None = None
    """The share of the workload's GPU time in which a kernel was running, from 0 to 1. This is the
    utilization that nvidia-smi shows."""
    mfu: _Figure = None
    """Model FLOPs utilization: the FLOP/s that went into the model, divided by the GPUs' dense
    peak, from 0 to 1."""
    mfu_missing: _Text | None = None
    """Why gpuwarden cannot work out the workload's MFU."""
    ofu: float | None = None
    """An estimate of the GPUs' efficiency that needs nothing from the job, from 0 to 1. It is
    tensor activity multiplied by the ratio of the SM clock to the GPU's rated clock. It is not MFU,
    because recomputation raises it."""
    sm: float | None = None
    """The average share of the GPUs' streaming multiprocessors that had work, from 0 to 1."""
    tensor: float | None = None
    """The share of cycles in which the GPUs' tensor cores were active, from 0 to 1. It is not
    MFU."""
    memory_bandwidth: float | None = None
    """The share of cycles in which the GPUs' memory was read or written, from 0 to 1."""
    peak_memory: float | None = None
    """The largest share of its memory that any one GPU used, from 0 to 1."""
    unit: str | None = None
    """What the workload's progress counter counts, such as Tokens."""
    units_per_second: _Figure = None
    """The tokens, samples or steps that all of the workload's pods together complete in a
    second."""
    units_per_gpu_hour: _Figure = None
    """The tokens, samples or steps that the workload completes in one GPU-hour."""
    best_units_per_gpu_hour: _Figure = None
    """The highest `unitsPerGpuHour` that the workload has kept up for two usage windows in a
    row."""
    units_per_cost: _Figure = None
    """The tokens, samples or steps that the workload completes for one unit of `currency`."""
    cost_per_hour: float | None = None
    """What the workload's GPUs cost in an hour. It is present only if an administrator has set
    prices."""
    currency: _Name | None = None
    """The currency of `costPerHour` and `unitsPerCost`, such as USD."""


class Advice(Model):
    name: AdviceName
    """The name of the inefficiency that gpuwarden noticed. Advice never leads to an action."""
    message: _Text
    """The figures behind the advice, and what to try."""


class Trace(Model):
    end: Timestamp
    """The time of the timeline's last column."""
    column: Duration
    """The length of time that each column of the timeline covers."""
    util_percent: str
    """The GPUs' average utilization in each column, in percent. Values are separated by spaces,
    oldest first, and `-` means no data."""
    power_watts: str
    """The GPUs' average power in each column, in watts. Values are separated by spaces, oldest
    first, and `-` means no data."""
    memory_activity_percent: str
    """The GPUs' average memory activity in each column, in percent. Values are separated by spaces,
    oldest first, and `-` means no data."""
    verdicts: str
    """The verdict in each column, as one character: I for Idle, D for Deadlocked, S for Starved, O
    for Oversized, `?` for Unknown and `.` for any other."""


class NodeHealth(Model):
    name: str
    """The name of the node."""
    health: Health
    """The health of the node's GPUs, as its probe reports it. It is Unknown if the probe has
    stopped reporting."""
    reason: _Name
    """The cause of the node's health, as one CamelCase word."""
    message: _Text
    """What the probe found when it checked the node's GPUs."""
    tainted: bool
    """True if gpuwarden has tainted the node to keep new pods off it."""


class NodeCheck(Model):
    requested_at: Timestamp
    """When the operator asked the probes on the suspect GPUs' nodes for a check."""
    result: Health
    """The result of the node check. It is Failed if any of the workload's nodes has failed, and
    Pending until the probes answer."""
    message: _Text
    """The result of the node check, as a sentence."""


class Suspect(Model):
    pod: str
    """The name of the pod in which the suspect rank runs."""
    rank: _Rank = None
    """The number of the suspect rank, if its environment variables give one."""
    file: str | None = None
    """The file of the job's own code in which the suspect rank waits."""
    line: int | None = None
    """The number of the line at which the suspect rank waits."""
    function: str | None = None
    """The name of the function in which the suspect rank waits."""


class RankGroup(Model):
    count: int
    """The number of ranks in this group."""
    ranks: str | None = None
    """The ranks in this group, such as 0-1,3-63. The middle of a long list is left out."""
    state: ProcessState
    """Whether the ranks in this group are progressing or hung, or unknown if the probes cannot
    tell."""
    wait: Wait | None = None
    """The kind of wait in which the ranks in this group are blocked."""
    call: str | None = None
    """The library call in which the ranks in this group wait, such as all_reduce."""
    file: str | None = None
    """The file of the job's own code that the ranks in this group are in."""
    line: int | None = None
    """The number of the line that the ranks in this group are at."""
    function: str | None = None
    """The name of the function that the ranks in this group are in."""


class Diagnosis(Model):
    state: ProcessState
    """The state of the workload's processes. It is progressing if any pod makes progress, hung if
    every pod is hung, and otherwise unknown."""
    message: _Text
    """What the workload's ranks are doing, or why that is not known."""
    suspects: list[Suspect] = Field(default=[])
    """Up to 8 of the ranks that the other ranks are waiting for."""
    groups: list[RankGroup] = Field(default=[])
    """Up to 8 groups of ranks that are at the same place in the code, with the smallest group
    first."""
    hotspots: list[Hotspot] = Field(default=[])
    """Up to 5 lines of code that use the most CPU time. They are measured for a Starved workload,
    and when you run `gpuwarden diagnose`."""


class RuleInForce(Model):
    field: str
    """The path of the rule field under `spec`, such as idle.after."""
    value: str
    """The value of the rule field that is in force."""
    source: _Text
    """Where the value came from. The owner's sources are Workload (this GPUWorkload),
    GPUWorkload/NAME (that of its CronJob), Annotation and Annotation/CronJob/NAME. The others are
    GPUPolicy/NAME, Limit/NAME (that policy's limits overruled the owner), InvalidAnnotation (a
    value that protects the workload until an annotation is corrected) and BuiltIn (the default)."""


class PendingAction(Model):
    action: Action
    """The action that gpuwarden will take, unless the workload goes back to work or is snoozed."""
    not_before: Timestamp
    """The earliest time at which gpuwarden will take the action."""


class Notice(Model):
    verdict: Verdict
    """The verdict that the owner was warned about."""
    action: Action
    """The action that the warning announced. It is Annotate if the warning announced none, or if
    the action has been withdrawn."""
    delivered_at: Timestamp
    """When the warning was delivered. The notice period starts then."""
    not_before: Timestamp | None = None
    """The earliest time at which gpuwarden will take the announced action."""
    dry_run: bool = False
    """True if the warning was given in a dry run. Such a warning does not count once the dry run
    ends."""
    suspended_at: Timestamp | None = None
    """When the notice period was suspended, because Prometheus could not be read or a temporary
    hold applied. After five minutes of suspension, the action needs a new warning."""


class SnoozeRequest(Model):
    duration: Duration
    """The duration that the annotation gpuwarden.io/snooze-until gives, such as 4h."""
    seen_at: Timestamp
    """When gpuwarden first saw that duration in the snooze annotation. The snooze counts from this
    time."""


class TimerState(Model):
    since: Timestamp
    """When the timer started."""
    seconds: int
    """The seconds that the timer has counted. Time with no usable metrics is left out."""
    busy_seconds: int = 0
    """How many of the timer's seconds the pods' CPU, disk or network was busy for."""
    seconds_since_busy: int | None = None
    """The seconds since the pods' CPU, disk or network was last busy."""


class Clocks(Model):
    at: Timestamp
    """The time of the latest samples that the timers have counted."""
    pods: _Name
    """A hash of the pods and progress metrics that the timers cover. If a restarted operator finds
    different ones, it cannot rule out recent work, so it starts the timers from zero."""
    generation: int
    """The `metadata.generation` of the target. It tells a restarted operator whether the target was
    scaled in the meantime."""
    worked_at: Timestamp | None = None
    """When any of the workload's pods last worked, including pods that have since gone."""
    progressed_at: Timestamp | None = None
    """When the workload's progress counter last moved."""
    counter_seen_at: Timestamp | None = None
    """When the workload's progress counter was last found in Prometheus."""
    longest_pause_seconds: int = 0
    """The longest time without work after which the workload has worked again, in seconds."""
    longest_unexplained_seconds: int | None = None
    """The longest time with no sign of progress of any kind after which the workload has worked
    again, in seconds. Inspection waits twice this long before it calls the workload hung."""
    pause: TimerState | None = None
    """The timer that runs while none of the workload's GPUs works."""
    idle: TimerState | None = None
    """The timer that runs while all GPUs do nothing. It leads to the verdict Idle."""
    stall: TimerState | None = None
    """The timer that runs while GPUs read busy and none works. It leads to the verdict
    Deadlocked."""
    nearly_idle: TimerState | None = None
    """The timer that runs while kernels run for 1% of the time or less. It leads to the verdict
    Idle with the reason NearlyIdle. Its `busySeconds` is the time in which kernels ran."""
    unused_since: Timestamp | None = None
    """When one of the workload's GPUs began to go unused while others worked. It leads to the
    verdict Oversized."""


class Hold(Model):
    reason: str
    """Why the action is held back, as one CamelCase word, such as PodDisruptionBudget or Paused."""
    message: _Text
    """Why the action is held back, and what would let it go ahead."""


class HistoryEntry(Model):
    at: Timestamp
    """When gpuwarden took the action."""
    action: Action
    """The action that was taken. Reclaim stops the workload, Rescale removes idle pods or raises
    its CPU limit, and Restart replaces its pods."""
    verdict: Verdict
    """The verdict that led to the action."""
    reason: _Name | None = None
    """The cause of the verdict that led to the action, such as NoActivity."""
    policy: _Text | None = None
    """The name of the GPUPolicy that gave the workload its rules."""
    message: _Text
    """The change that gpuwarden made to the workload, such as the field that it set."""
    outcome: Outcome
    """How the action stands. Stuck means that the pods did not go or come back in time. Restored
    means that the action was undone, and Reverted that a GitOps tool undid it. Expired means that
    the pods that got more CPU have gone, and DryRun that nothing was changed."""
    pause: Duration | None = None
    """How long the workload had done no work when the action was taken."""
    gpus: int = 0
    """The number of GPUs that the action set out to free. It is 0 for a Restart or a higher CPU
    limit, because the workload keeps its GPUs."""
    pods_left: int | None = None
    """The number of GPU pods that remain once the action is complete."""
    gpus_freed: int = 0
    """The number of GPUs that the action has freed. It is 0 until the pods have gone."""
    completed_at: Timestamp | None = None
    """When the operator saw that the action was complete."""
    restored_at: Timestamp | None = None
    """When the operator saw that the action had been undone."""
    restored_on_load: bool | None = None
    """True if gpuwarden undid the action by itself, because the server's load had come back."""
    was_busy: bool | None = None
    """True if the replicas that stayed were already busy when the server was shrunk. In that case
    only waiting requests bring the other replicas back."""
    resumed_at: Timestamp | None = None
    """When a Restart started the workload again. The Restart is complete once the pods are back."""
    evidence: _Text | None = None
    """The name of the ConfigMap that holds the GPU readings and the ends of the logs from before
    the latest stop."""
    evidence_missing: _Text | None = None
    """Why the ConfigMap with the evidence could not be written."""


class WorkloadStatus(Model):
    verdict: Verdict = Verdict.UNKNOWN
    """What the workload is doing with its GPUs. Idle, Deadlocked, Starved and Oversized are waste,
    and only those lead to a warning or an action."""
    reason: str = "NotJudged"
    """The cause of the verdict as one CamelCase word, such as NoActivity or CPUThrottled."""
    message: _Text = ""
    """Why the workload has its verdict, and what happens next."""
    since: Timestamp | None = None
    """When the behaviour that led to the verdict began."""
    phase: Phase = Phase.WATCHING
    """What gpuwarden is doing about the verdict. Watching means that nothing is planned, Warned
    that the owner has been told, Held that something blocks the action, and Acting that the action
    is under way. Reclaimed and Rescaled mean that a change is in force, and Snoozed that the owner
    has asked for time."""
    target: str | None = None
    """The workload that is watched, as KIND/NAME, such as Job/train."""
    target_uid: str | None = Field(default=None, alias="targetUID")
    """The UID of the watched workload. If the workload is deleted and created again, this status
    starts afresh."""
    gpus: int = 0
    """The number of GPUs that the workload's pods hold."""
    evidence: Evidence | None = None
    """The GPU readings from when the verdict or its reason last changed."""
    usage: Usage | None = None
    """How well the workload uses its GPUs. It is refreshed every 20 sweeps, which is 10 minutes by
    default. A figure that was not measured is absent."""
    advice: list[Advice] | None = None
    """Suggestions that might make the workload faster or cheaper."""
    timeline: Trace | None = None
    """The workload's recent readings and verdicts, in up to 60 columns. `gpuwarden explain` draws
    them."""
    nodes: list[NodeHealth] | None = None
    """The GPU health of up to 16 of the workload's nodes, with the worst first. Only nodes that run
    the probe are listed."""
    node_check: NodeCheck | None = None
    """The check of the workload's nodes that gpuwarden asked for at the latest Deadlocked verdict.
    It tells a bad job from a bad GPU."""
    diagnosis: Diagnosis | None = None
    """What the node probes see in the workload's processes while they inspect them. It is kept
    after the workload is stopped."""
    inspection_enabled: bool | None = None
    """True if the operator can ask the node probes to inspect the workload's processes."""
    policy: str | None = None
    """The name of the GPUPolicy that gives the workload its rules."""
    rules: list[RuleInForce] = Field(default=[])
    """The rules that are in force for the workload, and where each value came from."""
    last_worked_at: Timestamp | None = None
    """When the workload last worked before its latest Idle or Deadlocked verdict."""
    warned_at: Timestamp | None = None
    """When the owner was warned about the present verdict."""
    pending_action: PendingAction | None = None
    """The action that the warning announced, and when it is due."""
    notice: Notice | None = None
    """The operator's record of the warning about the present verdict. Unlike `warnedAt` and
    `pendingAction`, it is kept while Prometheus cannot be read."""
    hold: Hold | None = None
    """What keeps the action from going ahead. It is present while the phase is Held."""
    reported: list[str] | None = None
    """The holds and other lasting problems that an Event has already reported. The operator keeps
    this list so that it reports each only once."""
    snooze_request: SnoozeRequest | None = None
    """The operator's record of a snooze annotation that gives a duration, such as 4h, instead of a
    time."""
    snoozed_since: Timestamp | None = None
    """When the present snooze began."""
    snooze_used: Duration | None = None
    """The total length of the workload's earlier snoozes. It counts towards a policy's
    `limits.maxSnooze`."""
    restarts: int = 0
    """How many times gpuwarden has restarted the workload since it was created or last restored."""
    longest_pause: Duration | None = None
    """The longest time without work after which the workload has worked again or been restored.
    gpuwarden waits at least twice this long before it calls the workload Idle or Deadlocked. It is
    present only once it lengthens a wait."""
    clocks: Clocks | None = None
    """The state of the timers that lead to verdicts, from which a restarted operator carries on. It
    is refreshed together with `usage`."""
    valid_until: Timestamp | None = None
    """While the workload holds GPUs, a running operator rewrites this status before this time. If
    the time has passed, the status is out of date."""
    history: list[HistoryEntry] = Field(default=[], max_length=KEPT_ENTRIES)
    """The last 10 actions that gpuwarden took on the workload, oldest first."""
    conditions: list[Condition] = Field(default=[], json_schema_extra=CONDITION_LIST)
    """The workload's conditions. TargetResolved says whether the target was found, and
    TelemetryAvailable whether its GPUs can be seen. Stalled says whether they read busy while none
    works, and RulesApplied whether the owner's rules are used as written."""

    @model_validator(mode="after")
    def _with_notice(self) -> Self:
        """Release 0.1.0 stored no `notice`, and showed a dry run only in the message."""
        if self.warned_at and self.notice is None:
            pending = self.pending_action
            self.notice = Notice(
                verdict=self.verdict,
                action=pending.action if pending else Action.ANNOTATE,
                delivered_at=self.warned_at,
                not_before=pending.not_before if pending else None,
                dry_run="(dry run)" in self.message,
            )
        return self
