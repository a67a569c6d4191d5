"""Merges the user's edits of a file with a newer release's changes to it."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from bucketload.cli.exits import Problem

# The markers are longer than git's default, so that no line of a file is taken for one.
MARKER_SIZE = 12
SIDES = ("yours", "before", "new release")
# `git merge-file` exits with the number of conflicts up to this one, and with a higher number after an error.
MOST_CONFLICTS = 127


class Merged(NamedTuple):
    """The outcome of merging one file.

    Args:
        content: The merged file, with the release's side of each conflict. None means that there is to be no file.
        conflicts: The lines that show each conflict to the user. It is empty if there is none.
    """

    content: bytes | None
    conflicts: list[str]


def merge(name: str, yours: bytes | None, before: bytes | None, new: bytes | None) -> Merged:
    """Merges three versions of a file. None stands for a version in which the file does not exist.

    Args:
        name: The file's path in the project.
        yours: The file as it is in the project.
        before: The file as the project's release wrote it.
        new: The file as the newer release has it.
    """
    if _with_lf(new) in (_with_lf(before), _with_lf(yours)):
        return Merged(yours, [])
    if _with_lf(yours) == _with_lf(before):
        return Merged(new, [])
    if yours is None:
        return Merged(new, [f"{name}: you have deleted this file, and the new release changes it"])
    if new is None:
        return Merged(None, [f"{name}: you have edited this file, and the new release deletes it"])
    versions = (yours, before or b"", new)
    if any(b"\0" in version for version in versions):
        return Merged(new, [f"{name}: you and the new release have both changed this file, which is not text"])
    content, count = _merge_file(name, versions, "--diff3")
    conflicts = _conflicts(name, content) if count else []
    if count:
        content, _ = _merge_file(name, versions, "--theirs")
    return Merged(content.replace(b"\n", b"\r\n") if b"\r\n" in yours else content, conflicts)


def _with_lf(content: bytes | None) -> bytes | None:
    # Git on Windows changes line endings, and that is no edit.
    return content and content.replace(b"\r\n", b"\n")


def _merge_file(name: str, versions: tuple[bytes, ...], option: str) -> tuple[bytes, int]:
    """Returns what `git merge-file` makes of the versions, and the number of conflicts in that."""
    with tempfile.TemporaryDirectory() as folder:
        for side, content in zip(SIDES, versions, strict=True):
            Path(folder, side).write_bytes(_with_lf(content) or b"")
        command = ["git", "merge-file", "--stdout", f"--marker-size={MARKER_SIZE}", option, *SIDES]
        try:
            done = subprocess.run(command, capture_output=True, cwd=folder, check=False)
        except FileNotFoundError:
            raise Problem(f"merging your edits of {name} needs git. Install it. Nothing was changed") from None
    if not 0 <= done.returncode <= MOST_CONFLICTS:
        raise Problem(f"git cannot merge {name}: {done.stderr.decode(errors='replace').strip()}. Nothing was changed")
    return done.stdout, done.returncode


def _conflicts(name: str, marked: bytes) -> list[str]:
    """Returns the conflicts of a merged file, each under a heading, without the lines between them."""
    shown: list[str] = []
    inside = False
    for number, line in enumerate(marked.decode(errors="replace").split("\n"), start=1):
        if line.startswith("<" * MARKER_SIZE):
            inside = True
            shown.append(f"{name}, near line {number}:")
        if inside:
            shown.append(line)
            inside = not line.startswith(">" * MARKER_SIZE)
    return shown
