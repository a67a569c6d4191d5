"""Defines a decision: what somebody asked of the stack, who that was, why, and what came of it."""

from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import Field, field_serializer

from bucketload.frozen import Frozen

Action: TypeAlias = Literal["approve", "cancel", "retry", "undo", "rerun", "retire", "erase", "lift"]
LONGEST_REASON, LONGEST_NAME = 500, 256


class SeenJob(Frozen):
    """A job as a person saw it. A decision that carries this is refused if the job has changed."""

    status: str = Field(max_length=20)
    run: int
    fixes: int | None = Field(
        default=None, description="For an undo, the number of amendments that were shown to be undone with the job."
    )

    def why_more_fixes(self, fixes: int) -> str | None:
        """Returns why an undo that takes so many amendments back is not the one that was seen, or None if it is."""
        if self.fixes in (None, fixes):
            return None
        return f"its amendments have gone from {self.fixes} to {fixes}, and would be undone too. Look at it again"

    def why_changed(self, status: str, run: int) -> str | None:
        """Returns why a job with this status and run is not the one that was seen, or None if it is."""
        if (status, run) == (self.status, self.run):
            return None
        return f"it has changed from {self.status} in run {self.run} to {status} in run {run}. Look at it again"


class DecisionRequest(Frozen):
    """What the caller says about a decision. An execution's input has it under `decision`."""

    who: str | None = Field(default=None, max_length=LONGEST_NAME, description="Who decided. Null if nobody is named.")
    identity: str | None = Field(
        default=None, max_length=2048, description="The ARN of the AWS identity that made the call."
    )
    reason: str | None = Field(default=None, max_length=LONGEST_REASON)
    seen: SeenJob | None = None


class Decision(DecisionRequest):
    """The record of one decision."""

    id: str
    at: datetime
    action: Action
    outcome: Literal["requested", "accepted", "refused"] = Field(
        default="requested", description="A decision is `requested` until it is known whether it took effect."
    )
    refusal: str | None = Field(default=None, description="Why it was refused. It never quotes a record.")
    job: str | None = Field(
        default=None, description="The job that it is about. For a retirement, that is the new job."
    )
    new_job: str | None = Field(default=None, description="The job that an undo, a rerun or a retirement has started.")
    ended: str | None = Field(default=None, description="The status with which the run that it started has ended.")
    feed: str | None = Field(default=None, description="The label of the feed or scope.")
    definition: str | None = Field(default=None, description="The name of a scope's feed.")
    key: str | None = Field(default=None, description="The object key of the job.")
    hold_reasons: tuple[str, ...] = Field(default=(), description="Why the job was held, if it was.")
    key_digest: str | None = Field(default=None, description="The digest of an erased item's key.")
    execution: str | None = Field(default=None, description="The execution that carries it out.")

    @field_serializer("at")
    def _as_text(self, at: datetime) -> str:
        return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def accepted(self) -> "Decision":
        return self.but(outcome="accepted")

    def refused(self, why: str) -> "Decision":
        return self.but(outcome="refused", refusal=why)

    def after_run(self, status: str) -> "Decision":
        """Returns the decision as it stands once the run that it started has ended with that status."""
        ended = self.but(ended=str(status))
        if status == "refused":
            return ended.refused(f"job {self.new_job or self.job} was refused")
        return ended.refused("the job was held again") if (self.action, status) == ("approve", "held") else ended
