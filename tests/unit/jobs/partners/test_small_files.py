"""What a partner's small file costs, and how long it waits beside a large one."""

from benchmarks.partners.crowd import LARGE, SMALL, Crowd, Upload, all_at_once, one_after_another
from bucketload.cost.prices import Sizing
from tests.support.memory.stack import Execution
from tests.support.partners import Marketplace
from tests.support.transitions import CountedExecution


def test_a_small_snapshot_takes_13_transitions_and_no_message_for_its_turn():
    stack = Marketplace(snapshot=True)
    execution = CountedExecution(stack, stack.event("acme", {"a": 1}))
    report = execution.run()
    assert (report["written"], report["transitions"], execution.transitions) == (1, 13, 13)
    assert stack.account.answered == set()


def test_a_small_direct_load_takes_7_transitions():
    stack = Marketplace()
    execution = CountedExecution(stack, stack.event("acme", {"a": 1}))
    assert execution.run()["transitions"] == execution.transitions == 7


def test_the_report_of_a_job_that_had_to_wait_for_its_turn_has_three_more_transitions():
    stack = Marketplace(snapshot=True)
    first, second = (Execution(stack, stack.event("acme", {"a": 1, key: 1})) for key in "bc")
    for execution in (first, second):
        execution.advance()
        stack.serve(execution.tasks.pop())
        execution.advance()
    assert second.state == "Wait for the turn"
    stack.cancel(first.data["job"])
    stack.finish(first.name)
    while second.advance():
        stack.serve(second.tasks.pop())
    assert (second.report["written"], second.report["transitions"]) == (2, 13 + 3)


def test_partners_who_upload_at_once_share_the_budget_without_being_throttled():
    crowd = Crowd([Upload(0, LARGE // 5), *all_at_once(12)], workers=6)
    assert max(crowd.target.per_second.values()) > 3500, "the budget was not in demand"
    assert crowd.throttled < 0.01


def test_a_large_file_leaves_a_worker_for_other_partners_small_files(monkeypatch):
    uploads = [Upload(0, LARGE), *one_after_another(3)]
    assert Crowd(uploads, workers=2).slowest(SMALL) < 10
    monkeypatch.setattr(Sizing, "workers_for_a_job", lambda sizing, has_scopes: sizing.max_workers)
    assert Crowd(uploads, workers=2).slowest(SMALL) > 30, "the large file was too small to be in anybody's way"
