"""Loads a folder of parts as one job: finds the objects that belong to it, and reads them one after another."""
