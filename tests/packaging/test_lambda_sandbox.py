"""The built functions under AWS's runtime client, in a file system like Lambda's.

The emulator still runs the stack, but each of its functions only passes its event on to the sandbox.
"""

import gzip
import io
import json
import os
import shutil
import subprocess
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from openpyxl import Workbook

from bucketload.reading.formats import FORMATS
from tests.packaging.runtime_api import RuntimeApi
from tests.support.binary_files import avro, xls
from tests.support.stacks import ROOT, books, deployed, eventually

HERE = Path(__file__).parent
UNSHARE = ["unshare", "--map-root-user", "--mount"]
FUNCTIONS = ("PlanFunction", "ProcessorFunction", "FinishFunction", "DeadLetterFunction", "LateFunction")
FEEDS = """
from bucketload import Feed
FEEDS = [Feed(prefix="plain/"), Feed(prefix="export/", format="dynamodb-json")]
FEEDS += [Feed(prefix="xml/", records="town")]
FEEDS.append(Feed(prefix="fixed/", format="fixed", positions={"zip": (1, 5)}))
"""
FORWARDER = """
import http.client, json
def handler(event, context):
    connection = http.client.HTTPConnection({address!r})
    connection.request("POST", "/invoke", json.dumps(event))
    outcome = json.load(connection.getresponse())
    if "error" in outcome:
        raise RuntimeError(outcome["error"])
    return outcome["response"]
"""
LOOK_AROUND = """
import importlib.util, json, os
folders = []
for folder, inner, _ in os.walk("/"):
    inner[:] = [name for name in inner if folder.count("/") < 2 and name != "proc"]
    folders.append(folder)
print(json.dumps({
    "writable": [folder for folder in folders if os.access(folder, os.W_OK)],
    "devices": sorted(os.listdir("/dev")),
    "home": os.path.isdir(os.path.expanduser("~")),
    "importable": [name for name in ("bucketload", "pip", "pytest") if importlib.util.find_spec(name)],
}))
"""


def workbook():
    book, content = Workbook(), io.BytesIO()
    book.active.append(["zip"])
    book.active.append(["00501"])
    book.save(content)
    return content.getvalue()


def parquet():

    content = io.BytesIO()
    columns = {"zip": Array(["00501"], DataType.string())}
    # A time zone is what makes DuckDB look for an extension, and so for a home folder.
    columns["seen"] = Array([0], DataType.int64()).cast(DataType.timestamp("us", tz="UTC"))
    write_parquet(Table.from_pydict(columns), content)
    return content.getvalue()


FILES = {
    "csv": ("plain/a.csv.gz", gzip.compress(b"zip,town\n00501,Holtsville\n")),
    "fixed": ("fixed/a.txt", "00501Holtsville\n"),
    "jsonl": ("plain/a.jsonl", '{"zip": "00501"}\n'),
    "json": ("plain/a.json", '[{"zip": "00501"}]'),
    "dynamodb-json": ("export/a.json", '{"Item": {"zip": {"S": "00501"}}}\n'),
    "xml": ("xml/a.xml", "<towns><town><zip>00501</zip></town></towns>"),
    "parquet": ("plain/a.parquet", parquet()),
    "xlsx": ("plain/a.xlsx", workbook()),
    "xls": ("plain/a.xls", xls([["zip"], ["00501"]])),
    "avro": ("plain/a.avro", avro({"zip": "string"}, [["00501"]], codec="snappy")),
}


