"""Writes small Avro files and .xls workbooks."""

import io
import struct

import fastavro


def avro(fields, rows, **settings):
    """`fields` has the Avro type of each field, and each row has their values in that order."""
    schema = {
        "type": "record",
        "name": "Row",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    file = io.BytesIO()
    fastavro.writer(file, schema, (dict(zip(fields, row, strict=True)) for row in rows), **settings)
    return file.getvalue()


def xls_record(code, data=b""):
    return struct.pack("<HH", code, len(data)) + data


def xls(rows, first_row=0, more=b""):
    """Returns a workbook of Excel 97 with one sheet of texts and numbers, followed by the records in `more`."""

    def start(kind):
        return xls_record(0x809, struct.pack("<HH12x", 0x600, kind))

    def cell(row, column, value):
        place = struct.pack("<HHH", row, column, 0)
        if isinstance(value, str):
            return xls_record(0x204, place + struct.pack("<HB", len(value), 1) + value.encode("utf-16-le"))
        return xls_record(0x203, place + struct.pack("<d", value))

    head, end = start(0x05) + xls_record(0xE0, bytes(20)), xls_record(0x0A)
    listing = xls_record(0x85, struct.pack("<IHBB", len(head) + 20, 0, 4, 0) + b"Data")
    cells = [cell(row, *one) for row, values in enumerate(rows, first_row) for one in enumerate(values)]
    return b"".join([head, listing, end, start(0x10), *cells, more, end])
