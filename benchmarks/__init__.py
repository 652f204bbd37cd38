"""Benchmarks of slimboost: run ``python -m benchmarks --help``."""
