import io
import random
import subprocess
import sys

import pytest

from bucketload import Feed
from bucketload.feeds.errors import FeedError
from bucketload.reading import Broken, Unreadable, open_source

POSITIONS = {"id": (1, 3), "name": (4, 9), "town": (10, 15)}
PADDED = "001Ann   Rome  \n002Zoë   Oslo  \n"
ROWS = [(1, ["001", "Ann", "Rome"]), (2, ["002", "Zoë", "Oslo"])]


def rows(text, **settings):
    feed = Feed(**{"prefix": "in/", "format": "fixed", "positions": POSITIONS} | settings)
    content = text.encode(feed.encoding or "utf-8")
    return list(open_source(io.BytesIO(content), "a.txt", feed.read_options()).rows)


def records(text, **settings):
    return [cells for _, cells in rows(text, **settings) if not isinstance(cells, Broken)]


@pytest.mark.parametrize("encoding", [None, "cp1252", "utf-16", "cp037"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_positions_count_characters_from_one_and_include_both_ends(encoding, end):
    assert rows(PADDED.replace("\n", end), encoding=encoding) == ROWS


def test_nul_characters_are_padding():
    assert records(PADDED + "003Bo\0\0\0\0Bern\0\0\n")[-1] == ["003", "Bo", "Bern"]


def test_trimmed_padding_is_blank():
    assert records("001Ann   Rome\n\n002Bo\n") == [["001", "Ann", "Rome"], ["002", "Bo", ""]]
    assert records("001Ann   Vienna\n" * 20 + "002Bo\n")[-1] == ["002", "Bo", ""]


@pytest.mark.parametrize("whole", ["003Bo    Vienna", "003Bo    Vienna unread"])
def test_a_file_that_is_cut_anywhere_in_its_last_line_is_refused(whole):
    above = f"{whole}\n" * 2
    assert len(records(above + whole)) == 3
    for length in range(1, len(whole)):
        with pytest.raises(Unreadable, match=r"^line 3: .*may be cut off.*short_rows=True"):
            rows(above + whole[:length])


@pytest.mark.parametrize("allowed", [True, "003.*"])
def test_short_rows_allows_a_short_last_line_without_a_line_end(allowed):
    assert records(PADDED + "003Bo", short_rows=allowed)[-1] == ["003", "Bo", ""]


@pytest.mark.parametrize("odd", ["003Bo   Bern  ", "003Barbara Bern  ", "003Bo"])
def test_among_lines_of_one_length_another_is_rejected_alone(odd):
    found = rows(PADDED * 5 + odd + "\n" + PADDED)
    [(line, broken)] = [row for row in found if isinstance(row[1], Broken)]
    assert (line, len(found), broken.content[0]) == (11, 13, "003")
    assert f"has {len(odd)} characters, but the file's lines have 15" in broken.reason


def test_records_without_line_ends_are_refused():
    with pytest.raises(Unreadable, match="may be several records"):
        rows(PADDED.replace("\n", ""))


def test_a_trailer_counts_the_records_and_not_the_skipped_lines():
    settings = {"trailer": r"T(\d+)", "skip_rows": "H.*"}
    assert records("H2026\n" + PADDED + "T0002", **settings) == [cells for _, cells in ROWS]
    with pytest.raises(Unreadable, match="counts 3 records, but the file has 2"):
        rows(PADDED + "T0003\n", **settings)
    with pytest.raises(Unreadable, match="the trailer is missing"):
        rows(PADDED, **settings)


@pytest.mark.parametrize(("above", "settings"), [("ID NAME  TOWN\n", {}), ("List\nNo Who\n", {"header_line": 2})])
def test_a_header_is_no_record(above, settings):
    assert records(above + PADDED, **settings) == [cells for _, cells in ROWS]


@pytest.mark.parametrize("text", ["<html><p>Not found</p></html>\n", '{"id": "1", "name": "Ann"}\n', "\n \n"])
def test_other_text_is_refused(text):
    with pytest.raises(Unreadable, match=r"HTML|JSON|no records"):
        rows(text)


def test_fixed_widths_under_a_csv_feed_are_refused_with_the_settings_to_use():
    with pytest.raises(Unreadable, match=r'format="fixed".*positions='):
        rows(PADDED, format=None, positions=None, key="id")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"positions": None}, "needs the first and last"),
        ({"format": None}, 'Set format="fixed"'),
        ({"position_unit": "octets"}, '"characters" or "bytes"'),
        ({"columns": ["id"]}, "Leave out columns"),
        ({"positions": [(1, 2)]}, "must be a dict"),
        ({"positions": {"id": (1, 10**9)}}, "the limit"),
        *[({"positions": {"id": span}}, "counted from 1") for span in [(0, 3), (3, 2), 3, (1, 2, 3), ("1", "2")]],
    ],
)
def test_a_mistake_in_positions_is_named(settings, words):
    with pytest.raises(FeedError, match=words):
        rows(PADDED, **settings)


