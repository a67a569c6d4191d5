"""Opens the one data file in a zip archive. An archive lists its files at its end, so it is copied to disk first."""

import zlib
from collections.abc import Iterator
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


def open_member(stream: BinaryIO) -> tuple[str, BinaryIO]:
    """Returns the name and the bytes of the archive's data file."""
    names: list[str] = []
    blocks = _blocks(limit_bytes(stream, limits.MAX_ZIP_BYTES, too_large(limits.MAX_ZIP_BYTES, LABEL)), names)
    # Once started, the generator removes the copy on disk however the reading ends.
    next(blocks)
    return names[0], as_stream(blocks)


def _blocks(stream: BinaryIO, names: list[str]) -> Iterator[bytes]:
    """Yields the data file's bytes. The first block is empty, and comes once `names` is filled in."""
    with spooled(stream) as file:
        try:
            with ZipFile(cast(IO[bytes], _SmallReads(file))) as archive:
                member = _data_file(archive.infolist())
                names.append(_path(member).name)
                yield b""
                with archive.open(member) as data:
                    yield from iter(lambda: data.read(limits.READ_SIZE), b"")
        except _DAMAGE as error:
            raise Unreadable("the zip archive is cut off or corrupt. Make it again, and upload all of it.") from error


def _data_file(members: list[ZipInfo]) -> ZipInfo:
    files = [member for member in members if not _is_incidental(member)]
    if len(files) != 1:
        names = "".join(f", {member.filename[:80]!r}" for member in files[:3]) + ", …" * (len(files) > 3)
        raise Unreadable(f"the zip archive holds {len(files):,} files{names}. {_ONE_FILE}")
    [member] = files
    if member.flag_bits & _ENCRYPTED:
        raise Unreadable("the zip archive has a password. Make it again without one.")
    # zipfile puts no bound on the memory that its other methods take.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Unreadable("the zip archive uses a method other than Deflate. Make it again with that, or use gzip.")
    if _path(member).suffix.lower() == ".parquet" and member.compress_size + member.file_size > limits.MAX_ZIP_BYTES:
        raise Unreadable("the zip archive and the Parquet file in it do not fit on disk together. Upload it unpacked.")
    return member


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
