"""Notices text whose columns are not divided by one of the usual separators, and so would be stored wrongly."""

import re
from collections.abc import Sequence

from bucketload.reading.tabular.row_shapes import is_value, text_above_values

# This matches a run of the characters that separators are made of. Brackets and signs of units belong to names and
# values.
_MARKS = re.compile(r"[~^|*#@!:;,=¦§\x00-\x1f]+")
_PADDING = re.compile(r"\S {2,}\S")


def other_layout(rows: Sequence[list[str]], delimiter: str) -> str | None:
    """Returns why the file is refused and what to do, if these first rows were split at the wrong `delimiter`."""
    first, *others = lines = [delimiter.join(row).strip() for row in rows]
    if not others:
        return None
    if len(rows[0]) > 1:
        # Two commas in a row are only a blank cell, so a longer separator needs a character of another kind.
        runs = [run for run in _MARKS.findall(first) if delimiter in run and run.strip(",;\t").strip(delimiter)]
        candidates = [run for run in runs if delimiter not in first.replace(run, "")]
    elif _PADDING.search(first):
        return (
            'the columns seem to have fixed widths. Set format="fixed" on the feed, and give each field\'s first and '
            'last character, as in positions={"id": (1, 9), "name": (10, 45)}. '
            "If it has one column, set header_line= or columns= on the feed."
        )
    else:
        candidates = _MARKS.findall(first.strip("#*:"))
        words = [line.split(" ") for line in lines]
        if len(words[0]) > 1 and not any(map(is_value, others)) and text_above_values(words[0], words[1:]):
            candidates.append(" ")
    for run in dict.fromkeys(candidates):
        if run != delimiter and 2 * sum(line.count(run) == first.count(run) for line in others) > len(others):
            return (
                f"the cells seem to be separated by {run!r}. Set delimiter={run!r} on the feed, "
                f"or delimiter={delimiter!r} if that is part of the cells."
            )
    return None
