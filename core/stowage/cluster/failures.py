"""Pods that a kubelet rejected, remembered for RetryFilter."""

from collections.abc import Callable

from stowage.api.objects import Pod
from stowage.config import Config


class Failures:
    def __init__(self, config: Config, clock: Callable[[], float]) -> None:
        self._config = config
        self._clock = clock

    def observe(self, pod: Pod) -> None:
        """Called with every version of every pod that has a node, finished ones included."""
