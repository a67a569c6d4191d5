"""The object keys that other tools write beside their data.

Each name is as narrow as its tool allows, since a match starts no job and so has no report.
"""

import re

_ID = r"[0-9a-f-]+"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"

# Nothing under one of these is data, at any depth.
_FOLDERS = (
    # Parts that Hadoop, Spark or Hive has not committed, and may never.
    r"_temporary",
    rf"\.spark-staging-{_ID}",
    r"\.hive-staging[^/]*",
    # The scratch files of Hadoop's "magic" committer for S3.
    r"__magic(_job-[^/]+)?",
    # The logs of Spark's streams, of Delta Lake and of Hudi.
    r"_spark_metadata|_delta_log|\.hoodie",
)
_FILES = (
    # A folder, as the console and as Hadoop mark it.
    r"|[^/]*_\$folder\$",
    # Hidden files, among them Hadoop's checksums.
    r"\.[^/]*",
    # Hadoop and Spark.
    r"_SUCCESS|_metadata|_common_metadata|[^/]*\._COPYING_",
    # Databricks.
    rf"_started_{_ID}|_committed_(vacuum)?{_ID}",
    # Redshift's UNLOAD, which puts its prefix in front and no extension behind.
    r"[^/]*manifest",
    # Athena, which names them after the query.
    rf"{_UUID}(-manifest\.csv|(\.csv|\.txt)?\.metadata)",
    # A DynamoDB export.
    r"_started|manifest-(summary|files)\.(json|md5|checksum)",
)

BOOKKEEPING = re.compile(rf"(^|/)(({'|'.join(_FOLDERS)})/|({'|'.join(_FILES)})\Z)")
_LEFTOVERS = re.compile(rf"(^|/)({'|'.join(_FOLDERS)})/")


def is_in_leftovers(key: str) -> bool:
    """Even a marker means nothing there."""
    return _LEFTOVERS.search(key) is not None
