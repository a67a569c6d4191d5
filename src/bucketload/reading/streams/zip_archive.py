"""Opens one data file in a zip archive. An archive lists its files at its end, so it is copied to disk first."""

import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import IO, Any, BinaryIO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from bucketload.reading import limits
from bucketload.reading.source import Unreadable
from bucketload.reading.streams.bounds import limit_bytes, too_large
from bucketload.reading.streams.spool import spooled
from bucketload.reading.streams.watched import as_stream

LABEL = "a zip archive"

# zipfile raises these errors for an archive that it cannot make sense of.
_DAMAGE = (BadZipFile, zlib.error, EOFError, ValueError, OSError, NotImplementedError, OverflowError)
_ONE_FILE = "Upload each data file by itself, or in an archive of its own."
_ENCRYPTED = 0x1


def open_member(stream: BinaryIO, wanted: str | None = None) -> tuple[str, BinaryIO]:
    """Returns the name and the bytes of the archive's only data file, or of the one that matches `wanted`."""
    names: list[str] = []
    bounded = limit_bytes(stream, limits.MAX_ZIP_BYTES, too_large(limits.MAX_ZIP_BYTES, LABEL))
    blocks = _blocks(bounded, wanted, names)
    # Once started, the generator removes the copy on disk however the reading ends.
    next(blocks)
    return names[0], as_stream(blocks)


def _blocks(stream: BinaryIO, wanted: str | None, names: list[str]) -> Iterator[bytes]:
    """Yields the data file's bytes. The first block is empty, and comes once `names` is filled in."""
    with spooled(stream) as file:
        try:
            with ZipFile(cast(IO[bytes], _SmallReads(file))) as archive:
                member = _data_file(archive.infolist(), wanted)
                names.append(_path(member).name)
                yield b""
                with archive.open(member) as data:
                    yield from iter(lambda: data.read(limits.READ_SIZE), b"")
        except _DAMAGE as error:
            raise Unreadable("the zip archive is cut off or corrupt. Make it again, and upload all of it.") from error


def _data_file(members: list[ZipInfo], wanted: str | None) -> ZipInfo:
    member = _chosen([member for member in members if not _is_incidental(member)], wanted)
    if member.flag_bits & _ENCRYPTED:
        raise Unreadable("the zip archive has a password. Make it again without one.")
    # zipfile puts no bound on the memory that its other methods take.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Unreadable("the zip archive uses a method other than Deflate. Make it again with that, or use gzip.")
    on_disk = sum(one.compress_size for one in members) + member.file_size
    if _path(member).suffix.lower() == ".parquet" and on_disk > limits.MAX_ZIP_BYTES:
        raise Unreadable("the zip archive and the Parquet file in it do not fit on disk together. Upload it unpacked.")
    return member


def _chosen(files: list[ZipInfo], wanted: str | None) -> ZipInfo:
    matching = files if wanted is None else [file for file in files if _matches(file, wanted)]
    if len(matching) == 1:
        return matching[0]
    if wanted is None or not files:
        advice = " Or set member= on the feed to the name of the one to load." * bool(files)
        raise Unreadable(f"the zip archive holds {_listed(files)}. {_ONE_FILE}{advice}")
    if matching:
        raise Unreadable(f"member={wanted!r} matches {_listed(matching)}. Change it so that it matches only one.")
    raise Unreadable(
        f"member={wanted!r} matches no file in the zip archive, which holds {_listed(files)}. "
        "Add the file to the archive, or correct member= on the feed."
    )


def _matches(member: ZipInfo, pattern: str) -> bool:
    """Returns whether the member fits the pattern, in any case. A pattern without a slash is for the name alone."""
    path = _path(member)
    return fnmatchcase((str(path) if "/" in pattern else path.name).casefold(), pattern.casefold())


def _listed(files: list[ZipInfo]) -> str:
    names = "".join(f", {file.filename[:80]!r}" for file in files[:3]) + ", …" * (len(files) > 3)
    return f"{len(files):,} file{'s' * (len(files) != 1)}{names}"


def _path(member: ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _is_incidental(member: ZipInfo) -> bool:
    """Returns whether the member is a folder, or a file that macOS or Windows adds to folders."""
    path = _path(member)
    return (
        member.filename.endswith(("/", "\\"))
        or "__MACOSX" in path.parts
        or path.name.startswith("._")
        or path.name in (".DS_Store", "Thumbs.db", "desktop.ini")
    )


class _SmallReads:
    """A file that refuses large reads.

    zipfile reads an archive's list of files in one call and keeps it all, so limiting a read limits its memory.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if size > limits.MAX_RECORD_SIZE:
            raise Unreadable(f"the zip archive holds too many files. {_ONE_FILE}")
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)
