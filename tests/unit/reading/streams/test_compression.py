import bz2
import gzip
import io
import random
import tracemalloc
import zipfile
from dataclasses import replace

import pytest

from bucketload.reading import ReadOptions, Unreadable, check_size, open_source
from bucketload.reading.formats import FORMATS
from bucketload.reading.streams.compression import zstd

CSV = b"id,name\n" + b"".join(b"%d,n%d\n" % (n, n * n) for n in range(40))


def archive(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as made:
        for name, data in files.items():
            made.writestr(name, data)
    return file.getvalue()


STREAMS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
PACKERS = STREAMS | {".zip": lambda data: archive({"a.csv": data})}
SETTINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zip": "zip"}


def rows(data, name="a.csv", **options):
    check_size(name, len(data), ReadOptions(**options))
    return list(open_source(io.BytesIO(data), name, ReadOptions(**options)).rows)


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_file_equals_the_clean_one_by_its_name_or_by_the_setting(suffix):
    packed = PACKERS[suffix](CSV)
    assert rows(packed, f"a.csv{suffix}") == rows(packed, "a", format="csv", compression=SETTINGS[suffix]) == rows(CSV)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", STREAMS)
def test_frames_that_span_many_reads_are_joined(suffix):
    data = b"id\n" + random.Random(1).randbytes(400_000).hex("\n", 20).encode()
    packed = b"".join(map(STREAMS[suffix], [data[:11], b"", data[11:700_000], data[700_000:]]))
    assert rows(packed, f"a.csv{suffix}") == rows(data)


@pytest.mark.parametrize("suffix", PACKERS)
def test_data_that_is_cut_at_any_place_is_refused(suffix):
    packed = PACKERS[suffix](CSV)
    for end in range(1, len(packed)):
        with pytest.raises(Unreadable, match=r"cut off|corrupt"):
            rows(packed[:end], f"a.csv{suffix}")


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_damaged_byte_in_any_frame_is_refused_or_changes_nothing(suffix):
    pack = PACKERS[suffix]
    packed = pack(CSV[:100]) + pack(CSV[100:]) if suffix in STREAMS else pack(CSV)
    clean, refused = rows(CSV), 0
    for place in range(len(packed)):
        damaged = bytearray(packed)
        damaged[place] ^= 0x41
        try:
            assert rows(bytes(damaged), f"a.csv{suffix}") == clean
        except Unreadable:
            refused += 1
    assert refused > len(packed) / 2


@pytest.mark.slow
@pytest.mark.parametrize("suffix", PACKERS)
def test_a_file_that_unpacks_to_far_more_than_the_limit_is_refused_in_little_memory(suffix, monkeypatch):
    monkeypatch.setitem(FORMATS, "csv", replace(FORMATS["csv"], max_bytes=1_000_000))
    packed = PACKERS[suffix](b"id\n" + (b"x" * 999 + b"\n") * 20_000)
    tracemalloc.start()
    try:
        with pytest.raises(Unreadable, match="larger than 1 MB once it is unpacked"):
            rows(packed, f"a.csv{suffix}")
        assert tracemalloc.get_traced_memory()[1] < 12_000_000
    finally:
        tracemalloc.stop()


def test_the_file_in_an_archive_names_the_format_and_what_macos_adds_is_passed_over():
    files = {"out/": b"", "out/a.CSV": CSV, "__MACOSX/out/._a.CSV": b"\0\5", "out/.DS_Store": b"\0"}
    assert rows(archive(files), "Archive.zip") == rows(CSV)


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (archive({"a.csv": CSV, "b.csv": CSV}), "a.zip", "holds 2 files, 'a.csv', 'b.csv'"),
        (archive({}), "a.zip", "holds 0 files"),
        (archive({f"{n}" + "x" * 60_000: b"" for n in range(80)}), "a.zip", "too many files"),
        (archive({"a.csv": CSV}, zipfile.ZIP_LZMA), "a.zip", "other than Deflate"),
        (archive({"a.xlsb": CSV}), "a.zip", r"Save it as \.xlsx"),
        (CSV, "a.xlsb", r"Save it as \.xlsx"),
        (bz2.compress(CSV), "a.csv.gz", "bz2 data, not gzip"),
        (gzip.compress(gzip.compress(CSV)), "a.csv.gz", "only once"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_unpacked_is_refused_with_its_cause(data, name, cause):
    with pytest.raises(Unreadable, match=cause):
        rows(data, name)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("encoding", [None, "cp1252", "latin-1", "utf-16-le"])
@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_data_under_a_plain_name_is_refused_naming_compression_and_not_encoding(suffix, encoding, name):
    with pytest.raises(Unreadable, match=f'compression="{SETTINGS[suffix]}"') as raised:
        rows(PACKERS[suffix](CSV), name, encoding=encoding)
    assert "encoding" not in str(raised.value)


@pytest.mark.parametrize("encoding", [None, "cp1252"])
@pytest.mark.parametrize("real", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text_is_refused_naming_the_encoding_that_reads_it(real, encoding):
    with pytest.raises(Unreadable, match=f'encoding="{real}"'):
        rows(CSV.decode().encode(real), encoding=encoding)


def test_text_in_the_other_byte_order_is_refused():
    with pytest.raises(Unreadable, match="not valid UTF-16-LE"):
        rows(("\ufeff" + CSV.decode()).encode("utf-16-be"), encoding="utf-16-le")
