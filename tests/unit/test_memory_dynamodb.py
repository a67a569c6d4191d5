"""The in-memory DynamoDB refuses what AWS refuses, so that tests on it can be trusted."""

import pytest
from botocore.exceptions import ClientError

from tests.support.memory.stack import MemoryStack


@pytest.mark.parametrize("status", [{"NULL": True}, {"N": "1"}])
def test_an_item_whose_index_key_has_the_wrong_type_is_refused(status):
    dynamodb = MemoryStack().account.dynamodb
    with pytest.raises(ClientError, match=r"ValidationException.*Type mismatch for key status"):
        dynamodb.put_item(TableName="ledger", Item={"pk": {"S": "a"}, "sk": {"S": "b"}, "status": status})
    assert not dynamodb.tables["ledger"].items