@pytest.fixture(scope="module")
def sandboxed_python(request, tmp_path_factory):
    """Starts Python in a new sandbox, with no variables but Lambda's and those given."""
    folder = tmp_path_factory.mktemp("sandbox")
    probe = [*UNSHARE, "sh", "-c", 'mount -t tmpfs tmpfs "$0" && mkdir "$0/p" && mount --rbind /proc "$0/p"', folder]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("this machine does not let `unshare` make a user and mount namespace")
    built = request.getfixturevalue("built")
    root, runtime, feeds = folder / "root", folder / "runtime", folder / "feeds.py"
    root.mkdir()
    feeds.write_text(FEEDS)
    install = ["install", "--quiet", "--target", runtime, "--requirement", HERE / "requirements-runtime.txt"]
    subprocess.run([built.python, "-m", "pip", *install], check=True)
    prefix = subprocess.check_output([built.python, "-c", "import sys; print(sys.base_prefix)"], text=True).strip()
    sandbox = [*UNSHARE, "sh", HERE / "sandbox.sh", root, prefix, runtime, built.artefact, feeds]
    lambdas_own = {
        "PATH": os.defpath,
        "LANG": "en_US.UTF-8",
        "TZ": ":UTC",
        "LAMBDA_TASK_ROOT": "/var/task",
        "LD_LIBRARY_PATH": "/var/lang/lib",
        "PYTHONPATH": "/var/task:/var/runtime",
    }

    def start(*arguments, variables, **options):
        # -S leaves out the packages that are installed in this machine's Python.
        command = [*sandbox, "/var/lang/bin/python3.13", "-S", *arguments]
        return subprocess.Popen(command, env=lambdas_own | variables, **options)

    return start


@pytest.fixture(scope="module")
def stack(sandboxed_python):
    with deployed(ROOT / "src/feeds.py") as stack, ExitStack() as cleanup:
        functions, stack.runtimes = stack.client("lambda"), {}
        for name in FUNCTIONS:
            found = stack.aws.cloudformation.describe_stack_resource(StackName="bucketload", LogicalResourceId=name)
            function = found["StackResourceDetail"]["PhysicalResourceId"]
            configuration = functions.get_function_configuration(FunctionName=function)
            api = stack.runtimes[name] = cleanup.enter_context(RuntimeApi(configuration))
            cleanup.callback(api.shutdown)
            variables = configuration["Environment"]["Variables"] | stack.emulator.variables
            variables |= {
                "AWS_LAMBDA_RUNTIME_API": api.address,
                "AWS_LAMBDA_FUNCTION_NAME": function,
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(configuration["MemorySize"]),
            }
            client = sandboxed_python("-m", "awslambdaric", configuration["Handler"], variables=variables)
            cleanup.enter_context(client)
            cleanup.callback(client.kill)
            code = io.BytesIO()
            with zipfile.ZipFile(code, "w") as bundle:
                bundle.writestr("forwarder.py", FORWARDER.format(address=api.address))
            functions.update_function_code(FunctionName=function, ZipFile=code.getvalue())
            functions.update_function_configuration(FunctionName=function, Handler="forwarder.handler")
        yield stack


def test_the_sandbox_lacks_what_lambda_lacks(sandboxed_python):
    output, _ = sandboxed_python("-c", LOOK_AROUND, variables={}, stdout=subprocess.PIPE).communicate()
    assert json.loads(output) == {
        "writable": ["/tmp"],
        "devices": ["null", "random", "urandom", "zero"],
        "home": False,
        "importable": ["bucketload"],
    }


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_of_each_format_loads_in_the_sandbox(stack, name):
    before = {function: api.served for function, api in stack.runtimes.items()}
    report = stack.load(*FILES[name])
    assert (report["error"], books(report)) == (None, {"read": 1, "written": 1})
    assert [item["zip"] for item in stack.items(report["job"])] == ["00501"]
    assert all(stack.runtimes[function].served > before[function] for function in ("PlanFunction", "FinishFunction"))
    assert eventually(lambda: stack.runtimes["ProcessorFunction"].served > before["ProcessorFunction"], "the worker")


def test_a_dead_letter_is_served_in_the_sandbox(stack):
    event = json.loads((ROOT / "events/dead-letter.json").read_text())
    assert stack.runtimes["DeadLetterFunction"].invoke(event) == {"response": {"batchItemFailures": []}}


def test_the_check_for_late_files_runs_in_the_sandbox(stack):
    event = json.loads((ROOT / "events/late.json").read_text())
    assert stack.runtimes["LateFunction"].invoke(event) == {"response": {"late": []}}
