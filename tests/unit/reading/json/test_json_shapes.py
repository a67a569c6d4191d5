import gzip
import io
import json
import random
from decimal import Decimal
from functools import reduce

import pytest

from bucketload.reading import BadRecord, ReadOptions, Unreadable, open_source, to_record
from bucketload.reading.streams import text


def opened(content, name="a.json", **options):
    data = content if isinstance(content, bytes) else content.encode()
    return open_source(io.BytesIO(data), name, ReadOptions(**options))


def records(content, name="a.json", **options):
    source = opened(content, name, **options)
    found = []
    for line, payload in source.rows:
        try:
            found.append((line, to_record(payload, source.layout)))
        except BadRecord as error:
            found.append((line, str(error)))
    return found


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.json.gz"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_array_gives_exact_records_with_their_lines(name, end):
    data = '\ufeff\n[\n {"a": 30.40},\n\n {\n "a": 9007199254740993\n }, {}\n,{"a": "],"}]\n'.replace(
        "\n", end
    ).encode()
    assert records(gzip.compress(data) if name.endswith(".gz") else data, name) == [
        (3, {"a": Decimal("30.40")}),
        (5, {"a": 9007199254740993}),
        (7, {}),
        (8, {"a": "],"}),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 3, 5, 17, 64, 1000])
def test_an_array_comes_back_equal_wherever_the_reads_cut_it(size, monkeypatch):
    monkeypatch.setattr(text, "READ_SIZE", size)
    pick = random.Random(size).choice
    values = [12345678901234567890, -1.5e-30, float("-inf"), None, True, 'é\\"😀' * 9, [[], {}]]
    elements = [json.dumps(pick([pick(values), {"a": pick(values)}])) for _ in range(300)]
    assert list(opened("[\r\n" + ",\r\n".join(elements) + "]").rows) == list(enumerate(elements, 2))


def test_a_bad_element_is_rejected_alone():
    found = records('[null,\n{"a": NaN},\n[1],\n{"a": ' + "9" * 5000 + '},\n{"a": 1}]')
    assert found == [
        (1, "not a JSON object but null"),
        (2, "NaN is not a number that JSON allows"),
        (3, "not a JSON object but an array"),
        (4, "a number has too many digits"),
        (5, {"a": 1}),
    ]


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        ('[\n{"a": 1}\n{"a": 2}\n]', "line 3: not valid JSON"),
        ('[\n{"a": 1},\n{"a":\n x}]', "line 4: not valid JSON"),
        ('[\n{"a": 1},\n]', "line 3: .*comma"),
        ('[\n{"a": 1},\n{"a": "x', "line 3: .*cut off"),
        ('[\n{"a": 1}', "line 2: .*cut off"),
        ('[\n{"a": 1},', "line 2: .*cut off"),
        ('[{"a": 1}]\n[{"a": 2}]', "line 2: .*after the end"),
        ('Report\n[\n{"a": 1},\n{"a": 2}\n]', "line 1: .*before the JSON"),
        ('```json\n{\n"a": 1\n}\n```', "line 1: .*before the JSON"),
        ('{\n"a": 1\n}\n{\n"a":', "line 4: .*cut off"),
        pytest.param(b"[" + b"{},\n" * 100_000 + b'"\xe9"]', "line 100001: .*UTF-8", id="encoding"),
    ],
)
def test_broken_syntax_refuses_the_file_at_its_line(content, refusal):
    with pytest.raises(Unreadable, match=f"^{refusal}"):
        records(content)


def test_an_array_cut_at_any_place_is_refused():
    whole = '[{"a": [1.5, true]},\n{"b": "x"}, 12]'
    for end in range(1, len(whole)):
        with pytest.raises(Unreadable):
            records(whole[:end])


def test_an_empty_array_has_no_records_and_a_note():
    source = opened("[ ]")
    assert list(source.rows) == []
    assert source.notes == ["The JSON array is empty, so the file has no records."]


def test_an_array_is_found_below_any_number_of_blank_lines():
    assert records("\n" * 300_000 + '[{"a": 1}]') == [(300_001, {"a": 1})]


