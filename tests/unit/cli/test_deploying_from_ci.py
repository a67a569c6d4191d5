"""The workflow that `init` writes, and the check of an environment's tables that it runs."""

import tomllib

import pytest
import yaml

from tests.support.stacks import ROOT, bucketload

FEEDS = """
from bucketload import Feed, stage
FEEDS = [Feed(prefix="plain/"), Feed(prefix="shop/", table=f"shop-{stage()}", mode="replace")]
"""
ARN = "arn:aws:dynamodb:eu-west-1:111122223333:table/"


@pytest.mark.parametrize(
    ("arns", "file", "code"),
    [
        ("", [], 1),
        (f"{ARN}shop-dev,{ARN}my-shop-prod", ["a.csv", "--prefix", "plain/"], 1),
        (f"{ARN}other, {ARN}shop-prod", [], 0),
    ],
)
def test_check_fails_if_the_environment_does_not_allow_the_table_of_any_feed(tmp_path, arns, file, code):
    config = (ROOT / "samconfig.toml").read_text().replace('ExistingTableArns=""', f'ExistingTableArns="{arns}"')
    for name, text in {"samconfig.toml": config, "feeds.py": FEEDS, "a.csv": "a\n1\n"}.items():
        (tmp_path / name).write_text(text)
    done = bucketload("check", *file, "--feeds", "feeds.py", "--config-env", "prod", cwd=tmp_path)
    assert (done.returncode, "'shop-prod'" in done.stderr) == (code, bool(code)), done.stderr


def test_the_workflow_checks_and_deploys_each_environment_and_none_prompts(tmp_path):
    assert bucketload("init", tmp_path).returncode == 0
    jobs = yaml.safe_load((tmp_path / ".github/workflows/deploy.yml").read_text())["jobs"]
    commands = {name: "\n".join(step.get("run", "") for step in job["steps"]) for name, job in jobs.items()}
    config = tomllib.loads((tmp_path / "samconfig.toml").read_text())
    for job, environment, before in (("dev", "default", "test"), ("prod", "prod", "dev")):
        assert f"bucketload check --config-env {environment}" in commands["test"]
        assert f"sam deploy --config-env {environment}" in commands[job]
        assert jobs[job]["needs"] == before
        assert not config[environment]["deploy"]["parameters"].get("confirm_changeset")
