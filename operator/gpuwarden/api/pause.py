"""GPUPause: an administrator's order to take no action for now."""

from pydantic import Field

from gpuwarden.api.model import Model, Timestamp

LONGEST_REASON = 200


class PauseSpec(Model):
    namespace: str | None = Field(default=None, min_length=1, max_length=63)
    """The namespace in which gpuwarden takes no action. If it is not set, the pause covers all
    namespaces."""
    until: Timestamp | None = None
    """When the pause ends. Each held action then gets a new warning and a full notice period. If it
    is not set, the pause lasts until someone ends it."""
    reason: str | None = Field(default=None, max_length=LONGEST_REASON)
    """Why actions are paused. The owners of the affected workloads see this text."""

    def is_in_force(self, now: float) -> bool:
        return self.until is None or now < self.until

    @property
    def scope(self) -> str:
        return f"namespace {self.namespace}" if self.namespace else "all namespaces"
