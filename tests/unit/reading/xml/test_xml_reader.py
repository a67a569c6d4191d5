import io
import json
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from bucketload.reading import ReadOptions, Unreadable, open_source
from bucketload.reading.xml.reader import NoRecordsPath, suggest_records

SHOP = b"""<?xml version="1.0"?>
<rss xmlns:g="urn:shop"><channel><title>Shop</title>
<item sku="A1">
  <g:price currency="EUR">2.50</g:price><tag>new</tag><tag>red</tag><note><![CDATA[a & b]]></note><size/>
</item>
<item sku="A2"><link>a</link><g:link>b</g:link><size xsi:nil="true"/></item>
</channel></rss>"""
CAPPED_READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from itertools import chain, count
from bucketload.reading import ReadOptions, Unreadable, open_source
from bucketload.reading.streams.watched import as_stream
for start, endless in zip(sys.argv[1::2], sys.argv[2::2]):
    blocks = ("".join(endless.format(block * 1000 + one) for one in range(1000)).encode() for block in count())
    try:
        for _ in open_source(as_stream(chain([start.encode()], blocks)), "a.xml", ReadOptions(records="i")).rows:
            pass
    except Unreadable as error:
        print(error)
"""


def read(data, records="i", **options):
    source = open_source(io.BytesIO(data), "a.xml", ReadOptions(records=records, **options))
    return [(line, json.loads(text)) for line, text in source.rows]


def test_a_record_has_its_line_attributes_and_elements_and_keeps_only_prefixes_that_tell_names_apart():
    price = {"@currency": "EUR", "#text": "2.50"}
    assert read(SHOP, "channel.item") == [
        (3, {"@sku": "A1", "price": price, "tag": ["new", "red"], "note": "a & b", "size": None}),
        (6, {"@sku": "A2", "link": "a", "g:link": "b", "size": None}),
    ]


@pytest.mark.parametrize("path", ["Body.UDX.A.i", "s:Body.UDX.A.s:i"])
def test_a_path_may_have_prefixes_and_names_with_dots(path):
    assert read(b"<r><s:Body><UDX.A><s:i>1</s:i></UDX.A><j>2</j></s:Body></r>", path) == [(1, {"#text": "1"})]


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("ISO-8859-1", "latin-1", "Müller"),
        ("Shift_JIS", "shift_jis", "価格"),
        ("UTF-16", "utf-16", "€"),
        ("UTF-16BE", "utf-16-be", "€"),
        ("utf-16", "utf-8", "€"),
        ("ISO-8859-1", "utf-8-sig", "€"),
    ],
)
def test_the_encoding_comes_from_the_file(declared, actual, text):
    data = f"<?xml version='1.0' encoding='{declared}'?><r><i a='{text}'/></r>".encode(actual)
    assert read(data) == [(1, {"@a": text})]


def test_the_feeds_encoding_overrules_the_declaration():
    data = '<?xml version="1.0" encoding="UTF-8"?>\n<r><i a="€"/></r>'.encode("cp1252")
    assert read(data, encoding="cp1252") == [(2, {"@a": "€"})]
    with pytest.raises(Unreadable, match="line 2: the bytes are not valid UTF-8"):
        read(data)


def test_a_doctype_is_passed_over_and_lines_are_still_right():
    doctype = b"""<!DOCTYPE r SYSTEM "r.dtd" [\n<!-- it's ]> -->\n<!ENTITY e "]>"><!ATTLIST i b CDATA "x">]>\n"""
    assert read(doctype + b"<r><i a='&amp;&#228;'/></r>") == [(4, {"@a": "&ä"})]


@pytest.mark.parametrize("record", ["<i>&e;</i>", "<i a='&e;'/>"])
@pytest.mark.parametrize("doctype", ['SYSTEM "{}"', '[<!ENTITY e "x">]', '[<!ENTITY e SYSTEM "{}">]'])
def test_an_entity_is_neither_expanded_nor_dropped(doctype, record, tmp_path):
    (other := tmp_path / "other").write_text('<!ENTITY e "x">')
    with pytest.raises(Unreadable, match=r"line 2, .*undefined entity"):
        read(f"<!DOCTYPE r {doctype.format(other)}>\n<r>{record}</r>".encode())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<r><i>1</i>\n<i>2", "line 2: .* cut off"),
        (b"<r>\n<i>a & b</i></r>", "line 2, character 7: .* &amp;"),
        (b"<r><i>1</i></r>\n<r/>", "line 2, .* one root element"),
        (b"<?xml version='1.0' encoding='rot13'?><r/>", "unknown encoding 'rot13'"),
        (b"<!DOCTYPE html>\n<html><p>Sign in</html>", "HTML"),
        (b'{"a": 1}', "holds JSON"),
    ],
)
def test_a_damaged_file_is_refused_with_its_place(data, cause):
    with pytest.raises(Unreadable, match=cause):
        read(data)


