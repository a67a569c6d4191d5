"""What a feed does not read stays out of reasons, notes and refusals."""

import json

import pytest
from pydantic import BaseModel, ConfigDict, Field, model_validator

from bucketload import Feed
from bucketload.jobs.check.dry_run import StackStandIn, dry_run

SSN = "078-05-1120"


class Person(BaseModel):
    id: str


class Strict(Person):
    model_config = ConfigDict(extra="forbid")


class Refusing(Person):
    @model_validator(mode="after")
    def refuse(self):
        raise ValueError("not allowed")


class Family(Person):
    head: Refusing | None = None
    children: list[Person] = Field([], max_length=0)


PERSON = {"ssn": SSN, "id": "a"}


@pytest.mark.parametrize(
    ("name", "content", "settings", "words"),
    [
        ("a.csv", f"id,ssn\na,{SSN}\n", {"model": Strict}, "ssn: not a field"),
        ("a.jsonl", json.dumps({"id": "f", "head": PERSON}), {"model": Family}, "head: not allowed"),
        ("a.jsonl", json.dumps({"id": "f", "children": [PERSON]}), {"model": Family}, "at most 0"),
        ("a.csv", f'id,head\nf,"{{""ssn"": ""{SSN}"""\n', {"model": Family}, "head: not JSON"),
        ("a.csv", f"a,{SSN}\nb,{SSN}\n", {}, "set columns="),
        ("a.csv", f"Export for {SSN}\n\nid,ssn\na,{SSN}\n", {}, "left out the title"),
        ("a.csv", f"id,ssn\na,{SSN}\n", {"trailer": r"END,(\d+)"}, "trailer is missing"),
        ("a.json", f"a,{SSN}\n", {}, "expected a JSON object"),
        ("a.json", f'[{{"id": "a" "ssn": "{SSN}"}}]', {}, "not valid JSON"),
        ("a.json", json.dumps({"Item": {"ssn": {"N": SSN}}}), {"format": "dynamodb-json"}, "not a DynamoDB value"),
    ],
)
def test_a_value_that_the_model_does_not_read_is_never_quoted(tmp_path, name, content, settings, words):
    (tmp_path / name).write_text(content)
    feed = Feed(prefix="", **{"model": Person} | settings)
    found = dry_run(tmp_path / name, name, feed, StackStandIn(), run_handler=False)
    said = str([found.report.error, found.report.notes, [group.reason for group in found.reject_groups]])
    assert words in said
    assert SSN not in said
