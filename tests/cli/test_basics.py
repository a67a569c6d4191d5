import subprocess
import sys
import tomllib

import pytest
from typer.main import get_command

from bucketload.cli.app import app
from tests.support.stacks import ROOT, bucketload
from tests.support.template import PARAMETERS, TEMPLATE


def test_the_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert bucketload("--version").stdout == f"bucketload {version}\n"


def test_help_imports_nothing_that_is_slow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bucketload", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("typer" in imported, imported & {"botocore", "pydantic", "aws_lambda_powertools"}) == (True, set())


def test_a_shell_can_complete_commands():
    asked = {"_BUCKETLOAD_COMPLETE": "complete_bash", "COMP_WORDS": "bucketload re", "COMP_CWORD": "1"}
    assert sorted(bucketload(env=asked).stdout.split()) == ["rejects", "results", "retry"]


@pytest.mark.parametrize(
    ("unset", "options", "words"),
    [
        ("AWS_ACCESS_KEY_ID", [], "no AWS credentials"),
        ("AWS_DEFAULT_REGION", [], "no AWS region"),
        ("", ["--profile", "nobody"], "nobody"),
    ],
)
def test_what_is_missing_to_reach_aws_is_one_line(monkeypatch, unset, options, words):
    monkeypatch.delenv(unset, raising=False)
    done = bucketload("jobs", *options)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, words in line) == (1, True)


def test_an_upgrade_replaces_what_is_ours_and_keeps_what_is_theirs(tmp_path):
    assert bucketload("init", tmp_path).returncode == 0
    theirs = {"src/feeds.py": "FEEDS = []\n", "src/helpers.py": "", "samconfig.toml": "version = 0.1\n"}
    outdated = {"template.yaml": "old", "src/bucketload/gone.py": "", "src/bucketload/PINNED": "boto3==1.0\n"}
    mark = "# Your own dependencies go below this line.\n"
    for name, text in (theirs | outdated | {"src/requirements.txt": f"boto3==1.0\nabove==1\n{mark}below==2\n"}).items():
        (tmp_path / name).write_text(text)
    assert bucketload("init", tmp_path).returncode == 2
    assert bucketload("init", tmp_path, "--upgrade").returncode == 0
    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs
    assert (tmp_path / "template.yaml").read_text() == (ROOT / "template.yaml").read_text()
    assert not (tmp_path / "src/bucketload/gone.py").exists()
    pinned = (ROOT / "src/requirements.txt").read_text().partition(mark)[0]
    assert (tmp_path / "src/requirements.txt").read_text() == f"{pinned}{mark}above==1\nbelow==2\n"


def test_each_project_gets_a_stack_name_of_its_own_and_its_feeds_are_found_from_within(tmp_path):
    project = tmp_path / "My Loader_2"
    assert bucketload("init", project).returncode == 0
    config = tomllib.loads((project / "samconfig.toml").read_text())
    names = [config[environment]["global"]["parameters"]["stack_name"] for environment in ("default", "prod")]
    assert names == ["bucketload-my-loader-2", "bucketload-my-loader-2-prod"]
    (project / "src/feeds.py").write_text("from bucketload import Feed\nFEEDS = [Feed(prefix='mine/')]")
    inside, outside = (
        bucketload("check", project / "examples/orders.csv", cwd=cwd) for cwd in (project / "tests", tmp_path)
    )
    assert ("mine/" in inside.stdout, inside.stderr, "example feeds" in outside.stderr) == (True, "", True)
    assert "none matches" in inside.stdout


def test_the_docs_name_every_command_option_parameter_and_output():
    page = (ROOT / "docs/commands.md").read_text()
    commands = get_command(app).commands
    options = {
        name for command in commands.values() for option in command.params for name in option.opts if name[0] == "-"
    }
    names = [*(f"`{name}" for name in [*commands, *PARAMETERS, *TEMPLATE["Outputs"]]), *(options - {"--wait"})]
    assert [name for name in names if name not in page] == []
