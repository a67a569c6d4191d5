"""Weighs the evidence on how one field is written.

A proof is a value that can be read in only one way, such as the date 31/01/2024. A doubtful value can be read in both
ways, such as 01/02/2024. A hint is a quick pattern that finds the values that may be proofs.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bucketload.feeds.model.fields import Field

# This many proofs settle a column, however many of its values could be read either way.
ENOUGH_PROOFS = 20
# With fewer, each proof settles this many different doubtful values, so one typo cannot decide hundreds.
DOUBTS_PER_PROOF = 20
_MOST_SPENT, _LONGEST_SPENT = 1000, 60


@dataclass
class Proof:
    """The first value that proves an answer, with its line and the number of values that prove the same."""

    line: int
    text: str
    count: int = 0


@dataclass(eq=False)
class Question:
    """The evidence on which of two ways a field is written in: its decimal mark, or its order of day and month."""

    field: Field
    hints: dict[str, str]
    prove: Callable[[str], str | None]
    doubt: Callable[[str], str | None]
    # This matches proofs and doubtful values alike. It is needed where `hints` miss the doubtful ones.
    doubt_hint: str | None = None
    # This matches the start of a value that makes it doubtful, if that is not all of it.
    decisive: re.Pattern[str] | None = None

    def __post_init__(self) -> None:
        self.proofs: dict[str, Proof] = {}
        self.doubts: set[str] = set()
        # These texts have been read, and would show nothing new if they were read again.
        self._spent: set[str] = set()

    def open_hints(self) -> list[str]:
        """Returns patterns for the values that could still change the outcome."""
        if len(self.proofs) > 1:
            return []
        if self.doubt_hint and self.counts_doubts():
            return [self.doubt_hint]
        return [hint for answer, hint in self.hints.items() if not self._is_proven(answer)]

    def consider(self, line: int, text: str) -> None:
        part = found[0] if self.decisive and (found := self.decisive.match(text)) else text
        if part in self._spent or text in self._spent:
            return
        if (answer := self.prove(text)) is not None:
            self.proofs.setdefault(answer, Proof(line, text)).count += 1
            return
        if doubt := self.counts_doubts() and self.doubt(text):
            self.doubts.add(doubt)
        if len(self._spent) < _MOST_SPENT and len(text) <= _LONGEST_SPENT:
            self._spent.add(part if doubt else text)

    def add(self, proofs: dict[str, Proof], doubts: list[str]) -> None:
        """Adds the proofs and doubtful values that another survey has found in other rows."""
        for answer, proof in proofs.items():
            self.proofs.setdefault(answer, Proof(proof.line, proof.text)).count += proof.count
        if self.counts_doubts():
            self.doubts.update(doubts)

    def is_settled_by(self, proofs: int, doubts_per_proof: int = DOUBTS_PER_PROOF) -> bool:
        return proofs >= ENOUGH_PROOFS or len(self.doubts) <= proofs * doubts_per_proof

    def _is_proven(self, answer: str) -> bool:
        return answer in self.proofs and self.proofs[answer].count >= ENOUGH_PROOFS

    def counts_doubts(self) -> bool:
        return len(self.doubts) < ENOUGH_PROOFS * DOUBTS_PER_PROOF and not any(map(self._is_proven, self.proofs))
