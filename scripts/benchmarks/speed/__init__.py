"""The package against its peers, side by side. docs/benchmarks.md has the results."""
