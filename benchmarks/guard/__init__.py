"""Measures how many good files the guard holds, and how many bad ones it stops."""
