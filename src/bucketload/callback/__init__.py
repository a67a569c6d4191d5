"""The task-token protocol between Step Functions, SQS and a worker. It knows nothing of files or tables."""
