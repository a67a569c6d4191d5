"""Lists the parts of a DynamoDB export, full or incremental, where it was written or in a copy."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import md5

from pydantic import BaseModel, Field

from bucketload.reading import Unreadable
from bucketload.records.folders.manifests import manifest_of
from bucketload.records.folders.parts import Folder, Objects, Part, folder_of, missing, not_the_feeds, read_whole

SUMMARY, FILES = "manifest-summary", "manifest-files"


class _Summary(BaseModel):
    records: int = Field(alias="itemCount")
    format: str = Field(alias="outputFormat", default="DYNAMODB_JSON")


class _File(BaseModel):
    records: int = Field(alias="itemCount")
    md5: str = Field(alias="md5Checksum")
    key: str = Field(alias="dataFileS3Key")


def manifests(objects: Objects, marker: str) -> dict[str, tuple[Part, Part]] | None:
    """Returns the export's two manifests, each with its checksum file, or None until all four objects are there."""
    folder = folder_of(marker)
    present = {found.key.removeprefix(folder): found for found in objects.under(f"{folder}manifest-")}
    found = {}
    for name in (SUMMARY, FILES):
        manifest, checksum = present.get(f"{name}.json"), present.get(f"{name}.md5", present.get(f"{name}.checksum"))
        if manifest is None or checksum is None:
            return None
        found[name] = manifest, checksum
    return found


def dynamodb_folder(objects: Objects, marker: str, may_read: Callable[[str], bool]) -> Folder:
    if (found := manifests(objects, marker)) is None:
        raise Unreadable("one of the export's four manifest files is missing. Put it there, and retry")
    summary = manifest_of(_Summary, _checked(objects, *found[SUMMARY]), found[SUMMARY][0].key)
    if summary.format != "DYNAMODB_JSON":
        raise Unreadable(f"the export's format is {summary.format[:40]}. Export it as DynamoDB JSON")
    lines = filter(bytes.strip, _checked(objects, *found[FILES]).splitlines())
    files = [manifest_of(_File, line, found[FILES][0].key) for line in lines]
    if (listed := sum(file.records for file in files)) != summary.records:
        raise Unreadable(f"the export has {summary.records:,} items, but its parts add up to {listed:,}")

    # The manifest's keys are stale in a copy. Incremental exports share the folder `data` beside their own.
    is_shared = any(file.key.rsplit("/", 3)[-3:-1] == ["AWSDynamoDB", "data"] for file in files)
    data = (folder_of(folder_of(marker)[:-1]) if is_shared else folder_of(marker)) + "data/"
    keys = [data + file.key.rpartition("/")[2] for file in files]
    # This comes before the listing, so that the error does not tell a partner which objects another one has.
    if other := next((key for key in keys if not may_read(key)), None):
        raise not_the_feeds(other)
    wanted = set(keys)
    present = {part.key: part for part in objects.under(data) if part.key in wanted}
    if lost := wanted - present.keys():
        raise missing(min(lost))
    parts = (present[key].but(records=file.records, md5=file.md5) for key, file in zip(keys, files, strict=True))
    return Folder(parts=tuple(parts), format="dynamodb-json")


def _checked(objects: Objects, manifest: Part, checksum: Part) -> bytes:
    content = read_whole(objects, manifest)
    if b64encode(md5(content, usedforsecurity=False).digest()) != read_whole(objects, checksum).strip():
        raise Unreadable(f"{manifest.key} does not match its checksum. Copy the export again")
    return content
