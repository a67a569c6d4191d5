"""One `sam build` for each architecture and one `sam deploy`, on a copy of the project."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from bucketload.client.stack import Stack
from bucketload.local.emulator import emulator
from tests.support.stacks import ROOT, Deployed

PROJECT = ("template.yaml", "samconfig.toml", "statemachine", "src")
NATIVE = {"x86_64": "x86_64", "aarch64": "arm64"}.get(os.uname().machine) if os.uname().sysname == "Linux" else None


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def run(*command, cwd=None, env=None):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}), timeout=900)
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


@contextmanager
def one_at_a_time(lock):
    """Each of the test workers sets up a session's fixtures for itself."""
    lock.parent.mkdir(exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@dataclass
class Project:
    folder: Path
    sam_cli: Path
    python: Path

    def sam(self, *arguments, env=None):
        path = {"PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"}
        return run(self.sam_cli, *arguments, cwd=self.folder, env=path | (env or {}))

    def beside_sam(self, script, *arguments, env=None):
        """Runs a script where SAM CLI's own classes can be imported."""
        python = self.sam_cli.resolve().with_name("python")
        if not python.exists():
            lacking(f"{self.sam_cli} is not in a virtual environment. `make test` installs one that is")
        return run(python, script, *arguments, cwd=self.folder, env=env)

    @property
    def artefact(self):
        """All functions have the same code."""
        return self.folder / ".aws-sam" / "build" / "ProcessorFunction"


@pytest.fixture(scope="session")
def python313():
    # A version manager's shim can be on the PATH and not work, so each one is tried.
    for folder in os.get_exec_path():
        if found := shutil.which("python3.13", path=folder):
            asked = subprocess.run(
                [found, "-c", "import pip, sys; print(sys.executable)"], capture_output=True, text=True
            )
            if asked.returncode == 0:
                return Path(asked.stdout.strip())
    return lacking("`sam build` needs a working python3.13, with pip, on the PATH")


@pytest.fixture(scope="session")
def new_project(python313, tmp_path_factory):
    sam = shutil.which("sam", path=ROOT / ".tools" / "sam" / "bin") or shutil.which("sam")
    if not sam:
        lacking("SAM CLI is neither in .tools/sam nor on the PATH. `make test` installs it")

    def copy(written=None):
        """Of the checkout, unless a folder is given that holds a project already."""
        folder = written or tmp_path_factory.mktemp("project")
        for name in () if written else PROJECT:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, folder)
        return Project(folder, Path(sam), python313)

    return copy


@pytest.fixture(scope="session")
def built(new_project):
    """Built for this machine's processor, so that the artefact can run."""
    if not NATIVE:
        lacking("the built functions hold Linux wheels, which cannot run on this system")
    project = new_project()
    # The one list in samconfig.toml has to reach both `sam build` and `sam deploy`.
    config = project.folder / "samconfig.toml"
    config.write_text(
        config.read_text().replace('"Architecture=arm64"', f'"Architecture={NATIVE}", "RequireTls=false"')
    )
    project.sam("build")
    return project


@pytest.fixture(scope="session")
def emulator_python(python313):
    """The emulator runs functions on its own Python, and the artefact's compiled wheels need 3.13."""
    folder = ROOT / ".tools" / "emulator"
    python, stamp = folder / "bin" / "python", folder / "installed"
    pins = [
        line
        for line in (ROOT / "requirements-dev.txt").read_text().splitlines()
        if line.startswith(("ministack==", "aws-sam-translator=="))
    ]
    with one_at_a_time(folder.with_suffix(".lock")):
        if not (python.exists() and stamp.exists() and stamp.read_text().split() == pins):
            run(python313, "-m", "venv", "--clear", folder)
            run(python, "-m", "pip", "install", "--quiet", *pins)
            stamp.write_text("\n".join(pins))
    return str(python)


@pytest.fixture(scope="session")
def stack(built, emulator_python):
    with emulator(python=emulator_python) as running:
        built.sam("deploy", env=running.variables)
        yield Deployed(
            running, Stack.find("bucketload", session=running.aws().session, endpoint_url=running.aws().endpoint)
        )
