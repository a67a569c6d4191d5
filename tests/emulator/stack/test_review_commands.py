"""A bad night, as an operator meets it."""

from tests.support.catalogue import FEEDS, as_file, changed, products
from tests.support.stacks import deployed, json_lines


def test_a_cut_off_snapshot_is_previewed_held_looked_at_discarded_and_then_approved(tmp_path):
    whole, cut_off = products(40), changed(products(25), ["p1"], price=99)
    for name, content in {"feeds.py": FEEDS, "whole.csv": as_file(whole), "cut.csv": as_file(cut_off)}.items():
        (tmp_path / name).write_text(content)

    with deployed(tmp_path / "feeds.py") as stack:

        def run(status, *arguments):
            done = stack.cli(*arguments, cwd=tmp_path)
            assert done.returncode == status, done.stdout + done.stderr
            return done.stdout

        run(0, "upload", "whole.csv", "--prefix", "catalogue")
        previewed = run(4, "preview", "cut.csv", "--prefix", "catalogue")
        assert ("would delete 15 of 40 items" in previewed, "price: 2 -> 99" in previewed) == (True, True)

        run(4, "upload", "cut.csv", "--prefix", "catalogue")
        (held,) = json_lines(run(0, "jobs", "--status", "held", "--json"))
        listed = json_lines(run(0, "changes", held["job"], "--json"))
        differing = {key: cut_off.get(key) for key in whole if whole[key] != cut_off.get(key)}
        assert {change["before"]["id"]: change["after"] for change in listed} == differing
        assert "cancelled" in run(0, "cancel", held["job"])
        run(4, "retry", held["job"])
        assert stack.fields("", "id") == whole

        run(0, "approve", held["job"])
        assert stack.fields("", "id") == cut_off
        assert sorted(item["id"] for item in json_lines(run(0, "results", held["job"]))) == sorted(cut_off)
