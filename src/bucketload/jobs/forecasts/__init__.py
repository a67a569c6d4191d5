"""Forecasts of what a job will take: its tasks, its time and its money. Callers start from `quotes`.

`check` imports this package, so nothing in it may import boto3.
"""
