"""`init --upgrade`, from a copy of this release that is changed to stand for the next one."""

import shutil
import subprocess

import pytest

from tests.support.stacks import ROOT, bucketload

FIRST_RELEASE = "766540f"
MARK = "# Your own dependencies go below this line.\n"
CHANGED = ["template.yaml", "statemachine/load.asl.json", "events/seed.py", "src/bucketload/aws.py"]
REMOVED, ADDED = "events/late.json", "docs/added.md"


def append(file, text):
    with file.open("a") as opened:
        opened.write(text)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def init(release, project, *options):
    return bucketload("init", project, *options, env={"PYTHONPATH": str(release / "src")})


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    release = tmp_path_factory.mktemp("newer")
    for name in ("src", "docs", "statemachine", "examples", "events", "tests/smoke", "tests/support"):
        shutil.copytree(ROOT / name, release / name)
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copy(ROOT / name, release)
    for name in [*CHANGED, ADDED]:
        append(release / name, "\n# newer\n")
    (release / REMOVED).unlink()
    (release / "src/requirements.txt").write_text(f"boto3==9\n{MARK}")
    return release


@pytest.fixture
def project(tmp_path):
    assert init(ROOT, tmp_path / "project").returncode == 0
    return tmp_path / "project"


def test_an_upgrade_replaces_what_is_ours_and_keeps_what_is_theirs(project, newer):
    theirs = ["src/feeds.py", "samconfig.toml", "src/bucketload/mine.py", "docs/mine.md", "docs/reference/files.md"]
    for name in theirs:
        append(project / name, "# mine\n")
    requirements, template = project / "src/requirements.txt", project / "template.yaml"
    requirements.write_text(f"above==1\n{requirements.read_text()}below==2\n")
    template.write_bytes(template.read_bytes().replace(b"\n", b"\r\n"))
    assert init(newer, project).returncode == 2
    assert init(newer, project, "--upgrade").returncode == 0
    after = contents(project)
    assert [name for name in theirs if not after.get(name, b"").endswith(b"# mine\n")] == []
    assert [name for name in [*CHANGED, ADDED] if after[name] != (newer / name).read_bytes()] == []
    assert REMOVED not in after
    assert requirements.read_text() == f"boto3==9\n{MARK}above==1\nbelow==2\n"


def test_edits_are_replaced_only_when_asked_and_then_copies_are_kept(project, newer):
    edited = [*CHANGED, REMOVED, ADDED]
    for name in edited:
        append(project / name, "# mine\n")
    before = contents(project)
    refused = init(newer, project, "--upgrade")
    assert (refused.returncode, contents(project) == before) == (1, True)
    assert [name for name in [*edited, "--overwrite"] if name not in refused.stderr] == []
    assert init(newer, project, "--upgrade", "--overwrite").returncode == 0
    (copies,) = project.glob("before-upgrade-*")
    assert contents(copies) == {name: before[name] for name in edited}
    assert (project / "template.yaml").read_bytes() == (newer / "template.yaml").read_bytes()


def test_edits_are_told_apart_in_a_project_that_the_first_release_wrote(tmp_path):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], capture_output=True, cwd=ROOT)
    if archive.returncode:
        pytest.skip("this checkout does not hold the first release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    project = tmp_path / "project"
    assert init(tmp_path, project).returncode == 0
    append(project / "template.yaml", "# mine\n")
    assert "your edits in template.yaml. Nothing was changed" in init(ROOT, project, "--upgrade").stderr
    shutil.copy(tmp_path / "template.yaml", project)
    assert init(ROOT, project, "--upgrade").returncode == 0
    assert (project / "template.yaml").read_bytes() == (ROOT / "template.yaml").read_bytes()
