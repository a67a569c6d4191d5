"""A job's route is the sequence of steps that it goes through. This is the one place that chooses it."""

from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes.direct import Route
from bucketload.ledger.routes.retirement import RetirementRoute
from bucketload.ledger.routes.reviewed import ReviewedRoute, SnapshotRoute
from bucketload.ledger.routes.undo import UndoRoute


def route_of(ledger: Ledger, job: Job) -> Route:
    if job.undoes:
        return UndoRoute(ledger, job, takes_turn=job.snapshot)
    if job.retires:
        return RetirementRoute(ledger, job, takes_turn=True)
    if job.snapshot:
        return SnapshotRoute(ledger, job, takes_turn=job.kind.has_effect)
    return ReviewedRoute(ledger, job) if job.reviewed else Route(ledger, job)
