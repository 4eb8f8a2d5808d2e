"""Benchmarks. Run one from the checkout with `python -m scripts.benchmarks.NAME`."""
