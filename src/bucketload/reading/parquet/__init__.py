"""Reads Parquet files with DuckDB."""
