"""Checks manifests and configuration without a cluster."""

from stowage_cli.validate.findings import Finding, Report
from stowage_cli.validate.run import validate

__all__ = ["Finding", "Report", "validate"]
