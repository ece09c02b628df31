"""Typed Kubernetes and Stowage objects, quantities and selectors."""
