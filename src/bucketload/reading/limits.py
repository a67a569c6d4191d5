"""The bounds that keep memory flat, whatever a file holds."""

# The text of one record, counted in characters. It is ten times DynamoDB's largest item, which
# leaves room for a handler that splits or trims a record.
MAX_RECORD_SIZE = 4 * 1024 * 1024
MAX_RECORD_LABEL = f"{MAX_RECORD_SIZE // 1024**2} MiB"

# Bytes read at a time. It is below MAX_RECORD_SIZE, so only a line that spans reads can be too long.
READ_SIZE = 256 * 1024

# Well above DynamoDB's 32 levels, since a handler may flatten a record, and well below the depth
# at which code that walks a record runs out of stack.
MAX_JSON_DEPTH = 128
