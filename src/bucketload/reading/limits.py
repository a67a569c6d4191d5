"""The limits on files and records, which bound the memory and time that reading takes."""

# This limits the text of one record, counted in characters. It is ten times DynamoDB's largest item, which leaves room
# for a handler that splits or trims a record.
MAX_RECORD_SIZE = 4 * 1024 * 1024
MAX_RECORD_LABEL = f"{MAX_RECORD_SIZE // 1024**2} MiB"

# This many bytes are read at a time. It is below MAX_RECORD_SIZE, so only a line that spans reads can be too long.
READ_SIZE = 256 * 1024

# This is well above DynamoDB's 32 levels, since a handler may flatten a record, and well below the depth at which code
# that walks a record runs out of stack.
MAX_JSON_DEPTH = 128

# Once parsed and validated, a value takes a few hundred bytes however short its text is. This limit is more values than
# fit in one item.
MAX_JSON_VALUES = 500_000

GB, MB = 1000**3, 1000**2

# A file at both of its format's limits is planned in half a Lambda run: see benchmarks/speed/limits.py.
# Bytes are counted after decompression.
MAX_FILE_BYTES = 10 * GB
MAX_RECORDS = 100_000_000
# The planner has to parse JSON arrays, JSON that is spread over lines, and DynamoDB JSON. That is slower than splitting
# a file into lines, so their limits are lower.
MAX_PARSED_BYTES = 5 * GB
MAX_PARSED_RECORDS = 50_000_000
MAX_DYNAMODB_BYTES = 4 * GB
MAX_DYNAMODB_RECORDS = 20_000_000
MAX_XML_BYTES = 2 * GB
MAX_XML_RECORDS = 20_000_000
# An element can add two levels to its record, a list and an object.
MAX_XML_DEPTH = MAX_JSON_DEPTH // 2
# This limits the characters in all the different names of an XML file, because the parser keeps them.
MAX_XML_NAMES = 500_000
# Parquet and Excel files cannot be read as a stream, so they are copied to disk.
MAX_PARQUET_BYTES = 2 * GB
MAX_XLSX_BYTES = 100 * MB
# An .xls workbook is held in memory, where its cells take several times the size of the file.
MAX_XLS_BYTES = 50 * MB
# This limits an Avro file both before and after its blocks are unpacked.
MAX_AVRO_BYTES = 5 * GB
# This limits the archive before it is unpacked, because the planner's disk has to hold it.
MAX_ZIP_BYTES = 2 * GB

# These leave time for a feed's own reader, whose speed is unknown.
MAX_READER_BYTES = 1 * GB
MAX_READER_RECORDS = 10_000_000

# Blank lines are not records and take few bytes, but each takes time to read, so they have limits of their own.
MAX_LINES = 2 * MAX_RECORDS
MAX_BLANK_RUN = 2 * MAX_RECORD_SIZE
