"""Keeps bucketload's files as a project was given them, so that an upgrade can tell what the user has edited."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo
from zlib import error as ZlibError

from bucketload.cli.exits import Problem, WrongUsage
from bucketload.cli.project.project_files import FILES, FOLDERS, USERS_FILES

# It is outside src/, which `sam build` ships. It is an archive, so that no formatter or search and replace alters it.
ARCHIVE = ".bucketload/base.zip"
# A project holds its own copy of the functions, so that its build asks no registry for bucketload.
REQUIREMENTS = "src/requirements.txt"
VERSION = "src/bucketload/VERSION"
# Two projects are from one release if these agree. Only the second tells 0.2.0 from 0.1.0.
RELEASE_RECORDS = (VERSION, "src/bucketload/CHECKSUMS")


def write_base(project: Path, files: Mapping[str, bytes]) -> None:
    path = project / ARCHIVE
    path.parent.mkdir(exist_ok=True)
    unfinished = path.with_suffix(".new")
    with ZipFile(unfinished, "w") as archive:
        for name in sorted(files):
            # A `ZipInfo` has a fixed date, so the same files make the same archive.
            archive.writestr(ZipInfo(name), files[name], ZIP_DEFLATED)
    unfinished.replace(path)


def read_base(project: Path) -> dict[str, bytes]:
    """Returns the files that the project has kept, keyed by their paths in it."""
    path = project / ARCHIVE
    if not path.is_file():
        raise Problem(
            f"{path} is missing, so your edits cannot be told from bucketload's files. With the release that wrote "
            "this project, run `bucketload init OTHER_DIR`. Then run this command again with `--base OTHER_DIR`"
        )
    try:
        with ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        if VERSION not in files or any(Path(name).anchor or ".." in Path(name).parts for name in files):
            raise BadZipFile("it does not hold a project's files")
    except (BadZipFile, ZlibError) as error:
        raise Problem(f"{path} is damaged: {error}. Restore it from version control") from None
    return files


def base_from(unedited: Path, project: Path) -> dict[str, bytes]:
    """Returns bucketload's files from an unedited project, in place of an archive that `project` lacks."""
    if unedited.samefile(project):
        raise WrongUsage("--base names the project itself. Give an unedited one, which the same release has written")
    if any(_words(unedited / name) != _words(project / name) for name in RELEASE_RECORDS):
        raise WrongUsage(f"{unedited} is not from the release that wrote {project}. Write it with that release")
    if (unedited / ARCHIVE).is_file():
        return read_base(unedited)
    paths = [path for folder in (*FOLDERS, "src/bucketload") for path in (unedited / folder).rglob("*")]
    names = {*FILES, REQUIREMENTS, *(path.relative_to(unedited).as_posix() for path in paths)} - {*USERS_FILES}
    return {name: (unedited / name).read_bytes() for name in names if (unedited / name).is_file()}


def _words(path: Path) -> list[bytes]:
    return path.read_bytes().split() if path.is_file() else []
