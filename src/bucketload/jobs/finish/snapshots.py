"""Clears up a snapshot's scope after one of its jobs has ended. Each step can be repeated."""

from bucketload.jobs.ending.end import JobEnding, end_job
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job, Status
from bucketload.ledger.scopes import index


def clear_up_scope(services: Services, job: Job) -> None:
    """Cancels the held jobs that a newer file has made void, and deletes the job's index if that is not in use."""
    ledger, scope = services.ledger, services.route(job).scope
    state = scope.state()
    for held_id in scope.held():
        held = ledger.job(held_id)
        if held and held.status is Status.HELD:
            standing = services.route(held).standing(state)
            if standing.last and standing.is_past(held):
                void = JobEnding(Status.CANCELLED, f"void, since the newer {standing.last.key} has been applied")
                held = end_job(services, held, void) or held
        elif held and held.status is Status.CANCELLED:
            # An earlier try may have crashed before it announced the job.
            end_job(services, held, None)
        if held is None or held.status not in (Status.HELD, Status.RUNNING):
            scope.release(held_id)
    if job.compared and job.status is not Status.RUNNING and not (job.current_judgement and job.was_let_through):
        services.store.delete(services.store.names(index.generation_folder(scope.name, job.id, job.compared.run)))
