"""The only part of the core that talks to the API server."""

from stowage.kube.client import ApiError, KubeClient, KubeError, UnreachableError, connect
from stowage.kube.mirror import Mirror, snapshot
from stowage.kube.reflector import Reflector

__all__ = ["ApiError", "KubeClient", "KubeError", "Mirror", "Reflector", "UnreachableError", "connect", "snapshot"]
