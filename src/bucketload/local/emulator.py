"""Runs MiniStack on 127.0.0.1, with IAM enforced and nothing of the caller's AWS setup."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import boto3
import botocore.session
from botocore.config import Config

from bucketload.aws import Aws

HOST = "127.0.0.1"
REGION = "us-east-1"
START_SECONDS = 60
# The emulator does not inherit the caller's AWS variables, or any that would make it keep state or use Docker or TLS.
_NOT_INHERITED = re.compile(
    "(AWS|BOTO|MINISTACK|LOCALSTACK|LAMBDA|DOCKER|SFN)_"
    "|S3_PERSIST|S3_DATA_DIR|PERSIST_STATE|STATE_DIR|SERVICES|USE_SSL|EDGE_PORT"
)


class LocalError(Exception):
    """The error for a local stack that could not be started."""


@dataclass(frozen=True)
class Emulator:
    """A running emulator, with its port and its log file."""

    port: int
    log: Path

    @property
    def endpoint(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that another program needs to talk to this emulator, and to nothing else."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "SAM_CLI_TELEMETRY": "0",
        }

    @property
    def environment(self) -> dict[str, str]:
        """The whole environment of the emulator, which its functions inherit."""
        return _environment(self, self.log.parent)

    def aws(self) -> Aws:
        # With no variable to read them from, the caller's profile and files are never opened.
        unread = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull}
        unread |= {"use_fips_endpoint": None, "use_dualstack_endpoint": None, "defaults_mode": "legacy"}
        core = botocore.session.Session({name: (None, None, value, None) for name, value in unread.items()})
        core.set_default_client_config(Config(proxies={}))
        return Aws(boto3.Session("test", "test", region_name=REGION, botocore_session=core), self.endpoint)


@contextmanager
def emulator(
    port: int | None = None, environment: Mapping[str, str] | None = None, python: str = sys.executable
) -> Iterator[Emulator]:
    """Runs an emulator until the block ends.

    `environment` reaches the functions, as do the caller's own variables other than AWS's.
    The emulator runs on `python`, which must have it installed, and so do the functions, whatever their runtime.
    """
    port = _claim_port(port or 0)
    folder = Path(tempfile.mkdtemp(prefix="bucketload-"))
    running = Emulator(port, folder / "emulator.log")
    with running.log.open("wb") as log:
        keeper = subprocess.Popen(
            [python, "-I", str(Path(__file__).with_name("keeper.py")), str(folder)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=running.environment | dict(environment or {}),
            start_new_session=True,
        )
    try:
        _wait_until_listening(running)
        yield running
    finally:
        keeper.communicate()


def _environment(running: Emulator, folder: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _NOT_INHERITED.match(name)}
    no_proxy = ",".join(filter(None, [HOST, "localhost", os.environ.get("no_proxy"), os.environ.get("NO_PROXY")]))
    return {
        **inherited,
        **running.variables,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
        "TMPDIR": str(folder),
        "AUTH": "true",
        "BIND_HOST": HOST,
        "GATEWAY_PORT": str(running.port),
        "LAMBDA_EXECUTOR": "local",
        # The emulator retries without jitter, so throttled executions come back all at once, and wait again.
        "SFN_WAIT_SCALE": "0.05",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
    }


def _claim_port(port: int) -> int:
    try:
        with socket.create_server((HOST, port)) as server:
            return int(server.getsockname()[1])
    except OSError as error:
        raise LocalError(f"cannot listen on port {port}: {error.strerror}. Choose another with --port") from None


def _wait_until_listening(running: Emulator) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, running.port)) == 0:
                return
        time.sleep(0.05)
    raise LocalError(f"the emulator did not start:\n{running.log.read_text(errors='replace')[-2000:]}")
