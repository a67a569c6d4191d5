"""Counts the elements outside the records, to suggest a path for `records` and to say what is left out."""

from collections.abc import Iterable, Iterator, Sequence

from bucketload.reading.names import count_matches

# An outline keeps only this many paths, and this many names of attributes for each, so that its memory is bounded.
_MOST_PATHS, _MOST_ATTRIBUTES = 2000, 100
_LONGEST_PATH = 300


def local_name(name: str) -> str:
    """Returns the name of an element without its namespace prefix."""
    return name.rpartition(":")[2] or name


def without_prefixes(path: str) -> str:
    return ".".join(map(local_name, path.split(".")))


class PathCount:
    """The elements at one path. The root element's path is empty."""

    def __init__(self, path: str) -> None:
        self.path, self.count = path, 0
        self.children: dict[str, PathCount] = {}
        self.attributes: set[str] = set()

    def names(self) -> list[str]:
        return [*self.children, *map(local_name, self.attributes)]

    def size(self) -> int:
        """Returns about how many elements and attributes there are at this path and below it."""
        return self.count * (1 + len(self.attributes)) + sum(child.size() for child in self.children.values())

    def below(self) -> Iterator["PathCount"]:
        for child in self.children.values():
            yield child
            yield from child.below()


class Outline:
    """The paths of a file's elements, with the number of elements at each."""

    def __init__(self) -> None:
        self.root = PathCount("")
        self.root.count = 1
        self._paths = 0

    def add(self, parent: PathCount | None, name: str, attributes: Iterable[str]) -> PathCount | None:
        """Counts an element, and returns the count for its path, or None if the outline has no room for that."""
        if parent is None:
            return None
        if (found := parent.children.get(name := local_name(name))) is None:
            if self._paths >= _MOST_PATHS or len(parent.path) + len(name) > _LONGEST_PATH:
                return None
            self._paths += 1
            found = parent.children[name] = PathCount(f"{parent.path}.{name}" if parent.path else name)
        found.count += 1
        if attributes and len(found.attributes) < _MOST_ATTRIBUTES:
            found.attributes.update(one for one in attributes if not one.startswith("xmlns"))
        return found

    def likely_records(self, expected: Sequence[str]) -> str | None:
        """Returns the path that most likely has the records, or None if the root element has no elements in it.

        That is the path whose elements have most of the feed's names. Without such a path, the search follows the
        largest part of the file downwards, to the first element that is repeated or has no dominant part.
        """
        best = max(self.root.below(), key=lambda one: (count_matches(one.names(), expected), one.size()), default=None)
        if best is None or count_matches(best.names(), expected):
            return best.path if best else None
        here = max(self.root.children.values(), key=PathCount.size)
        while here.count == 1:
            largest = max((one for one in here.children.values() if one.names()), key=PathCount.size, default=None)
            if largest is None or largest.size() * 2 < here.size():
                break
            here = largest
        return here.path

    def beside(self, records: str) -> list[PathCount]:
        """Returns the outermost paths that do not lead to the records."""
        found, pending = [], [self.root]
        for parent in pending:
            for child in parent.children.values():
                if records.startswith(f"{child.path}."):
                    pending.append(child)
                else:
                    found.append(child)
        return found
