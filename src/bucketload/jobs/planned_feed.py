"""Finds the deployed feed of a job, and makes sure that it is still what the job was planned for."""

from collections.abc import Sequence

from bucketload.feeds import Feed, FeedError, feed_labelled, match
from bucketload.feeds.model.terms import Terms
from bucketload.feeds.survey.file_survey import Survey
from bucketload.feeds.values.conventions import Conventions
from bucketload.ledger.bucket.work_bucket import FilePlan
from bucketload.ledger.job import Job
from bucketload.ledger.scopes.retired_feed import retired_feed
from bucketload.reading import Unreadable
from bucketload.records.destination import keyed_by
from bucketload.records.feed_choice import AS_IT_IS


class FeedChanged(FeedError):
    """A deploy has changed a job's feed in a way that the job cannot go on with."""

    def __init__(self, job: Job, change: str) -> None:
        subject = f"the feed {job.feed!r} is not" if job.feed is not None else "the feeds are not"
        super().__init__(
            f"{subject} what the job was planned for: {change}. To finish the job, deploy the feed as it was, and "
            "retry. To load the file with the new feed, upload it again, or just retry if nothing was written"
        )


def planned_feed(job: Job, feeds: Sequence[Feed], plan: FilePlan) -> Feed:
    """Returns the feed with which to load the job's own records. Raises `FeedChanged`."""
    if job.retirement:
        return retired_feed(job, feed_labelled(feeds, job.scope))
    feed = feed_to_amend(job, feeds, plan)
    if plan.terms is None:
        # A plan without terms can only be checked by whether the file's header still fits.
        try:
            Survey(feed, plan.layout)
        except Unreadable as error:
            raise FeedChanged(job, str(error)) from None
    elif change := plan.terms.change(Terms.of(feed)):
        raise FeedChanged(job, change)
    return feed


def feed_to_amend(job: Job, feeds: Sequence[Feed], plan: FilePlan) -> Feed:
    """Returns the feed for a file of fixes, whose model may have been corrected. Raises `FeedChanged`."""
    if job.feed is None:
        if added := match(feeds, job.first_upload.key):
            raise FeedChanged(job, f"the file was under no feed, and is now under {added.label!r}")
        return AS_IT_IS
    feed = feed_labelled(feeds, job.feed)
    if feed is None:
        raise FeedChanged(job, "it was removed")
    planned = (job.keyed, job.table and job.table.name, job.merges)
    if (bool(feed.key or feed.table), feed.table, feed.merges) != planned:
        raise FeedChanged(job, "its key, table or mode was changed")
    if job.table and feed.scope != (job.scope_values or {}):
        # In an existing table, the placeholders decide which items the job may write.
        raise FeedChanged(job, "its prefix's placeholders were changed")
    try:
        feed = keyed_by(feed, job.table)
    except FeedError:
        raise FeedChanged(job, "its key was changed") from None
    terms = Terms.of(feed)
    if change := plan.terms and plan.terms.change_in_storing(terms):
        raise FeedChanged(job, change)
    # The file's decimal marks, date orders and mixed currencies are stored by the names of the fields.
    conventions = Conventions.model_validate_json(job.conventions)
    settled = (*conventions.decimals, *conventions.date_orders, *conventions.mixed_currencies)
    if lost := [name for name in settled if name not in terms.fields]:
        raise FeedChanged(job, f"the field {lost[0]} or its class was renamed or removed")
    return feed
