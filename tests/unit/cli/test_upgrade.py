"""`init --upgrade`, from a copy of this release that is changed to stand for the next one."""

import shutil
import subprocess

import pytest

from bucketload.cli.connection import warn_if_older
from bucketload.cli.project.merge import merge
from bucketload.project import release
from tests.support.stacks import ROOT, bucketload

FIRST_RELEASE = "766540f"
CHANGED = ["template.yaml", "statemachine/load.asl.json", "events/seed.py", "src/bucketload/aws.py"]
REMOVED, ADDED = "events/late.json", "docs/added.md"


def append(file, text):
    with file.open("a") as opened:
        opened.write(text)


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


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
    replace(release / "src/requirements.txt", "\nboto3==", "\nboto3==9")
    (release / "src/bucketload/VERSION").write_text("10.0.0\n")
    return release


@pytest.fixture
def project(tmp_path):
    assert init(ROOT, tmp_path / "project").returncode == 0
    return tmp_path / "project"


def test_an_upgrade_merges_edits_that_do_not_conflict(project, newer):
    theirs = ["src/feeds.py", "samconfig.toml", "src/bucketload/mine.py", "docs/mine.md", "docs/reference/files.md"]
    for name in [*theirs, "src/requirements.txt"]:
        append(project / name, "# mine\n")
    template, queue = project / "template.yaml", "\nResources:\n  Mine:\n    Type: AWS::SQS::Queue\n"
    replace(template, "\nResources:\n", queue)
    template.write_bytes(template.read_bytes().replace(b"\n", b"\r\n"))
    (project / "docs/tutorial.md").unlink()
    assert f"from {release()} to 10.0.0" in init(newer, project, "--upgrade").stderr
    after = contents(project)
    assert [name for name in theirs if not after.get(name, b"").endswith(b"# mine\n")] == []
    assert [name for name in [*CHANGED[1:], ADDED] if after[name] != (newer / name).read_bytes()] == []
    assert not {REMOVED, "docs/tutorial.md"} & set(after)
    assert after["src/requirements.txt"] == (newer / "src/requirements.txt").read_bytes() + b"# mine\n"
    wanted = (newer / "template.yaml").read_text().replace("\nResources:\n", queue, 1)
    assert after["template.yaml"] == wanted.replace("\n", "\r\n").encode()
    assert "is from release 10.0.0" in init(ROOT, project, "--upgrade").stderr
    assert "already at release 10.0.0" in init(newer, project, "--upgrade").stderr
    assert contents(project) == after


def test_a_conflict_changes_nothing_and_shows_both_sides_until_the_release_is_told_to_win(project, newer):
    edited = [*CHANGED, REMOVED, ADDED]
    for name in edited:
        append(project / name, "# mine\n")
    replace(project / "template.yaml", "\nResources:\n", "\n# apart\nResources:\n")
    before = contents(project)
    refused = init(newer, project, "--upgrade")
    assert (refused.returncode, contents(project) == before) == (1, True)
    assert [text for text in [*edited, "# mine", "# newer", "--overwrite"] if text not in refused.stderr] == []
    assert init(newer, project, "--upgrade", "--overwrite").returncode == 0
    (copies,) = project.glob("before-upgrade-*")
    assert contents(copies) == {name: before[name] for name in edited}
    wanted = (newer / "template.yaml").read_text().replace("\nResources:\n", "\n# apart\nResources:\n", 1)
    assert (project / "template.yaml").read_text() == wanted


@pytest.mark.parametrize("yours", [None, b"\0mine"])
def test_a_deleted_or_binary_file_that_the_release_changes_is_a_conflict(yours):
    merged = merge("file", yours, b"before", b"new")
    assert (merged.content, len(merged.conflicts)) == (b"new", 1)


def test_the_stack_has_the_version_of_the_release_as_an_output():
    assert f"\n  Version:\n    Value: {release()}\n" in (ROOT / "template.yaml").read_text()


@pytest.mark.parametrize(("deployed", "warned"), [("0.100.0", True), (release(), False), ("0", False), ("mine", False)])
def test_a_command_says_when_it_is_older_than_the_stack(capsys, deployed, warned):
    warn_if_older("orders", deployed)
    printed = capsys.readouterr()
    assert (printed.out, "older than the stack orders" in printed.err) == ("", warned)


def test_a_project_that_the_first_release_wrote_is_merged_with_an_unedited_one_as_its_base(tmp_path):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], capture_output=True, cwd=ROOT)
    if archive.returncode:
        pytest.skip("this checkout does not hold the first release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    project = tmp_path / "project"
    assert init(tmp_path, project).returncode == 0
    # That release takes its number from the installed package, which here is this release.
    (project / "src/bucketload/VERSION").write_text("0.1.0\n")
    unedited = shutil.copytree(project, tmp_path / "unedited")
    append(project / "src/requirements.txt", "mine==1\n")
    assert "--base OTHER_DIR" in init(ROOT, project, "--upgrade").stderr
    fresh = tmp_path / "fresh"
    assert init(ROOT, fresh).returncode == 0
    assert "is not from the release" in init(ROOT, project, "--upgrade", "--base", fresh).stderr
    assert init(ROOT, project, "--upgrade", "--base", unedited).returncode == 0
    assert contents(project / "src/bucketload") == contents(fresh / "src/bucketload")
    assert (project / "template.yaml").read_bytes() == (ROOT / "template.yaml").read_bytes()
    assert (project / "src/requirements.txt").read_text() == (ROOT / "src/requirements.txt").read_text() + "mine==1\n"
