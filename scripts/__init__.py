"""Benchmarks and recipes: thin callers of the package, which are not installed with it."""
