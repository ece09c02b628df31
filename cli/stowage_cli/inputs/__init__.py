"""The one place that reads manifests: bytes, then documents, then typed objects with the API server's defaults."""

from stowage_cli.inputs.document import InputError, Location
from stowage_cli.inputs.manifests import Manifests, load

__all__ = ["InputError", "Location", "Manifests", "load"]
