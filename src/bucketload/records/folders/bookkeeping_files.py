"""Recognises the object keys that other tools write beside their data.

Each name is as narrow as its tool allows, since a match starts no job and so has no report.
"""

import re

_ID = r"[0-9a-f-]+"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"

# Iceberg keeps these in a folder named `metadata`: the table's versions, its lists of files, and its statistics.
ICEBERG_FILES = (
    rf"(v\d+|\d+-{_UUID})(\.gz)?\.metadata\.json(\.gz)?|version-hint\.text"
    rf"|(snap-\d+-\d+-{_UUID}|{_UUID}-m\d+)\.avro|{_ID}{_UUID}\.stats"
)

# Nothing under one of these is data, at any depth.
_FOLDERS = (
    # These hold parts that Hadoop, Spark or Hive has not committed, and may never commit.
    r"_temporary",
    rf"\.spark-staging-{_ID}",
    r"\.hive-staging[^/]*",
    # These hold the scratch files of Hadoop's "magic" committer for S3.
    r"__magic(_job-[^/]+)?",
    # These hold the logs of Spark's streams, of Delta Lake and of Hudi.
    r"_spark_metadata|_delta_log|\.hoodie",
)
_FILES = (
    # The S3 console and Hadoop mark a folder with these.
    r"|[^/]*_\$folder\$",
    # These are hidden files, among them Hadoop's checksums.
    r"\.[^/]*",
    # Hadoop and Spark write these.
    r"_SUCCESS|_metadata|_common_metadata|[^/]*\._COPYING_",
    # Databricks writes these.
    rf"_started_{_ID}|_committed_(vacuum)?{_ID}",
    # Redshift's UNLOAD writes this, with its prefix in front and no extension.
    r"[^/]*manifest",
    # Athena writes these, and names them after the query's id.
    rf"{_UUID}(-manifest\.csv|(\.csv|\.txt)?\.metadata)",
    # A DynamoDB export writes these.
    r"_started|manifest-(summary|files)\.(json|md5|checksum)",
    rf"metadata/({ICEBERG_FILES})",
)

BOOKKEEPING = re.compile(rf"(^|/)(({'|'.join(_FOLDERS)})/|({'|'.join(_FILES)})\Z)")
_LEFTOVERS = re.compile(rf"(^|/)({'|'.join(_FOLDERS)})/")


def is_in_leftovers(key: str) -> bool:
    """Returns whether the object lies in a tool's scratch or log folder, where even a marker starts no job."""
    return _LEFTOVERS.search(key) is not None
