"""Chooses the words of a receipt.

A job's error and notes are written for an operator, and can name other feeds or quote an exception. So none of them is
used. The words are fixed here, or come from `Job.file_fault` and from the checks of a record itself.
"""

from collections.abc import Container
from dataclasses import replace

from bucketload.ledger.job import Job, Status
from bucketload.ledger.reports.report import Report
from bucketload.ledger.reports.verdict import all_rejected
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.progress import Counts

MESSAGES = {
    Status.SUCCEEDED: "The file has loaded.",
    Status.PARTIAL: "The file has loaded, except for its rejected records. The file of rejects gives the reasons.",
    Status.HELD: "Nothing has loaded yet. The file waits for the recipient's approval. If it is wrong, send a new one.",
    Status.REFUSED: "The file was refused, and nothing of it has loaded.",
    Status.FAILED: "The load stopped on the recipient's side, and may be incomplete. The recipient can resume it.",
    Status.CANCELLED: "The recipient stopped the load, which may be incomplete.",
    Status.UNDONE: "The recipient has taken this load back.",
}
SUPERSEDED = "Nothing of the file has loaded, because a newer file has."
DISCARDED = "The file was held, and will not load. The recipient has discarded it, or a newer file has loaded."
BEING_UNDONE = "The recipient has begun to take this load back."

ALL_REJECTED = "every record was rejected. The file of rejects gives the reason for each"
ASK = "the recipient can tell you the reason, if you name this job"
NOT_STORED = "the recipient's table did not take this record. The recipient can tell you why"
# These are keyed by the rule that holds a file. A rule that is not listed is the recipient's own matter.
HOLDS = {
    "deleted": "the file would delete unusually many items, so it may be incomplete",
    "added": "the file would add unusually many items",
    "repeated": "unusually many rows repeat the key of another row",
    "rejected": "too many records are rejected",
    "copy": "the file looks like a copy of an earlier one",
    "changes": "{field} changes in an unusual way, or in unusually many items",
    "vanishes": "{field} would be erased from items that have it",
}


def message_for(job: Job) -> str:
    if job.undone_by and job.status is not Status.UNDONE:
        return BEING_UNDONE
    if job.superseded_by and job.status.complete:
        return SUPERSEDED
    if job.status is Status.CANCELLED and job.current_judgement and job.current_judgement.reasons:
        return DISCARDED
    return MESSAGES[job.status]


def reasons_for(job: Job, outcome: Report, columns: Container[str]) -> list[str]:
    """Returns why the file is refused or held. A field is named only if it is among the file's own `columns`."""
    if job.status is Status.REFUSED:
        counts = Counts(rejected=outcome.rejected, skipped=outcome.skipped)
        return [job.file_fault or (ALL_REJECTED if all_rejected(counts, outcome.read) else ASK)]
    if job.status is not Status.HELD or job.current_judgement is None:
        return []
    rules = (rule.partition(":") for rule in job.current_judgement.reasons)
    words = (HOLDS.get(rule, ASK).format(field=name if name in columns else "a field") for rule, _, name in rules)
    return list(dict.fromkeys(words))


def for_sender(job: Job, reject: RejectedRecord) -> RejectedRecord:
    """Returns the reject without the table's own words, which can quote a stored item or name another feed."""
    if not reject.by_table:
        return reject
    is_anothers = job.owner and reject.reason.startswith(job.owner.refusal)
    return replace(reject, reason=job.owner.refusal if job.owner and is_anothers else NOT_STORED)
