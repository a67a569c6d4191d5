"""Records what a stack stores today: `python -m tests.formats.record v3`. A recorded version is never changed."""

import io
import json
import sys
from datetime import date
from pathlib import Path

import openpyxl

import tests.conftest  # noqa: F401  (dummy credentials)
from bucketload.ledger.bucket.compressed import decompress
from tests.formats import claims_and_types, history, partners
from tests.support.faults import rigged

HERE = Path(__file__).parent
ORDERS = ["keep", "reject", "keep", "raise"]


def files():
    book, sheet = openpyxl.Workbook(), io.BytesIO()
    for row in [["id", "do", "n", "day"], *([f"x{n}", do, 1.5, date(2024, 1, 31)] for n, do in enumerate(ORDERS))]:
        book.active.append(row)
    book.save(sheet)
    return {
        "stored/a.csv": "id,do\n" + "".join(f"c{n},{do}\n" for n, do in enumerate(ORDERS)),
        "stored/b.jsonl": "".join(f'{{"id": "j{n}", "do": "{do}", "n": 1.50}}\n' for n, do in enumerate(ORDERS)),
        "stored/c.xlsx": sheet.getvalue(),
        "plain/finished.csv": "a\n1\n2,surplus\n",
    }


def main(version):
    with rigged(HERE, HERE / "feeds.py", MaxAttempts=1) as rig:
        with rig.paused():
            for key, content in files().items():
                rig.put(key, content)
            messages = rig.take(7)
            rig.send(*messages)
        reports = {key: rig.report(key) for key in files()}
        s3, bucket = rig.aws.s3, rig.outputs["WorkBucket"]
        keys = [found["Key"] for found in s3.list_objects_v2(Bucket=bucket)["Contents"]]
        stored = {
            "reports": reports,
            "history": history.record(),
            "partners": partners.record(),
            "claims and types": claims_and_types.record(),
            "task": json.loads(messages[0])["task"],
            "work bucket": {
                key: decompress(s3.get_object(Bucket=bucket, Key=key)["Body"].read()).decode() for key in keys
            },
            **{
                table: rig.aws.dynamodb.scan(TableName=rig.outputs[table])["Items"]
                for table in ("LedgerTable", "ResultsTable")
            },
        }
    with (HERE / f"{version}.json").open("x") as file:
        file.write(
            "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(part)}" for name, part in stored.items()) + "\n}\n"
        )


if __name__ == "__main__":
    main(sys.argv[1])
