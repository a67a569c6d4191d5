"""What a snapshot's job has to do for its feed as it ends."""

from bucketload.jobs.ending.announce import announce
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.job import Job, Status
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.scope import FeedStates, state_for


def settle(services: Services, job: Job, totals: Totals) -> None:
    """Lets the next load trust the index for what this one has written, if every change went in."""
    judgement, counts = job.current_judgement, totals.counts
    if judgement and judgement.applying and (counts.items, counts.deleted) == (judgement.writes, judgement.deletes):
        FeedStates(services.ledger.table, job.feed or "").settle(job)


def leave_feed(services: Services, job: Job) -> None:
    """However the job has ended. Each step can be repeated."""
    services.turns(job).pass_on()
    ledger, states = services.ledger, FeedStates(services.ledger.table, job.feed or "")
    state = states.get()
    for held_id in states.held():
        held = ledger.job(held_id)
        if held and held.status is Status.HELD and (standing := state_for(ledger, held, state)).is_past(held):
            assert standing.last
            held = transitions.void_held(ledger, held, standing.last.key) or held
        if held and held.status in (Status.HELD, Status.RUNNING):
            continue
        # The entry stays until the job is announced, so that a crash between the two steps loses no message.
        if held and held.status is Status.CANCELLED:
            announce(services, held)
        states.release(held_id)
    judgement = job.current_judgement
    if job.compared and job.status is not Status.RUNNING and not (judgement and judgement.applying):
        services.store.delete(services.store.names(index.generation_folder(states.feed, job.id, job.compared.run)))
