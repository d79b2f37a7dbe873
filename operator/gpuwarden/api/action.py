"""GPUAction: the record of one action, which outlives its workload."""

from typing import Self

from pydantic import Field

from gpuwarden.api.model import Model, Timestamp
from gpuwarden.api.status import GpuEvidence
from gpuwarden.api.terms import Action, Outcome, Verdict

KEPT_FOR = 14 * 86400
KEPT_GPUS = 4
KEPT_LOGS = 2
KEPT_LOG_BYTES = 2048
KEPT_MESSAGE = 512


class LogTail(Model):
    container: str
    """The pod and container that the log came from, as POD_CONTAINER."""
    text: str
    """The last 2 KiB of the container's log."""


class ActionEvidence(Model):
    message: str
    """The finding that led to the action, as a sentence."""
    gpus: list[GpuEvidence] = Field(default=[])
    """The last readings of up to four GPUs. GPUs that the verdict points at come first."""
    logs: list[LogTail] = Field(default=[])
    """The ends of up to two containers' logs. Suspect pods come first."""


class ActionRecord(Model):
    time: Timestamp
    """When gpuwarden took the action."""
    target: str
    """The workload that the action was taken on, as KIND/NAME, such as Job/train."""
    target_uid: str = Field(alias="targetUID")
    """The UID of the workload that the action was taken on."""
    action: Action
    """The action that was taken. Reclaim stops the workload, Rescale removes idle pods or raises
    its CPU limit, and Restart replaces its pods."""
    verdict: Verdict
    """The verdict that led to the action."""
    reason: str | None = None
    """The cause of the verdict that led to the action, such as NoActivity."""
    change: str
    """The change that gpuwarden made to the workload, such as the field that it set."""
    gpus: int = 0
    """The number of GPUs that the action set out to free. It is 0 for a Restart or a higher CPU
    limit, because the workload keeps its GPUs."""
    policy: str | None = None
    """The name of the GPUPolicy that gave the workload its rules."""
    outcome: Outcome
    """How the action stands. Stuck means that the pods did not go or come back in time. Restored
    means that the action was undone, and Reverted that a GitOps tool undid it. Expired means that
    the pods that got more CPU have gone, and DryRun that nothing was changed."""
    completed_at: Timestamp | None = None
    """When the operator saw that the action was complete. The GPUs count as freed from this
    time."""
    restored_at: Timestamp | None = None
    """When the operator saw that the action had been undone."""
    ended_at: Timestamp | None = None
    """When the operator saw that the workload, or the record of how to undo the action, had been
    deleted."""
    evidence: ActionEvidence | None = None
    """An excerpt of the readings and logs from before the action. The full evidence is in a
    ConfigMap that is deleted with the workload."""

    @property
    def is_open(self) -> bool:
        """Whether it is under way, or its change is in force."""
        is_over = self.outcome is Outcome.DONE and self.action is Action.RESTART
        stands = self.outcome in (Outcome.IN_PROGRESS, Outcome.STUCK, Outcome.DONE)
        return stands and not is_over and self.ended_at is None

    def gpu_hours_freed(self, now: float) -> float:
        end = self.restored_at or self.ended_at or now
        return self.gpus * max(end - self.completed_at, 0) / 3600 if self.completed_at else 0.0

    def without_evidence(self) -> Self:
        return self.model_copy(update={"evidence": None})
