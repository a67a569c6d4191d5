"""Erases an item: lists its key, deletes it, and takes its values out of what jobs have stored. It can be repeated."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

from bucketload.aws import failed_condition
from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import UsageError
from bucketload.client.feed_names import read_feed_name
from bucketload.client.history.remaining_copies import RemainingCopy, remaining_copies
from bucketload.client.item_names import NamedItem
from bucketload.ledger.decisions import log
from bucketload.ledger.decisions.decision import Action, Decision, DecisionRequest
from bucketload.ledger.erasure.erased_keys import EVERY_FEED, PLAIN_FEEDS, ErasedKeys, ErasureList, audience_of
from bucketload.ledger.erasure.scrubbing import BEFORE, ENDINGS, WRITES, Scrubber
from bucketload.ledger.job import Job, Status
from bucketload.ledger.read_ahead import read_ahead
from bucketload.table.items.keys import slot_of, slots_of, texts_of
from bucketload.table.requests.erase import erase_request


@dataclass(frozen=True)
class Erasure:
    """What erasing an item has done, and what is left of it.

    Args:
        feed: The label of the feed or scope.
        digest: The digest of the key, which is all that the list of erased keys and the record of the decision hold.
        deleted: Whether the table had the item.
        cleaned: The jobs from whose differences or rejects values were removed.
        running: The jobs that were running on the table. They keep the item out, but if one of their workers dies at
            the wrong moment, something can stay until the item is erased again.
        copies: Where the item's values or its key may remain.
    """

    feed: str
    digest: str
    deleted: bool
    cleaned: tuple[str, ...] = ()
    running: tuple[str, ...] = ()
    copies: tuple[RemainingCopy, ...] = ()


class ItemEraser:
    """Erases one item, or lifts its erasure."""

    def __init__(self, stack: DeployedStack, item: NamedItem, request: DecisionRequest) -> None:
        self._stack, self._item, self._request = stack, item, request
        self._list = ErasureList.of(stack.ledger.table, item.table.name if item.table else None, item.feed)
        self._audience = audience_of(item.owner) if item.owner else EVERY_FEED
        self.digest = self._list.digest(item.key)

    def erase(self) -> Erasure:
        """Lists the key before it deletes anything. A job that writes after any later step then finds it there."""
        stack, item = self._stack, self._item
        decision = self._record("erase")
        self._list.add(item.key, [self._audience])
        deleted = self._delete()
        cleaned = [job.id for job, names in self._stored_objects() if self._clean(job, names)]
        log.settle(stack.ledger, decision.accepted())
        running = [job.id for job in stack.ledger.newest([Status.RUNNING]) if self._is_concerned(job)]
        copies = remaining_copies(stack, item)
        return Erasure(item.feed, self.digest, deleted, tuple(cleaned), tuple(running), copies)

    def _check_lift(self) -> None:
        """Raises `UsageError` unless the key was erased under this feed or scope, and nothing else keeps it out."""
        audiences, feed = self._list.audiences(self._item.key), self._item.feed
        if self._item.owner and EVERY_FEED in audiences:
            raise UsageError("the key is erased for the whole table. Lift that first, under a feed without scopes")
        if self._audience not in audiences:
            hint = "Give the scope that it was erased under" if audiences and not self._item.owner else "Check the key"
            raise UsageError(f"the key is not erased under {feed!r}. {hint}. `bucketload audit` lists the erasures")

    def lift(self) -> Erasure:
        """Lets the key load again."""
        self._check_lift()
        key, decision = self._item.key, self._record("lift")
        other_partners = self._list.audiences(key) - {self._audience, PLAIN_FEEDS}
        self._list.lift(key, [self._audience] if other_partners else [self._audience, PLAIN_FEEDS])
        log.settle(self._stack.ledger, decision.accepted())
        return Erasure(self._item.feed, self.digest, deleted=False)

    def _record(self, action: Action) -> Decision:
        ledger, label = self._stack.ledger, self._item.feed
        feed = read_feed_name(ledger.table, label).feed
        definition = feed.definition.label if feed and feed.scope else None
        return log.record(ledger, action, self._request, feed=label, definition=definition, key_digest=self.digest)

    def _delete(self) -> bool:
        """Deletes the item unless it is another partner's. Returns whether there was one."""
        dynamodb, item = self._stack.aws.dynamodb, self._item
        if item.owner:
            found: Any = dynamodb.get_item(TableName=item.table_name, Key=item.request_key, ConsistentRead=True)
            if item.is_anothers(found.get("Item")):
                return False
            # A feed without partners could bring a partner's item back too.
            self._list.add(item.key, [PLAIN_FEEDS])
        request = erase_request(item.table_name, item.request_key, item.owner)
        try:
            return "Attributes" in dynamodb.delete_item(**request, ReturnValues="ALL_OLD")
        except ClientError as error:
            failed_condition(error)
            return False

    def _is_concerned(self, job: Job) -> bool:
        is_other_partner = self._item.owner and job.owner and job.owner != self._item.owner
        return job.keyed and ErasureList.of_job(self._list.ledger, job) == self._list and not is_other_partner

    def _stored_objects(self) -> Iterator[tuple[Job, list[str]]]:
        """Yields the jobs that can have met the item, each with its objects that hold values.

        It lists the bucket, since no checkpoint names a preview's objects or those of an attempt that was lost.
        It deletes those of jobs that the ledger no longer has, since nothing says whose keys they hold.
        """
        by_job: dict[str, list[str]] = defaultdict(list)
        for prefix in ("changes/", "rejects/"):
            for name in self._stack.store.names(prefix):
                if name.endswith(ENDINGS):
                    by_job[name.split("/")[1]].append(name)
        for job, names in zip(read_ahead(self._stack.ledger.stored_job, by_job), by_job.values(), strict=True):
            if job is None:
                # Rewriting an object restarts its expiry, so it can outlive its job. Nothing can read it then.
                self._stack.store.delete(names)
            elif self._is_concerned(job):
                yield job, names

    def _clean(self, job: Job, names: Sequence[str]) -> bool:
        """Returns whether any of the job's objects has changed."""
        store, has_changed = self._stack.store, False
        scrubber = Scrubber(store, job, ErasedKeys(self._list.ledger, job))
        for name in names:
            together = [name, name.removesuffix(WRITES) + BEFORE] if name.endswith(WRITES) else [name]
            # A worker that has stored only the first of a part's two objects looks at the list after the second.
            if not name.endswith(BEFORE) and together[-1] in names and self._may_hold_item(job, name):
                has_changed |= scrubber.store({one: store.get(one) for one in together}, are_stored=True)
        return has_changed

    def _may_hold_item(self, job: Job, name: str) -> bool:
        """Returns False for a part of the job's last comparison whose shard has other keys."""
        run, _, rest = name.rpartition("/")[2].partition("-")
        if not (name.startswith("changes/") and job.compared and run == str(job.compared.run)):
            return True
        slots, key = slots_of(int(rest.partition("-")[0]), job.compared.shards), self._item.key
        # The member of a group is in the shard of its partition key.
        return slot_of(key) in slots or slot_of(texts_of(key)[0].encode()) in slots
