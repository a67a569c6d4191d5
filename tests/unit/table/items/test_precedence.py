"""Who wins between stamps."""

from bucketload.table.items.ordering import Ordering, place
from bucketload.table.items.precedence import Precedence

FIRST, SECOND, THIRD = (Ordering(place(second, 0, 0)).stamp(0) for second in (1, 2, 3))


def test_the_latest_rival_wins_and_no_earlier_or_equal_one_does():
    assert Precedence().winner([SECOND, THIRD, ""], FIRST) == THIRD
    assert Precedence().winner([FIRST, SECOND, ""], SECOND) == ""


def test_an_undone_load_beats_nothing():
    precedence = Precedence({THIRD}.__contains__)
    assert not precedence.beats(THIRD, FIRST)
    assert precedence.winner([SECOND, THIRD], FIRST) == SECOND
    assert precedence.in_order([THIRD, SECOND, FIRST]) == [FIRST, SECOND]
    assert precedence.winners_on({"a": {"S": SECOND}, "b": {"S": THIRD}}, "abc", FIRST) == ["a"]


def test_a_files_date_decides_only_against_another_dated_file():
    old_date_sent_last, new_date_sent_first = Ordering(place(3, 0, 0), dated=1), Ordering(place(1, 0, 0), dated=2)
    assert Precedence().beats(new_date_sent_first.stamp(0), old_date_sent_last.stamp(0))
    assert Precedence().beats(SECOND, new_date_sent_first.stamp(0))
    assert Precedence().beats(old_date_sent_last.stamp(0), SECOND)
