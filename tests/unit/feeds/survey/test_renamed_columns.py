import json

import duckdb
import openpyxl
import pytest
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from bucketload import Feed
from bucketload.feeds import FeedError
from bucketload.feeds.survey.file_survey import Survey
from bucketload.jobs.check.dry_run import StackStandIn, dry_run
from bucketload.reading import Layout


class User(BaseModel):
    id: str
    active: bool = True


class Open(User):
    model_config = ConfigDict(extra="allow")


class Tidied(User):
    @model_validator(mode="before")
    @classmethod
    def tidy(cls, record):
        return record


class NoDefault(BaseModel):
    id: str
    active: bool | None


class Aliased(BaseModel):
    id: str
    active: bool = Field(True, validation_alias=AliasChoices("Is live", "enabled"))


class Team(BaseModel):
    id: str
    lead: User | None = None
    members: list[User] = []
    by_role: dict[str, User] = {}
    teams: list["Team"] = []


def write(path, records):
    rows = [list(records[0]), *(list(record.values()) for record in records)]
    if path.suffix == ".csv":
        path.write_text("".join(",".join(row) + "\n" for row in rows))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".parquet":
        write(path.with_suffix(".jsonl"), records)
        duckdb.read_json(str(path.with_suffix(".jsonl"))).write_parquet(str(path))
    elif path.suffix == ".json":
        path.write_text(json.dumps(records))
    else:
        if path.suffix == ".export":
            records = [{"Item": {name: {"S": value} for name, value in one.items()}} for one in records]
        path.write_text("\n".join(map(json.dumps, records)))


@pytest.fixture
def check(tmp_path):
    def check(name, records, model=User, **settings):
        write(tmp_path / name, records)
        feed = Feed(prefix="", model=model, format="dynamodb-json" if name.endswith("export") else None, **settings)
        return dry_run(tmp_path / name, name, feed, StackStandIn(), run_handler=False).report

    return check


RENAMED = [{"id": "a", "is_active": "false"}]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.export", "a.parquet", "a.xlsx"])
def test_a_renamed_optional_column_refuses_the_file_unless_it_may_be_absent(check, name):
    report = check(name, RENAMED)
    assert report.status == "refused"
    assert all(words in report.error for words in ("'is_active'", "optional_columns=['active']"))
    assert check(name, RENAMED, optional_columns=["active"]).written == 1


@pytest.mark.parametrize("model", [Open, Tidied, NoDefault, Aliased])
def test_no_kind_of_model_lets_a_renamed_column_through(check, model):
    assert "'is_active'" in check("a.jsonl", RENAMED, model).error


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("model", "record"),
    [
        (User, {"id": "a"}),
        (User, {"id": "a", "ACTIVE": "no", "colour": "red"}),
        (Aliased, {"id": "a", "Enabled": "no", "colour": "red"}),
    ],
)
def test_a_file_that_only_lacks_a_column_or_only_has_one_more_loads(check, name, model, record):
    assert check(name, [record], model).written == 1


def test_a_separator_at_the_end_of_each_line_is_no_renamed_column(check):
    assert check("a.csv", [{"id": "a", "": ""}]).written == 1


def test_any_record_of_a_json_file_can_show_the_field_or_the_unknown_name(check):
    assert check("a.jsonl", [*RENAMED * 300, {"id": "b", "active": None}]).written == 300
    assert check("a.jsonl", [*[{"id": "b"}] * 300, *RENAMED]).status == "refused"


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize(
    ("field", "value"), [("lead", RENAMED[0]), ("members", RENAMED), ("by_role", {"cook": RENAMED[0]})]
)
def test_a_field_of_a_nested_model_is_named_by_its_path(check, name, field, value):
    records = [{"id": "t", field: value}]
    assert f"'{field}.is_active'" in check(name, records, Team).error
    assert check(name, records, Team, optional_columns=[f"{field}.active"]).written == 1


def test_the_json_in_a_cell_is_looked_at_too(check):
    assert "'lead.is_active'" in check("a.csv", [{"id": "t", "lead": '"{""id"":""a"",""is_active"":0}"'}], Team).error


def test_a_survey_that_watches_no_rows_refuses_no_file_of_fixes():
    assert "'is_active'" in Survey(Feed(prefix="", model=User), Layout("csv", ("id", "is_active"), ",")).notes()[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": User, "optional_columns": "active"}, "must be a list"),
        ({"model": User, "optional_columns": ["activ"]}, "not a field of User"),
        ({"model": Team, "optional_columns": ["lead.id"]}, "the model requires"),
        ({"optional_columns": ["active"]}, "with a model"),
    ],
)
def test_a_mistake_in_optional_columns_is_named(settings, words):
    with pytest.raises(FeedError, match=words):
        Feed(prefix="", **settings)