@pytest.mark.parametrize(
    ("content", "lines"),
    [('{\n "a": 1\n}\n', [1]), ('{\n "a": 1\n}{\n "a": 1\n}', [1, 3]), ('{"a": 1}\n{\n "a": 1\n}', [1, 2])],
)
def test_objects_over_several_lines_are_records(content, lines):
    assert records(content) == [(line, {"a": 1}) for line in lines]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("wrapper", "path"),
    [
        ({"data": [{"a": 1}]}, "data"),
        ({"data": []}, "data"),
        ({"orders": [{"a": 1}, {"a": 2}], "count": 2, "next_page": None}, "orders"),
        ({"response": {"took": 3, "docs": [{"a": 1}]}}, "response.docs"),
    ],
)
def test_a_wrapper_around_records_is_refused_with_the_way_out(wrapper, path, indent):
    with pytest.raises(Unreadable, match=f'records="{path}"'):
        records(json.dumps(wrapper, indent=indent))
    found = records(json.dumps(wrapper, indent=indent), records=path)
    assert [record for _, record in found] == reduce(dict.get, path.split("."), wrapper)


@pytest.mark.parametrize(
    ("record", "name"), [({"order_id": 7, "items": [{"a": 1}]}, "a.json"), ({"data": [{"a": 1}]}, "a.jsonl")]
)
def test_a_lone_record_with_a_list_is_one_record_with_a_note(record, name):
    source = opened(json.dumps(record), name)
    assert [to_record(payload, source.layout) for _, payload in source.rows] == [record]
    assert "one record" in source.notes[0]


def test_the_feeds_names_tell_a_wrapper_from_a_record():
    content = '{"shop": "x", "sales": [{"sku": 1}]}'
    assert records(content, expected=("shop",)) == [(1, json.loads(content))]
    with pytest.raises(Unreadable, match="wraps"):
        records(content, expected=("sku",))


@pytest.mark.parametrize("count", [2, 6000])
@pytest.mark.parametrize("gap", ["", " "])
def test_objects_with_nothing_between_them_are_records_however_long_the_line(count, gap):
    objects = [{"id": number, "text": "}{" * 400} for number in range(count)]
    assert records(gap.join(map(json.dumps, objects))) == [(1, each) for each in objects]


def test_joined_objects_are_found_after_a_first_one_that_spans_reads():
    assert len(records(json.dumps({"a": "x" * 600_000}) + '{"a": 1}')) == 2


def test_a_later_line_of_joined_objects_is_split_only_if_all_are_whole():
    found = records('{"a": "}{"}\n{"a": 2}{"a": 3}\n{"a": 4}{"a":\n')
    assert found[:3] == [(1, {"a": "}{"}), (2, {"a": 2}), (2, {"a": 3})]
    assert [(line, reason[:14]) for line, reason in found[3:]] == [(3, "not valid JSON")]


def test_joined_objects_that_are_cut_off_are_refused():
    with pytest.raises(Unreadable, match="cut off"):
        records('{"a": 1}{"a": 2}{"a":')


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_the_records_setting_loads_each_wrappers_list_and_names_the_rest(size, monkeypatch):
    monkeypatch.setattr(text, "READ_SIZE", size)
    page = '{"items": [{"no": 1}], "data": {"n": 12,\n"items": [{"a": 1},\n{"a": 2}]}, "next": null}'
    source = opened(page + page, records="data.items")
    assert list(source.rows) == [(2, '{"a": 1}'), (3, '{"a": 2}'), (4, '{"a": 1}'), (5, '{"a": 2}')]
    assert source.notes == [
        "Only the list 'data.items' is loaded. Left out: 'items' (line 1), 'data.n' (line 1), 'next' (line 3)."
    ]


def test_a_wrapper_of_many_megabytes_needs_the_setting_and_is_then_streamed():
    content = json.dumps({"Records": [{"a": "x" * 1000}] * 12_000}).encode()
    with pytest.raises(Unreadable, match="records="):
        records(content)
    stream = io.BytesIO(content)
    rows = open_source(stream, "a.json", ReadOptions(records="Records")).rows
    next(rows)
    assert stream.tell() < len(content) / 2
    assert len(list(rows)) == 11_999


@pytest.mark.parametrize("content", ['{"rows": [{}]}', '{"data": null}', '{"data": [{}]}{}', "[{}]", '{"data": []} x'])
def test_a_file_without_the_named_list_is_refused(content):
    with pytest.raises(Unreadable, match="records='data'"):
        records(content, records="data")


def test_a_wrapper_cut_at_any_place_is_refused():
    whole = '{"a": 12, "b": {"c": [{"d": 1}, {}], "e": "x"}, "f": true}'
    for end in range(1, len(whole)):
        with pytest.raises(Unreadable):
            records(whole[:end], records="b.c")


def test_geojson_is_a_wrapper_although_it_shares_a_name_with_its_features():
    content = json.dumps({"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": None}]})
    with pytest.raises(Unreadable, match='records="features"'):
        records(content, expected=("type", "geometry"))
