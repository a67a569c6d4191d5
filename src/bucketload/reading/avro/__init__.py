"""Reads Avro container files with fastavro."""
