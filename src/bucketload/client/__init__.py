"""The public Python client: a deployed stack as an object, with its results and errors. Nothing here prints.

Start with `Stack.find`. Only the names in `__all__` are public, and the commands use no others.
"""

from bucketload.client.deployed_stack import DEFAULT_NAME, JobName, Started
from bucketload.client.differences.csv_file import value_text
from bucketload.client.differences.listing import ChangesNotKept, ChangeSummary, changed_fields, field_texts
from bucketload.client.differences.retirement_effects import RetirementEffects
from bucketload.client.differences.undo_effects import UndoEffects
from bucketload.client.errors import NotStartedYet, StackError, UsageError, unless_denied
from bucketload.client.feeds import FeedStatus, ScopeCounts, ScopePage
from bucketload.client.history.choices import HoldReason
from bucketload.client.history.decisions import DecisionPage
from bucketload.client.history.erasure import Erasure
from bucketload.client.history.remaining_copies import RemainingCopy
from bucketload.client.history.why import HistoryEntry, ItemHistory, RejectedRow
from bucketload.client.inbox.repair import Repair
from bucketload.client.item_names import no_such_item
from bucketload.client.paging.changes import ChangePage
from bucketload.client.paging.downloads import Download
from bucketload.client.paging.rejects import RejectPage, RejectReason
from bucketload.client.stack import JobTraits, Stack
from bucketload.client.uploads import LocalFile
from bucketload.ledger.decisions.decision import Decision, SeenJob
from bucketload.ledger.job import Job, Status, Upload
from bucketload.ledger.reports.report import Report
from bucketload.ledger.review.changes import ItemChange
from bucketload.ledger.review.judgement import ChangeCounts
from bucketload.ledger.routes.direct import Phase
from bucketload.ledger.undo import Spared
from bucketload.reading.rejected import RejectedRecord
from bucketload.review.guard.trend import Trend

__all__ = [
    "DEFAULT_NAME",
    "ChangeCounts",
    "ChangePage",
    "ChangeSummary",
    "ChangesNotKept",
    "Decision",
    "DecisionPage",
    "Download",
    "Erasure",
    "FeedStatus",
    "HistoryEntry",
    "HoldReason",
    "ItemChange",
    "ItemHistory",
    "Job",
    "JobName",
    "JobTraits",
    "LocalFile",
    "NotStartedYet",
    "Phase",
    "RejectPage",
    "RejectReason",
    "RejectedRecord",
    "RejectedRow",
    "RemainingCopy",
    "Repair",
    "Report",
    "RetirementEffects",
    "ScopeCounts",
    "ScopePage",
    "SeenJob",
    "Spared",
    "Stack",
    "StackError",
    "Started",
    "Status",
    "Trend",
    "UndoEffects",
    "Upload",
    "UsageError",
    "changed_fields",
    "field_texts",
    "no_such_item",
    "unless_denied",
    "value_text",
]
