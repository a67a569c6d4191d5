import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bucketload.reading.csv.cells import Dialect, split_cells
from bucketload.reading.streams.text import count_line_ends, split_lines

CELLS = st.text('ab ,"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029', max_size=3)


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(CELLS, min_size=2, max_size=3), max_size=6), st.integers(1, 4))
def test_rows_with_and_without_quotes_keep_their_cells_and_lines_wherever_a_block_ends(rows, size):
    text, expected = io.StringIO(), []
    for row in rows:
        expected.append((count_line_ends(text.getvalue()) + 1, row))
        csv.writer(text).writerow(row)
    lines = split_lines(text.getvalue())
    blocks = [lines[start : start + size] for start in range(0, len(lines), size)]
    assert list(split_cells(blocks, Dialect(","))) == expected
