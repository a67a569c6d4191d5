"""Prints the first rejects of the ten newest jobs that had any."""

from itertools import islice

from bucketload.client import Stack


def print_rejects(stack: Stack) -> None:
    for report in stack.jobs(status="partial", limit=10):
        print(report.key, report.rejected)
        for reject in islice(stack.rejects(report), 3):
            print(" ", reject.line, reject.reason)


if __name__ == "__main__":
    print_rejects(Stack.find("bucketload"))
