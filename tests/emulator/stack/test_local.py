import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import pytest
import requests

from tests.support.stacks import ROOT, books, bucketload, eventually, json_lines

needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds processes through /proc")
FEEDS = 'import rules\nfrom bucketload import Feed\nFEEDS = [Feed(prefix="raw/", key="a", handler=rules.mark)]\n'
# The record "slow" keeps its call running until the test removes the file that the handler has made.
RULES = """
import pathlib, time
def mark(row):
    if row["a"] == "slow":
        (busy := pathlib.Path("busy")).touch()
        while busy.exists():
            time.sleep(0.05)
    return dict(row) | {"mark": "old"}
"""


def processes_with(marker):
    """Those that have inherited a variable of this value."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if marker.encode() in environment.read_bytes():
                found.append(environment.parent.name)
        except OSError:
            continue
    return found


def test_run_ignores_the_callers_aws_setup_and_writes_items_and_rejects(tmp_path):
    (tmp_path / "config").write_text("this is [not a config file")
    foreign = {
        "AWS_PROFILE": "production",
        "AWS_CONFIG_FILE": str(tmp_path / "config"),
        "AWS_REGION": "eu-west-1",
        "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:9",
        "AWS_ENDPOINT_URL_DYNAMODB": "http://127.0.0.1:9",
        "AWS_USE_FIPS_ENDPOINT": "true",
        "HTTP_PROXY": "http://127.0.0.1:9",
    }
    (tmp_path / "a.csv").write_text("order_id,total,placed\n1,2.50,2024-01-31\n2,-1,2024-01-31\n")
    outputs = ["--out", "items.jsonl", "--rejects", "rejects.jsonl"]
    done = bucketload("run", "a.csv", "--prefix", "orders/", "--json", *outputs, env=foreign, cwd=tmp_path)
    assert done.returncode == 3, done.stderr
    assert books(*json_lines(done.stdout)) == {"read": 2, "written": 1, "rejected": 1}
    assert '"total": 2.5,' in (tmp_path / "items.jsonl").read_text()
    assert [reject["line"] for reject in json_lines((tmp_path / "rejects.jsonl").read_text())] == [3]


def check_reloading(folder, variables, remarks):
    """Edits the code of a running stack that has loaded the record 1."""

    def edit(name, content, remark):
        shown = remarks.read_text().count(remark)
        (folder / name).write_text(content)
        eventually(lambda: remarks.read_text().count(remark) > shown, remark, seconds=60)

    def upload(key, prefix):
        (folder / f"{key}.csv").write_text(f"a\n{key}\n")
        done = bucketload("upload", folder / f"{key}.csv", "--prefix", prefix, env=variables)
        assert done.returncode == 0, done.stdout + done.stderr

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(upload, "slow", "raw/")
        try:
            eventually((folder / "busy").exists, "the handler to be called")
            (folder / "rules.py").write_text(RULES.replace("old", "new"))
            edit("feeds.py", FEEDS + 'FEEDS += [Feed(prefix="more/", key="a", handler=rules.mark)]\n', "Reloaded")
        finally:
            (folder / "busy").unlink(missing_ok=True)
        slow.result()
    edit("rules.py", "import missing\n", "rules.py, line 1: there is no module 'missing'")
    # No worker has loaded the feeds since the reload, so the mistake on disk would fail this job.
    upload("2", "more/")
    session = boto3.Session("test", "test", region_name=variables["AWS_REGION"])
    dynamodb = session.client("dynamodb", endpoint_url=variables["AWS_ENDPOINT_URL"])
    items = [item for name in dynamodb.list_tables()["TableNames"] for item in dynamodb.scan(TableName=name)["Items"]]
    marks = {item["a"]["S"]: item["mark"]["S"] for item in items if "mark" in item}
    assert marks == {"1": "old", "slow": "old", "2": "new"}
    assert "more/" in bucketload("feeds", env=variables).stdout


@needs_proc
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_local_stack_serves_other_commands_reloads_and_leaves_no_process_behind(tmp_path, ending):
    marker = f"marker-{tmp_path.name}-{os.getpid()}"
    command = [sys.executable, "-m", "bucketload", "local", "--port", "0", "--feeds", tmp_path / "feeds.py"]
    (tmp_path / "feeds.py").write_text(FEEDS)
    (tmp_path / "rules.py").write_text(RULES)
    remarks = tmp_path / "stderr.txt"
    with (
        remarks.open("w") as stderr,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=stderr, text=True, cwd=ROOT, env=os.environ | {"M": marker}
        ) as local,
    ):
        try:
            variables = {}
            while "ready" not in (line := local.stdout.readline()):
                name, value = line.removeprefix("export ").strip().split("=")
                variables[name] = value
            comment, _, address = local.stdout.readline().strip().rpartition(" ")
            assert comment == "# Its console is at"
            assert "raw/" in requests.get(address, timeout=60).text
            # The command, the emulator and its keeper, and four workers.
            eventually(lambda: len(processes_with(marker)) >= 7, "the functions to start before any upload")
            (tmp_path / "a.csv").write_text("a\n1\n")
            assert bucketload("upload", tmp_path / "a.csv", "--prefix", "raw/", env=variables).returncode == 0
            assert len(processes_with(marker)) >= 5, "the command, the emulator and the functions' workers"
            # Reloading does not depend on the ending, so it is tried once.
            if ending == signal.SIGINT:
                check_reloading(tmp_path, variables, remarks)
        finally:
            local.send_signal(ending)
        assert local.stdout.read() == "", "only the variables and their comments are on standard output"
    eventually(lambda: not processes_with(marker), "the processes to end", seconds=20)


def test_a_mistake_in_the_feeds_file_is_one_line(tmp_path):
    (tmp_path / "feeds.py").write_text("from bucketload import Feed\nFEEDS = [Feed(prefix='/a')]\n")
    done = bucketload("run", ROOT / "examples/orders.csv", "--feeds", tmp_path / "feeds.py")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "feeds.py, line 2" in line


@pytest.mark.parametrize("arguments", [["run"], ["run", "missing.csv"], ["local", "--parameter", "x"], ["nonsense"]])
def test_wrong_usage_exits_with_2(arguments):
    assert bucketload(*arguments).returncode == 2
