"""Finds the parts that the manifest of a Redshift UNLOAD lists, or a manifest written by hand in that form."""

import re
from collections.abc import Callable
from posixpath import commonprefix

from pydantic import BaseModel, Field

from bucketload.reading import Unreadable
from bucketload.records.folders.manifests import manifest_of
from bucketload.records.folders.parts import (
    MOST_PARTS,
    Folder,
    Objects,
    Part,
    folder_of,
    missing,
    not_the_feeds,
    read_whole,
    too_many_parts,
)

_NAMES_ITS_FORMAT = re.compile(r"\.(parquet|jsonl?|ndjson|[ctp]sv)(\.\w+)?$", re.IGNORECASE)


class _Meta(BaseModel):
    content_length: int | None = None
    record_count: int | None = None


class _Entry(BaseModel):
    url: str = Field(pattern=r"^s3://[^/]+/.")
    meta: _Meta = _Meta()


class _Column(BaseModel):
    name: str


class _Schema(BaseModel):
    elements: list[_Column] = []


class _Manifest(BaseModel):
    entries: list[_Entry]
    columns: _Schema = Field(default=_Schema(), alias="schema")
    meta: _Meta = _Meta()


def redshift_folder(objects: Objects, marker: Part, may_read: Callable[[str], bool]) -> Folder:
    manifest = manifest_of(_Manifest, read_whole(objects, marker), marker.key)
    keys = _keys(manifest, objects.bucket, marker.key)
    if len(keys) > MOST_PARTS:
        raise too_many_parts()
    if other := next((key for key in keys if not may_read(key)), None):
        raise not_the_feeds(other)
    # Parts in or below the manifest's own folder are found with one listing. Any other part is looked up by itself.
    wanted, near = set(keys), folder_of(marker.key)
    prefixes = {commonprefix([key for key in keys if key.startswith(near)]) or near}
    prefixes |= {key for key in keys if not key.startswith(near)}
    present = {found.key: found for prefix in prefixes for found in objects.under(prefix) if found.key in wanted}
    parts = []
    for key, entry in zip(keys, manifest.entries, strict=True):
        if key not in present:
            raise missing(key)
        stated = entry.meta.content_length
        if stated not in (None, present[key].size):
            raise Unreadable(f"the part {key} has {present[key].size:,} bytes, but the manifest says {stated:,}")
        parts.append(present[key].but(records=entry.meta.record_count))
    for name, total in manifest.meta:
        each = [getattr(entry.meta, name) for entry in manifest.entries]
        if total is not None and None not in each and sum(each) != total:
            raise Unreadable(f"the manifest's {name} is {total:,}, but its entries add up to {sum(each):,}")

    is_text = not any(map(_NAMES_ITS_FORMAT.search, keys))
    has_no_names = is_text or all(".csv" in key.lower() for key in keys)
    columns = tuple(column.name for column in manifest.columns.elements) if has_no_names else ()
    return Folder(parts=tuple(parts), format="csv" if is_text else None, columns=columns or None, counts_headers=True)


def _keys(manifest: _Manifest, bucket: str, marker: str) -> list[str]:
    """Returns the keys of the manifest's parts in this bucket.

    The manifest of an unload that was copied here still names the place where it was first written. Its parts are
    recognised by sharing the manifest's prefix, and are looked for beside the manifest.
    """
    urls, here = [entry.url for entry in manifest.entries], f"s3://{bucket}/"
    near, stem = folder_of(marker), marker.removeprefix(folder_of(marker)).removesuffix("manifest")
    if urls and not any(url.startswith(here + near) for url in urls):
        first_place = re.sub(r"([^/]*=[^/]*/)+$", "", folder_of(commonprefix(urls)))
        names = [url.removeprefix(first_place) for url in urls]
        is_unload = all(entry.meta.content_length is not None for entry in manifest.entries)
        if is_unload and all(
            name.startswith(stem) and re.search(r"\d{4}_part_\d+[^/]*$|\d{3}$", name) for name in names
        ):
            return [near + name for name in names]
    if elsewhere := next((url for url in urls if not url.startswith(here)), None):
        raise Unreadable(f"the manifest names {elsewhere[:300]}, which is in another bucket")
    return [url.removeprefix(here) for url in urls]
