"""Blocks of plain values in a temporary file, to be read again without being held in memory."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, TypeVar

Block = TypeVar("Block")


class Spool(Generic[Block]):
    """A temporary file of blocks. Once all are added, it can be read many times, by one reader at a time."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._blocks = 0

    def close(self) -> None:
        self._file.close()

    def add(self, block: Block) -> None:
        pickle.dump(block, self._file)
        self._blocks += 1

    def __iter__(self) -> Iterator[Block]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._blocks))
