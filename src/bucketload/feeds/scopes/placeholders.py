"""Matches and fills the placeholders of a prefix such as `suppliers/{supplier}/`. Each stands for one folder's name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

PLACEHOLDER = re.compile(r"\{([^\W\d]\w*)\}")
_CODES = {"#": "*23", "*": "*2A"}


def stored_name(name: str) -> str:
    """Returns a scope's name as it stands in stored keys, where "#" would end it.

    A "#" is written as `*23`, since no prefix has a "*". So a "*" is written as `*2A` where it could be misread.
    """
    return re.sub(r"#|\*(?=2[3A])", lambda found: _CODES[found[0]], name)


def plain_name(stored: str) -> str:
    """Returns the name that `stored_name` was given."""
    return re.sub(r"\*2[3A]", lambda found: "#" if found[0] == _CODES["#"] else "*", stored)


@dataclass(frozen=True)
class Template:
    """A prefix or a name in which whole folders' names may be placeholders."""

    text: str

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(PLACEHOLDER.findall(self.text))

    @property
    def fixed_start(self) -> str:
        """The text in front of the first placeholder."""
        return PLACEHOLDER.split(self.text)[0]

    def filled(self, values: Mapping[str, str]) -> str:
        return PLACEHOLDER.sub(lambda found: values[found[1]], self.text)

    def values_at_start_of(self, key: str) -> dict[str, str] | None:
        """Returns the placeholders' values, or None if the key does not start with this template."""
        found = self._pattern.match(key)
        return found.groupdict() if found else None

    def values_in(self, text: str) -> dict[str, str] | None:
        """Returns the values that make this template into exactly that text, or None if there are none."""
        found = self._pattern.fullmatch(text)
        return found.groupdict() if found else None

    def is_beside(self, key: str) -> bool:
        """Whether the key lies where the placeholders' folders are, but not inside one for each placeholder."""
        folders = key.split("/")[:-1]
        for depth, part in enumerate(self.text.split("/")[:-1]):
            folder = folders[depth] if depth < len(folders) else ""
            if PLACEHOLDER.fullmatch(part):
                if not folder:
                    return bool(self.fixed_start)
            elif folder != part:
                return False
        return False

    def can_equal(self, other: "Template") -> bool:
        """Whether some values would make both templates into the same text."""
        ours, theirs = self.text.split("/"), other.text.split("/")
        return len(ours) == len(theirs) and all(
            one == two or (one and two and (PLACEHOLDER.fullmatch(one) or PLACEHOLDER.fullmatch(two)))
            for one, two in zip(ours, theirs, strict=True)
        )

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Splitting gives the fixed texts at the even places, and the placeholders' names at the odd ones.
        pieces = enumerate(PLACEHOLDER.split(self.text))
        return re.compile("".join(f"(?P<{piece}>[^/]+)" if place % 2 else re.escape(piece) for place, piece in pieces))
