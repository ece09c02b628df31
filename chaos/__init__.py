"""Churn under faults on a real control plane, and a check of everything that happened. See docs/guarantees.md."""
