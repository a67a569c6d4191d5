"""The attribute names that are bucketload's own. `import bucketload` runs this module, so it imports no library."""

from collections.abc import Iterable

PARTITION_KEY, SORT_KEY, STAMP = "_pk", "_sk", "_src"
# A condition can test only the stamps whose names the writer knows. So each merge adds its stamp's name to the set in
# this attribute, and a write is also conditional on the set being one that its writer has seen.
MERGE_NAMES = f"{STAMP}#"
# In an existing table, this attribute names the partner whose item it is. See owner.py.
OWNER = f"{STAMP}@"


def reserved(names: Iterable[str]) -> list[str]:
    """Returns those of the names that are bucketload's own."""
    return [name for name in names if name[:1] == "_" and (name in (PARTITION_KEY, SORT_KEY) or name.startswith(STAMP))]
