import os
import shutil

from bucketload.local.saved_code import SavedCode
from bucketload.local.trial import mistake_in


def test_saved_code_loads_after_its_files_are_broken_or_gone(tmp_path):
    feeds = tmp_path / "feeds.py"
    feeds.write_text("from bucketload import Feed\nfrom lib.names import PREFIX\nFEEDS = [Feed(prefix=PREFIX)]\n")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/names.py").write_text('PREFIX = "a/"\n')
    good = SavedCode.read(feeds)
    shutil.rmtree(tmp_path / "lib")
    feeds.write_text("FEEDS = [\n")
    assert "feeds.py, line 1: this is not valid Python" in mistake_in(SavedCode.read(feeds), good, os.environ)
    assert mistake_in(good, good, os.environ) is None