@pytest.mark.parametrize("path", [None, "item", "rss.channel.item", "channel.items"])
def test_a_missing_or_wrong_path_is_refused_with_the_likely_one(path):
    with pytest.raises(NoRecordsPath, match=r'records="channel\.item"') as refusal:
        read(SHOP, path)
    assert refusal.value.suggested == "channel.item"


def test_the_feeds_names_decide_which_path_is_suggested():
    data = b"<r><i><id>1</id></i><g a='1'/><g a='2'/></r>"
    assert (suggest_records(io.BytesIO(data)), suggest_records(io.BytesIO(data), expected=["id"])) == ("g", "i")


@pytest.mark.slow
def test_endless_input_is_refused_under_a_cap_on_memory_and_time():
    cases = {
        ("<r>", "<a>"): "64 levels",
        ("<r><i>", "<a>"): "64 levels",
        ("<r><i>", "<a>{}</a>"): "4 MiB",
        ("<r><i a='", "{}"): "4 MiB",
        ("<r><!--", "{}"): "4 MiB",
        ("<r>", "<a{}/>"): "different names",
        ("<!DOCTYPE r [", "<!ENTITY e{} 'x'>"): "DOCTYPE does not end",
    }
    arguments = [text for case in cases for text in case]
    printed = subprocess.check_output([sys.executable, "-c", CAPPED_READER, *arguments], text=True)
    for cause, line in zip(cases.values(), printed.splitlines(), strict=True):
        assert cause in line


def test_a_file_that_is_cut_anywhere_is_refused():
    for end in range(len(SHOP)):
        with pytest.raises(Unreadable):
            read(SHOP[:end], "channel.item")


@pytest.mark.slow
def test_a_file_that_is_changed_at_random_is_refused_or_read_as_elementtree_reads_it():
    chance, loaded = random.Random(1), 0
    sound = b"<?xml version='1.0' encoding='utf-8'?><!DOCTYPE r [<!--x-->]><r><i a='one'/><i a='two'>text</i></r>"
    for _ in range(1500):
        place = chance.randrange(len(sound))
        data = sound[:place] + bytes(chance.choices(b"<>/&'\"[]!-?ai \n\xff\0", k=2)) + sound[place + 1 :]
        try:
            records = [record for _, record in read(data)]
        except Unreadable:
            continue
        elements = ElementTree.fromstring(data[data.rindex(b"<r") :]).findall("i")
        assert [record.get("@a") for record in records] == [
            one.get("a", "").strip(" \t\r\n") or None for one in elements
        ]
        loaded += 1
    assert loaded > 50


def test_elements_with_the_records_name_are_left_out_once_skip_rows_has_their_path():
    data = b"<r><head><i by='x'/></head><i a='1'/></r>"
    with pytest.raises(Unreadable, match=r'skip_rows=r"head\\\.i"'):
        read(data)
    assert read(data, skip_rows=r"head\.i") == [(1, {"@a": "1"})]


def test_the_records_name_may_be_that_of_a_count_of_their_wrapper_or_of_their_own_part():
    assert read(b"<r><sum><i>1</i></sum><i><i><i a='1'/></i></i></r>", "i.i") == [(1, {"i": {"@a": "1"}})]


@pytest.mark.parametrize("others", ["", "".join(f"<n{number}/>" for number in range(2000))], ids=["few", "many"])
def test_a_record_of_only_text_is_found_among_any_number_of_other_paths(others):
    with pytest.raises(Unreadable, match="the name of the records"):
        read(f"<r><i>1</i>{others}<new><i>2</i></new></r>".encode())
