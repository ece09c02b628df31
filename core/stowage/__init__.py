"""Stowage: OpenStack Nova's placement for Kubernetes pods."""

__version__ = "0.2.0"
