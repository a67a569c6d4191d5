"""Files on this machine, as the objects that they would be in the inbox."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from bucketload.records.folders.parts import Part, read_whole


@dataclass(frozen=True)
class LocalObjects:
    """The local files of a folder of parts, which can be listed and opened as if they were in S3."""

    # This maps each object key to its local file.
    paths: Mapping[str, Path]
    marker: str

    @property
    def bucket(self) -> str:
        """The first bucket that the marker names. Local files have no bucket, so a manifest is taken to lie there."""
        named = re.search(rb"s3://([\w.-]+)/", read_whole(self, self.part(self.marker)))
        return named[1].decode() if named else ""

    def part(self, key: str) -> Part:
        found = self.paths[key].stat()
        return Part(key=key, size=found.st_size, second=int(found.st_mtime))

    def seconds_written(self, key: str) -> list[int]:
        """Returns no times, since a local folder keeps no earlier markers, and `upload` sends its marker last."""
        return []

    def under(self, prefix: str) -> Iterator[Part]:
        return (self.part(key) for key in sorted(self.paths) if key.startswith(prefix))

    def open(self, part: Part) -> BinaryIO:
        return self.paths[part.key].open("rb")
