"""Groups rejects by the kind of their reason, for a summary."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from bucketload.reading.rejected import RejectedRecord

LINES_SHOWN = 5
MAX_REASONS = 100
OTHER_REASONS = "other reasons"
_VALUES = re.compile(r"""(['"]).*?\1|(?<!\w)\d[\d,.]*""")


def kind_of(reason: str) -> str:
    """Returns a reason without its values."""
    return _VALUES.sub("", reason)


@dataclass
class RejectGroup:
    """Rejects whose reasons differ only in their values."""

    # This is the reason of the group's first reject.
    reason: str
    count: int = 0
    lines: list[int] = field(default_factory=list)
    # In a folder, these are the keys of the parts that those lines are in.
    parts: list[str] = field(default_factory=list)

    @property
    def places(self) -> str:
        if self.parts:
            return ", ".join(f"{part} line {line}" for part, line in zip(self.parts, self.lines, strict=True))
        return f"line {', '.join(map(str, self.lines))}"


class RejectGroups:
    """Sorts rejects into groups. Once there are MAX_REASONS groups, new kinds go into "other reasons"."""

    def __init__(self) -> None:
        self._groups: dict[str, RejectGroup] = {}

    def add(self, rejects: Iterable[RejectedRecord]) -> None:
        for reject in rejects:
            kind, reason = kind_of(reject.reason), reject.reason
            if kind not in self._groups and len(self._groups) >= MAX_REASONS:
                kind = reason = OTHER_REASONS
            group = self._groups.setdefault(kind, RejectGroup(reason))
            group.count += 1
            if len(group.lines) < LINES_SHOWN:
                group.lines.append(reject.line)
                group.parts += [reject.part] if reject.part else []

    def commonest_first(self) -> list[RejectGroup]:
        return sorted(self._groups.values(), key=lambda group: -group.count)
