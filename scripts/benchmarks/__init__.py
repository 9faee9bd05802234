"""A module for each group of benchmarks, which it lists in BENCHMARKS."""
