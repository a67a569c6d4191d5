"""Reads jSON in each of its shapes, and DynamoDB JSON."""
