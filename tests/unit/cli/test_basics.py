import hashlib
import json
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.main import get_command

from bucketload.cli.app import app
from tests.support.stacks import ROOT, bucketload
from tests.support.template import PARAMETERS, TEMPLATE


@pytest.mark.slow
def test_the_version_is_the_projects():
    version = (ROOT / "src/bucketload/VERSION").read_text().strip()
    assert bucketload("--version").stdout == f"bucketload {version}\n"


@pytest.mark.slow
def test_help_imports_nothing_that_is_slow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bucketload", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("typer" in imported, imported & {"botocore", "pydantic", "aws_lambda_powertools"}) == (True, set())


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "new"])
def test_trying_a_file_imports_no_client_for_aws(command, tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    arguments = ["-X", "importtime", "-m", "bucketload", command, tmp_path / "a.csv", "--prefix", "raw/"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("pydantic" in imported, imported & {"boto3", "aws_lambda_powertools"}) == (True, set())


@pytest.mark.slow
def test_a_shell_can_complete_commands():
    asked = {"_BUCKETLOAD_COMPLETE": "complete_bash", "COMP_WORDS": "bucketload re", "COMP_CWORD": "1"}
    assert sorted(bucketload(env=asked).stdout.split()) == ["rejects", "rerun", "results", "retire", "retry"]


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_credentials_of_aws_login_sign_the_requests(tmp_path):
    session = "arn:aws:iam::123456789012:user/somebody"
    (tmp_path / "config").write_text(f"[profile mine]\nlogin_session = {session}\n")
    access = {"accessKeyId": "FROM-LOGIN", "secretAccessKey": "s", "sessionToken": "t", "accountId": "123456789012"}
    token = {"accessToken": access | {"expiresAt": "2999-01-01T00:00:00Z"}}
    token |= dict.fromkeys(["refreshToken", "dpopKey", "clientId"], "unused until it expires")
    (tmp_path / f"{hashlib.sha256(session.encode()).hexdigest()}.json").write_text(json.dumps(token))
    signatures = []

    class CloudFormation(BaseHTTPRequestHandler):
        def do_POST(self):
            signatures.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(400)

    with HTTPServer(("127.0.0.1", 0), CloudFormation) as server:
        threading.Thread(target=server.serve_forever).start()
        variables = {
            "AWS_CONFIG_FILE": str(tmp_path / "config"),
            "AWS_LOGIN_CACHE_DIRECTORY": str(tmp_path),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        }
        done = bucketload("jobs", "--profile", "mine", env=variables)
        server.shutdown()
    assert ["Credential=FROM-LOGIN/" in signature for signature in signatures] == [True], done.stderr


@pytest.mark.slow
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
    mistyped = bucketload("check", project / "examples/orders.csv", "--prefix", "mien/", "--json", cwd=project)
    assert (mistyped.returncode, "under no feed. The feeds take 'mine/'." in mistyped.stdout) == (1, True)


def test_the_docs_name_every_command_option_parameter_and_output():
    page = (ROOT / "docs/reference/commands.md").read_text()
    commands = get_command(app).commands
    options = {
        name for command in commands.values() for option in command.params for name in option.opts if name[0] == "-"
    }
    names = [*(f"`{name}" for name in [*commands, *PARAMETERS, *TEMPLATE["Outputs"]]), *(options - {"--wait"})]
    assert [name for name in names if name not in page] == []
