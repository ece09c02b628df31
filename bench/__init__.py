"""The benchmark. docs/performance.md describes the method."""