@pytest.mark.slow
def test_every_line_of_a_damaged_file_is_accounted_for_or_the_file_is_refused():
    chance, refused = random.Random(1), 0
    for _ in range(500):
        text = list(PADDED * chance.randint(1, 8))
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text))
            text[at : at + chance.randint(0, 5)] = chance.choice(["x", "\n", "\t", "é ", "\0", "\x85"])
        damaged = "".join(text)
        try:
            lines = [line for line, _ in rows(damaged)]
        except Unreadable:
            refused += 1
        else:
            assert lines == [
                number for number, line in enumerate(damaged.replace("\0", " ").split("\n"), 1) if line.strip()
            ]
    assert 0 < refused < 250


@pytest.mark.slow
def test_an_endless_line_is_refused_under_a_cap_on_memory_and_time():
    program = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from itertools import repeat
from bucketload.reading import ReadOptions, open_source
from bucketload.reading.streams.watched import as_stream
endless = as_stream(b"x" * size for size in repeat(65536))
list(open_source(endless, "a", ReadOptions(format="fixed", positions={"id": (1, 3)})).rows)
"""
    assert (
        "line 1 is longer than 4 MiB"
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(("encoding", "name"), [(None, "Zoë"), ("utf-8-sig", "Zoë"), ("shift_jis", "山田")])
@pytest.mark.parametrize(("plain", "short_rows"), [(1, False), (20, False), (200, True)])
def test_a_line_that_was_padded_by_bytes_is_rejected(encoding, name, plain, short_rows):
    padding = " " * (6 - len(name.encode((encoding or "utf-8").removesuffix("-sig"))))
    text = "001Ann   Vienna\n" * plain + f"002{name}{padding}London\n"
    *above, (_, last) = rows(text, encoding=encoding, short_rows=short_rows)
    assert [cells for _, cells in above] == [["001", "Ann", "Vienna"]] * plain
    assert "padded by bytes" in last.reason


def test_padding_by_bytes_does_no_harm_in_the_last_field():
    assert records("001Ann   Rome  \n002Bo    Köln \n")[-1] == ["002", "Bo", "Köln"]


TRIMMED = {"bytes": "001Ann   Rome\n002Zoë  Bergen\n003Bo\n", "characters": "001Ann   Rome\n002Zoë   Bergen\n003Bo\n"}


@pytest.mark.parametrize("unit", TRIMMED)
def test_a_trimmed_line_whose_fields_depend_on_the_unit_is_rejected_until_the_feed_names_it(unit):
    assert 'position_unit="bytes"' in rows(TRIMMED[unit])[1][1].reason
    assert records(TRIMMED[unit], position_unit=unit)[1] == ["002", "Zoë", "Bergen"]


def test_lines_that_are_all_alike_in_both_units_do_not_settle_the_unit():
    assert records("002Zoë  Bergen unread\n" * 5) == []


def test_a_usual_length_in_characters_settles_the_unit():
    assert records("001Ann   Vienna\n002Zoë   Bergen\n")[1] == ["002", "Zoë", "Bergen"]


def test_positions_in_bytes_measure_lines_in_bytes_and_never_split_a_character():
    text = "002Zoë  Bergen\n" * 30 + "003Zoë   Bergen\n004RenatéBasel\n005Zoë  Bergen"
    *_, (_, long), (_, split), (_, last) = rows(text, position_unit="bytes")
    assert "has 16 bytes" in long.reason
    assert "inside a character" in split.reason
    assert last == ["005", "Zoë", "Bergen"]


def test_a_header_that_is_padded_by_bytes_is_no_record():
    positions = {"café": (1, 6), "town": (7, 10)}
    assert records("café town\nZoë  Oslo\n", positions=positions, position_unit="bytes") == [["Zoë", "Oslo"]]
