import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# No client in a test, or in a process that a test starts, can fall back to AWS or to the metadata address.
SAFE = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "SAM_CLI_TELEMETRY": "0",
}
# Only `make smoke` names a stack, and then nothing but the smoke tests may run.
SMOKE_STACK = os.environ.get("BUCKETLOAD_SMOKE_STACK")
if SMOKE_STACK:
    collect_ignore = [path.name for path in Path(__file__).parent.iterdir() if path.name != "smoke"]
else:
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(SAFE)

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# These keep a core busy, and race against no timeout. test_sam and test_lambda_sandbox also share a build.
STEADY = ("tests/unit/", "tests/template/", "tests/packaging/test_sam.py", "tests/packaging/test_lambda_sandbox.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, one worker takes the steady tests, and the others take the rest a file at a time.

    The rest often wait for a function's timeout, which leaves time for that worker. They also start many processes at
    once, so more of them side by side would make healthy functions time out.
    """
    for item in items:
        group = "steady" if item.nodeid.startswith(STEADY) else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
