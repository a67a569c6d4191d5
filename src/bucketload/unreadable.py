"""Defines the exception that refuses a file. It stands alone, so that `import bucketload` loads no format's code."""


class Unreadable(Exception):
    """The file as a whole cannot be loaded. The message gives the line, the cause and the way out.

    A feed's `reader` raises it to refuse a file. The file's sender can read the message in a receipt.
    """
