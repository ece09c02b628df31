"""NUMA: what a pod asks for (guest), what a host has (cells), and the match between them (fit)."""
