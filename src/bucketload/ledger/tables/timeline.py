"""Keeps a budget's timeline in the ledger, where all workers reserve their stretches of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bucketload.table.pacing.pacer import Brake

# `check` imports this module, and starts much sooner without boto3.
if TYPE_CHECKING:
    from bucketload.ledger.ledger_table import LedgerTable


class LedgerTimeline:
    """A timeline that is one item, `budget#<name>`. It holds the moment from which the budget is free, and its brake.

    Lambda's clocks agree to within milliseconds. A write that is repeated after a lost reply wastes one stretch.
    """

    def __init__(self, table: LedgerTable, name: str) -> None:
        self._table, self._pk = table, f"budget#{name}"
        self._free_at = 0.0
        self._contended = False
        self.brake = Brake()
        self.writes = 0
        # The item is read first. That costs a fifth of the write that a wrong first guess would, and shows the brake.
        self._see(table.get(self._pk, "timeline") or {})

    def reserve(self, seconds: float, earliest: float, latest: float) -> float | None:
        # DynamoDB has no max(), so there is one update for a busy timeline and another for a free one. An update whose
        # condition fails is billed too, so the likelier one is tried first.
        queued = self._free_at >= earliest or self._contended
        seconds, earliest, latest = round(seconds + 5e-7, 6), round(earliest, 6), round(latest, 6)
        while earliest <= latest:
            if queued:
                update, condition = "SET free_at = free_at + :seconds", "free_at BETWEEN :earliest AND :latest"
                values = {"seconds": seconds, "earliest": earliest, "latest": latest}
            else:
                update, condition = "SET free_at = :end", "attribute_not_exists(free_at) OR free_at < :earliest"
                values = {"end": round(earliest + seconds, 6), "earliest": earliest}
            if self._update(update, condition, values):
                self._contended = queued
                return self._free_at - seconds
            if self._free_at > latest:
                break
            queued = self._free_at >= earliest
        return None

    def apply(self, brake: Brake) -> None:
        condition = "attribute_not_exists(braked_at) OR braked_at = :seen"
        values = {"factor": round(brake.factor, 4), "at": round(brake.at, 3), "seen": self.brake.at}
        self._update("SET factor = :factor, braked_at = :at", condition, values)

    def _update(self, update: str, condition: str, values: Mapping[str, float]) -> bool:
        done, item = self._table.try_update(self._pk, "timeline", update, condition, **values)
        self.writes += 1
        self._see(item)
        return done

    def _see(self, item: Mapping[str, Any]) -> None:
        self._free_at = float(item.get("free_at", 0))
        self.brake = Brake(float(item.get("factor", 1)), float(item.get("braked_at", 0)))
