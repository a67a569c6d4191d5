"""bucketload outside its checkout: from a wheel and from a git URL, each in a clean environment."""

import json
import os
import shutil
import subprocess
import sys
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from bucketload.client.stack import Stack
from bucketload.local.emulator import emulator
from tests.packaging.conftest import NATIVE, lacking, run
from tests.support.stacks import ROOT, Deployed, books

# Nothing of the checkout is found. pip compiles nothing, so each module is compiled at its first import, and kept.
INSTALLED = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
# SAM then copies and zips the functions' code once, and not for each function. test_sam.py does without this.
ONE_ARTEFACT = {"SAM_CLI_BETA_BUILD_PERFORMANCE": "1", "SAM_CLI_BETA_PACKAGE_PERFORMANCE": "1"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository that holds the working tree, so that nothing has to be committed first."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        lacking("this is not a git checkout")
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (("init",), ("add", "."), (*author, "commit", "--message", "test")):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, source, tmp_path_factory):
    """The environment's folder of commands."""
    folder = tmp_path_factory.mktemp(request.param)
    run(sys.executable, "-m", "venv", folder / "venv")
    commands, what = folder / "venv/bin", f"git+{source.as_uri()}"
    if request.param == "wheel":
        run(commands / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, source)
        (what,) = folder.glob("*.whl")
    run(commands / "pip", "install", "--quiet", "--no-compile", what, env=INSTALLED)
    return commands


def fetched_from_console(command, stack_name, cwd, env):
    """The overview and the stylesheet, as a console that the command starts serves them."""
    arguments = [command, "console", "--no-browser", "--stack", stack_name]
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=cwd, env=os.environ | env) as console:
        try:
            address = console.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), "the console did not start"
            pages = []
            for url in (address, urljoin(address, "/static/console.css")):
                with browser.open(url, timeout=120) as reply:
                    pages.append(reply.read().decode())
            return pages
        finally:
            console.terminate()


def test_run_works_and_init_writes_a_project_that_tests_builds_and_deploys(
    installed, new_project, emulator_python, tmp_path
):
    def command(*arguments, cwd=tmp_path):
        return run(*arguments, cwd=cwd, env=INSTALLED)

    (tmp_path / "a.csv").write_text("a\n1\n")
    assert json.loads(command(installed / "bucketload", "run", "a.csv", "--json"))["written"] == 1
    command(installed / "bucketload", "init", "project")
    project = new_project(tmp_path / "project")
    command(installed / "python", "-m", "unittest", "discover", "tests", cwd=project.folder)
    assert "\nbucketload" not in (project.folder / "src/requirements.txt").read_text()
    project.sam("validate", "--lint", "--region", "us-east-1")
    parameters = ("--parameter-overrides", f"Architecture={NATIVE}")
    project.sam("build", *parameters, env=ONE_ARTEFACT)
    with emulator(python=emulator_python) as running:
        project.sam("deploy", *parameters, "RequireTls=false", env=running.variables | ONE_ARTEFACT)
        stack = Deployed(
            running,
            Stack.find("bucketload-project", session=running.aws().session, endpoint_url=running.aws().endpoint),
        )
        report = stack.load("orders/a.csv", "order_id,total,placed\n1,2,2024-01-31\n2,-1,2024-01-31\n")
        assert books(report) == {"read": 2, "written": 1, "rejected": 1}
        seed = (installed / "python", "events/seed.py", "--stack", "bucketload-project")
        run(*seed, cwd=project.folder, env=running.variables | INSTALLED)
        assert (project.folder / ".aws-sam/events/process.json").is_file()
        overview, stylesheet = fetched_from_console(
            installed / "bucketload", "bucketload-project", tmp_path, running.variables | INSTALLED
        )
        assert "<h1>Overview</h1>" in overview
        assert "orders/" in overview
        assert stylesheet == (ROOT / "src/bucketload/console/static/console.css").read_text(encoding="utf-8")
