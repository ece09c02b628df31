"""Compares Stowage's filters and weighers with real Nova's. Run it with `make conformance`."""
