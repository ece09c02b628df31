"""The operator, the CRDs and `stowage cleanup`."""
