"""Runs MiniStack with some of its differences from AWS corrected, so that the product need not know of them.

It also refuses to deploy code that it could not run.

The corrections wrap MiniStack's private functions, which is one reason why its version is pinned. This file imports
nothing of bucketload: it can run on a Python that has only MiniStack.
"""

import io
import json
import os
import re
import sysconfig
import threading
import time
import zipfile
from contextvars import ContextVar, copy_context
from importlib import import_module
from typing import Any


def add_versions_to_events(s3: Any, eventbridge: Any) -> None:
    """Adds the object's `version-id` to the events of a versioned bucket, as AWS does."""
    fire, dispatch = s3._fire_s3_event, eventbridge._dispatch_event
    version: ContextVar[str | None] = ContextVar("version", default=None)

    def fire_and_note_version(*args: Any, **options: Any) -> None:
        noted = version.set(options.get("version_id"))
        try:
            fire(*args, **options)
        finally:
            version.reset(noted)

    def dispatch_with_version(event: dict[str, Any], *args: Any, **options: Any) -> Any:
        if event.get("Source") == "aws.s3" and version.get():
            detail = json.loads(event["Detail"])
            detail["object"]["version-id"] = version.get()
            event = event | {"Detail": json.dumps(detail)}
        return dispatch(event, *args, **options)

    s3._fire_s3_event, eventbridge._dispatch_event = fire_and_note_version, dispatch_with_version


def read_concurrency_as_number(functions: Any) -> None:
    """Turns a queue's concurrency from a template parameter's text into a number, as AWS does."""
    limit = functions._sqs_esm_concurrency

    def limit_from_number(mapping: dict[str, Any], *args: Any, **options: Any) -> Any:
        scaling = {name: int(value) for name, value in (mapping.get("ScalingConfig") or {}).items()}
        return limit(mapping | {"ScalingConfig": scaling}, *args, **options)

    functions._sqs_esm_concurrency = limit_from_number


def start_provisioned_workers(functions: Any) -> None:
    """Has provisioned concurrency start a function's workers early, as on AWS. MiniStack only notes the setting."""
    note = functions._put_provisioned_concurrency

    def note_and_start(name: str, qualifier: str, request: dict[str, Any]) -> Any:
        function, config = functions._get_func_record_for_qualifier(name, qualifier)
        count = request["ProvisionedConcurrentExecutions"] if function else 0
        workers = [functions.acquire_worker(name, config, function["code_zip"], qualifier)[0] for _ in range(count)]
        for worker in workers:
            # A call that comes now takes this worker, and waits until it has started.
            functions.release_worker(worker)
            threading.Thread(target=copy_context().run, args=(functions.ensure_spawned, worker), daemon=True).start()
        return note(name, qualifier, request)

    functions._put_provisioned_concurrency = note_and_start


def let_calls_outlast_an_update(functions: Any, runtime: Any) -> None:
    """Lets a running call end on its old code when its function is updated, as AWS does. MiniStack would kill it."""
    invalidate = functions.invalidate_worker

    def end_when_idle(worker: Any) -> None:
        while worker.in_use:
            time.sleep(0.1)
        worker.kill()

    def invalidate_idle_workers(name: str, *args: Any, **options: Any) -> None:
        with runtime._lock:
            for pool in runtime._workers.values():
                for worker in [worker for worker in pool if worker.func_name == name and worker.in_use]:
                    pool.remove(worker)
                    threading.Thread(target=end_when_idle, args=(worker,), daemon=True).start()
        invalidate(name, *args, **options)

    update = functions._update_code
    updating: ContextVar[bool] = ContextVar("updating", default=False)

    def update_and_note(*args: Any, **options: Any) -> Any:
        noted = updating.set(True)
        try:
            return update(*args, **options)
        finally:
            updating.reset(noted)

    # MiniStack also invalidates workers after a crash or a timeout, and those must still be killed.
    functions._update_code = update_and_note
    functions.invalidate_worker = lambda *args, **options: (invalidate_idle_workers if updating.get() else invalidate)(
        *args, **options
    )


def refuse_code_for_another_python(functions: Any) -> None:
    """Refuses code that was built for another Python than MiniStack's. It would deploy, and fail at every call."""
    fetch, own = functions._fetch_code_from_s3, sysconfig.get_config_var("EXT_SUFFIX")

    def fetch_and_check(*args: Any, **options: Any) -> Any:
        if code := fetch(*args, **options):
            names = zipfile.ZipFile(io.BytesIO(code)).namelist()
            built = sorted({found[0] for name in names if (found := re.search(r"\.cpython-[^/]+\.so$", name))})
            if built and own not in built:
                raise ValueError(
                    f"the code was built for another Python or processor ({built[0]}) than the emulator's ({own}). "
                    "Start the emulator with Python 3.13 on Linux, and build with this machine's Architecture. "
                    "`bucketload local` needs no build, and has neither limit"
                )
        return code

    functions._fetch_code_from_s3 = fetch_and_check


def main() -> None:
    # MiniStack's own default is every interface.
    os.environ.setdefault("BIND_HOST", "127.0.0.1")
    app = import_module("ministack.app")
    add_versions_to_events(import_module("ministack.services.s3"), import_module("ministack.services.eventbridge"))
    functions = import_module("ministack.services.lambda_svc")
    read_concurrency_as_number(functions)
    start_provisioned_workers(functions)
    let_calls_outlast_an_update(functions, import_module("ministack.core.lambda_runtime"))
    refuse_code_for_another_python(functions)
    app.main()


if __name__ == "__main__":
    main()
