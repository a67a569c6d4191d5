"""The attribute names that are bucketload's own. `import bucketload` runs this module, so it imports no library."""

from collections.abc import Iterable

PARTITION_KEY, SORT_KEY, STAMP = "_pk", "_sk", "_src"


def reserved(names: Iterable[str]) -> list[str]:
    """Those of the names that are bucketload's own."""
    return [name for name in names if name[:1] == "_" and (name in (PARTITION_KEY, SORT_KEY) or name.startswith(STAMP))]
