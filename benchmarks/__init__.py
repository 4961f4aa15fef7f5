"""Measurements, one command each: `python -m benchmarks.NAME DATA_FOLDER`."""
