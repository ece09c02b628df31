"""A real Kubernetes control plane on loopback, with simulated nodes and Stowage."""

from stowage_cli.sandbox.binaries import Binaries, find_binaries
from stowage_cli.sandbox.client import ApiError, Client, Object
from stowage_cli.sandbox.component import Component
from stowage_cli.sandbox.ports import free_port
from stowage_cli.sandbox.sandbox import ConfigSource, Sandbox

__all__ = [
    "ApiError",
    "Binaries",
    "Client",
    "Component",
    "ConfigSource",
    "Object",
    "Sandbox",
    "find_binaries",
    "free_port",
]
