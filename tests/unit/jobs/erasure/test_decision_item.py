"""A decision without a file is stored in a form that DynamoDB takes."""

from bucketload.ledger.decisions import log
from bucketload.ledger.decisions.decision import DecisionRequest
from tests.support.catalogue import Catalogue


def test_a_decision_without_a_file_has_no_null_in_the_key_of_an_index():
    ledger = Catalogue().ledger
    decision = log.record(ledger, "erase", DecisionRequest(), feed="c/")
    assert "key" not in ledger.table.get("decisions", decision.id)
    assert [(one.id, one.key) for one in log.newest(ledger, "c/", None, "", 10)] == [(decision.id, None)]
