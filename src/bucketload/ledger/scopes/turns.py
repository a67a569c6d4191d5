"""A snapshot feed's jobs compare and apply one at a time. The others wait on their task tokens, newest first.

    pk            sk
    feed#<feed>   turn             the job and run that have the turn, or had it last, and when it was seen to stop
    feed#<feed>   waiting#<job>    a job's run, stamp and token

Whoever joins the queue or ends a job passes the turn on if it is free. So any of them makes up for one that crashed.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bucketload.callback.tokens import Closed, Token, Unusable
from bucketload.ledger.job import Job, is_current
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes import route_of
from bucketload.ledger.scopes.scope import Scope
from bucketload.table.items.precedence import Precedence


@dataclass(frozen=True)
class Turns:
    """The queue in which a scope's jobs wait for their turn."""

    ledger: Ledger
    scope: Scope
    token: Callable[[str], Token]
    sleep: Callable[[float], None]

    def take_if_free(self, job: Job) -> bool:
        """Gives the job the turn, unless a running job has it or any job waits. Returns whether the job has it now."""
        turn, holder, waiting = self._look()
        if turn and is_current(holder, turn["run"]):
            return (turn["job"], turn["run"]) == (job.id, job.run)
        return not waiting and self._give(job.id, job.run, turn, holder)

    def wait(self, job: Job, token: str) -> None:
        """Puts the job in the queue. The token's task is answered once the job has the turn."""
        assert job.ordering
        entry = {"job": job.id, "run": job.run, "stamp": job.ordering.stamp(0), "token": token, "expires": job.expires}
        self.ledger.table.put({"pk": self.scope.pk, "sk": f"waiting#{job.id}", **entry})
        self.pass_on()

    def is_waiting(self, job: Job) -> bool:
        entry = self.ledger.table.get(self.scope.pk, f"waiting#{job.id}")
        return entry is not None and entry["run"] == job.run

    def pass_on(self) -> None:
        """Gives the turn to the newest waiting job, unless a running job has it."""
        while True:
            turn, holder, waiting = self._look()
            if turn and is_current(holder, turn["run"]):
                for entry in waiting:
                    if (entry["job"], entry["run"]) == (turn["job"], turn["run"]):
                        # A closed task belongs to a job that is about to end, and so to pass the turn on.
                        with suppress(Closed, Unusable):
                            self.token(entry["token"]).succeed({})
                        self._remove(entry)
                return
            if (newest := self._newest(waiting)) is None:
                return
            self._give(newest["job"], newest["run"], turn, holder)

    def _look(self) -> tuple[dict[str, Any] | None, Job | None, list[dict[str, Any]]]:
        """Returns the turn's item, the job that it names, and the entries of the queue."""
        turn = self.ledger.table.get(self.scope.pk, "turn")
        holder = self.ledger.job(turn["job"]) if turn else None
        return turn, holder, list(self.ledger.table.under(self.scope.pk, "waiting#"))

    def _give(self, job_id: str, run: int, turn: Mapping[str, Any] | None, holder: Job | None) -> bool:
        """Gives a free turn to a run, once the last holder's workers have stopped. Returns False if another got it."""
        if turn and holder:
            self._wait_for_workers(holder, turn)
        seen = turn or {"job": "", "run": 0}
        return self.ledger.table.put(
            {"pk": self.scope.pk, "sk": "turn", "job": job_id, "run": run},
            "attribute_not_exists(pk) OR (#job = :job AND #run = :run)",
            job=seen["job"],
            run=seen["run"],
        )

    def _newest(self, waiting: list[dict[str, Any]]) -> dict[str, Any] | None:
        """Returns the newest entry whose job still runs. The entries of other jobs are removed on the way."""
        while waiting:
            newest = waiting[0]
            for entry in waiting:
                newest = entry if Precedence.is_later(entry["stamp"], newest["stamp"]) else newest
            if is_current(self.ledger.job(newest["job"]), newest["run"]):
                return newest
            self._remove(newest)
            waiting.remove(newest)
        return None

    def _remove(self, entry: Mapping[str, Any]) -> None:
        self.ledger.table.delete(self.scope.pk, entry["sk"], "#token = :token", token=entry["token"])

    def _wait_for_workers(self, job: Job, turn: Mapping[str, Any]) -> None:
        stopped = float(turn.get("stopped") or job.finished or self.ledger.now())
        if not (turn.get("stopped") or job.finished):
            # A retry has cleared the job's end. Without this note, each invocation would begin the wait anew.
            noted = {**turn, "stopped": math.ceil(stopped)}
            self.ledger.table.put(noted, "#job = :job AND #run = :run", job=turn["job"], run=turn["run"])
        route_of(self.ledger, job).wait_for_workers(stopped, self.sleep)
