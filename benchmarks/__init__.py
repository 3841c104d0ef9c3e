"""Measurements beside the peers. Run one as `python -m benchmarks.NAME`."""
