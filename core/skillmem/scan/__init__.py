"""Scanning what the readers found, and reporting it."""
