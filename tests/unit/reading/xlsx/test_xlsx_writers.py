"""Workbooks as programs other than openpyxl lay them out. Their XML is spelled out here."""

import io
import zipfile
from datetime import date, datetime, time, timedelta, timezone

import pytest

from bucketload.reading import Broken, ReadOptions, Unreadable, open_source

USUAL = (
    "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships",
)
STRICT = ("http://purl.oclc.org/ooxml/spreadsheetml/main", "http://purl.oclc.org/ooxml/officeDocument/relationships")
DAY = '<c s="1"><v>45322</v></c>'
SHEET = "xl/sheets/a.xml"


def parts(cell=DAY, number_format=14, settings="", namespaces=USUAL):
    """A header, and a row with `cell` in its second column. Style 1 has the format, given by number or code."""
    main, office = namespaces

    def links(**targets):
        inside = "".join(f'<Relationship Id="{k}" Type="{office}/{k}" Target="{to}"/>' for k, to in targets.items())
        namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
        return f'<Relationships xmlns="{namespace}">{inside}</Relationships>'

    number, code = (164, number_format) if isinstance(number_format, str) else (number_format, "General")
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml"
    return {
        "[Content_Types].xml": '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
        f'<Override PartName="/xl/workbook.xml" ContentType="{kind}.sheet.main+xml"/>'
        f'<Override PartName="/xl/strings.xml" ContentType="{kind}.sharedStrings+xml"/></Types>',
        "_rels/.rels": links(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": links(worksheet="sheets/a.xml", styles="styles.xml", sharedStrings="strings.xml"),
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{office}">'
        f'<sheets><sheet name="A" sheetId="1" r:id="worksheet"/></sheets>{settings}</workbook>',
        "xl/styles.xml": f"""<styleSheet xmlns="{main}"><numFmts><numFmt numFmtId="164" formatCode='{code}'/>"""
        f'</numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="{number}"/></cellXfs></styleSheet>',
        "xl/strings.xml": f'<sst xmlns="{main}"><si><t>id</t></si><si><r><t>value</t></r></si></sst>',
        "xl/sheets/a.xml": f'<worksheet xmlns="{main}"><sheetData><row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
        f"<row><c><v>1</v></c>{cell}</row></sheetData></worksheet>",
    }


def value(named_parts):
    """The value of the cell, or the reason why its row is rejected."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in named_parts.items():
            archive.writestr(name, text)
    source = open_source(io.BytesIO(file.getvalue()), "a.xlsx", ReadOptions(expected=("id", "value")))
    ((_, row),) = source.rows
    assert source.layout.columns == ("id", "value")
    return row.reason if isinstance(row, Broken) else row[1]


@pytest.mark.parametrize(
    ("old", "in_names", "in_links"),
    [
        ("styles.xml", "look/s1.xml", "look/s1.xml"),
        ("strings.xml", "texts.xml", "/xl/texts.xml"),
        ("workbook.xml", "book.xml", "book.xml"),
        ("styles.xml", "Styles.XML", "../xl/styles.xml"),
        ("a.xml", "my sheet.xml", "my%20sheet.xml"),
        ("sheets/", "sheets\\", "sheets\\"),
        ("/", "\\", "/"),
    ],
)
def test_parts_are_found_by_their_relationships(old, in_names, in_links):
    moved = {
        name.replace(old, in_names): text.replace(old, in_links) if name.endswith(".rels") else text
        for name, text in parts().items()
    }
    assert moved.keys() != parts().keys()
    assert value(moved) == date(2024, 1, 31)


def test_a_number_whose_style_is_lost_is_rejected():
    without_styles = {name: text for name, text in parts().items() if name != "xl/styles.xml"}
    assert "cell B2: its style is missing" in value(without_styles)


def test_a_missing_sheet_is_named():
    with pytest.raises(Unreadable, match=r"no part xl/sheets/a\.xml"):
        value({name: text for name, text in parts().items() if name != "xl/sheets/a.xml"})


@pytest.mark.parametrize("part", ["_rels/.rels", "xl/workbook.xml", "xl/styles.xml", "xl/strings.xml", SHEET])
def test_a_part_that_could_define_entities_is_refused(part):
    with pytest.raises(Unreadable, match="DOCTYPE"):
        value(parts() | {part: "<!DOCTYPE a>" + parts()[part]})


@pytest.mark.parametrize(("spaces", "encoding"), [(0, "utf-16"), (8190, "utf-8"), (65534, "utf-8")])
def test_a_doctype_is_found_in_any_encoding_and_across_blocks(spaces, encoding):
    text = " " * spaces + "<!DOCTYPE a>" + parts()["xl/strings.xml"]
    with pytest.raises(Unreadable, match="DOCTYPE"):
        value(parts() | {"xl/strings.xml": text.encode(encoding)})


def with_sheet_edited(old, new):
    assert old in parts()[SHEET]
    return parts() | {SHEET: parts()[SHEET].replace(old, new)}


@pytest.mark.parametrize("after", ["<footer>A & B</footer>", "<unknown:prefix/>", "<a>" + " " * 9_000_000], ids=len)
def test_what_follows_the_rows_need_not_be_sound(after):
    assert value(with_sheet_edited("</sheetData>", "</sheetData>" + after)) == date(2024, 1, 31)


@pytest.mark.parametrize("ending", ["", "</row>", "</row>&</sheetData></worksheet>"])
def test_a_sheet_that_breaks_off_among_its_rows_is_refused(ending):
    with pytest.raises(Unreadable, match="cut off, damaged"):
        value(with_sheet_edited("</row></sheetData></worksheet>", ending))


@pytest.mark.parametrize("outer", ["row", "other"])
def test_a_row_inside_another_element_is_not_lost_unseen(outer):
    with pytest.raises(Unreadable, match="a <row> is out of place"):
        value(with_sheet_edited("</sheetData>", f"<{outer}><row>{DAY}</row></{outer}></sheetData>"))


@pytest.mark.parametrize("spaces", [8_000, 100_000])
def test_a_row_that_spans_blocks_keeps_all_its_cells(spaces):
    assert value(parts(" " * spaces + DAY)) == date(2024, 1, 31)


def test_a_time_zone_with_seconds_is_not_rounded():
    assert "a time zone with seconds" in value(parts('<c t="d"><v>2024-01-31T12:00:00+01:00:30</v></c>'))


@pytest.mark.parametrize(
    ("formats", "serial", "expected"),
    [
        ((*range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81), 45322, date(2024, 1, 31)),
        (("ว/ด/ปปปป", '[$-411]ggge"年"', "bbbb", "aaa", "[$-107041E]d mmmm yyyy;@"), 45322, date(2024, 1, 31)),
        ((32, 33, 34, 35, 55, 56, 75, 76, 78, 80, "ช:นน", "นน:ทท.0"), 0.5, time(12)),
        ((21, 32, 75), 0, time(0)),
        ((77, "ว/ด/ปปปป ช:นน"), 45322, datetime(2024, 1, 31)),
        ((79, "[ช]:นน"), 1.25, timedelta(hours=30)),
        ((59, 62, 70, "General", "G/標準", "0.00E+00", "#,##0 บาท", '0" days"', "General บาท"), 45322, 45322),
    ],
)
def test_regional_formats_tell_dates_from_times_and_numbers(formats, serial, expected):
    cell = f'<c s="1"><v>{serial}</v></c>'
    assert {code: value(parts(cell, code)) for code in formats} == dict.fromkeys(formats, expected)


@pytest.mark.parametrize(("code", "serial"), [(14, 0), (22, 0), (22, 0.5), (71, 0), (34, 0), ("mmmm", 0), (14, 60)])
def test_a_day_that_never_was_rejects_its_row(code, serial):
    assert f"{serial} is formatted as a date, and is not one" in value(parts(f'<c s="1"><v>{serial}</v></c>', code))


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("_xD83D__xDE00_", "😀"),
        ("a_xd83d__xde00__x000D_b", "a😀\rb"),
        ("_x005F_xD83D__x005F_xDE00_", "_xD83D__xDE00_"),
        ("_xD83D_ _xDE00_", "_xD83D_ _xDE00_"),
    ],
)
def test_escapes_in_text_become_whole_characters(written, text):
    assert value(parts(f'<c t="inlineStr"><is><t>{written}</t></is></c>')) == text


@pytest.mark.parametrize("flag", ['"1"', '"true"', "'1'"])
@pytest.mark.parametrize(("kind", "result"), [("n", "0"), ("n", "0.0"), ("str", "0"), ("str", "")])
def test_a_placeholder_for_the_result_of_a_formula_rejects_its_row(flag, kind, result):
    cell = f'<c t="{kind}"><f>A2*2</f><v>{result}</v></c>'
    assert "not calculated yet" in value(parts(cell, settings=f"<calcPr fullCalcOnLoad={flag}/>"))


@pytest.mark.parametrize(("flag", "formula", "result"), [("false", "<f>0</f>", 0), ("1", "<f>2</f>", 2), ("1", "", 0)])
def test_a_real_result_is_kept(flag, formula, result):
    assert value(parts(f"<c>{formula}<v>{result}</v></c>", settings=f'<calcPr fullCalcOnLoad="{flag}"/>')) == result


def test_strict_open_xml_has_styles_texts_and_a_date_system():
    assert value(parts(namespaces=STRICT, settings='<workbookPr date1904="true"/>')) == date(2028, 2, 1)


@pytest.mark.parametrize(
    ("written", "code", "expected"),
    [
        ("2024-01-31", 14, date(2024, 1, 31)),
        ("2024-01-31", 0, date(2024, 1, 31)),
        ("2024-01-31T00:00:00.000Z", 14, date(2024, 1, 31)),
        ("2024-01-31", 22, datetime(2024, 1, 31)),
        ("2024-01-31T11:59:59.99999979045242400", 22, datetime(2024, 1, 31, 12)),
        ("2024-01-31T12:00:00+02:00", 22, datetime(2024, 1, 31, 12, tzinfo=timezone(timedelta(hours=2)))),
        ("1850-06-01", 14, date(1850, 6, 1)),
        ("1900-02-28", 14, date(1900, 2, 28)),
        ("08:29:59.99999999999872325", 21, time(8, 30)),
        ("PT30H0M0.000S", 46, timedelta(hours=30)),
    ],
)
def test_a_date_written_as_iso_text_has_the_value_of_its_serial_number(written, code, expected):
    assert value(parts(f'<c s="1" t="d"><v>{written}</v></c>', code, namespaces=STRICT)) == expected
