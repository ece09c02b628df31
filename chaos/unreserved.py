"""The `stowage` command with reservations patched out, to show that the checker notices."""

from stowage.cluster import Cluster, PodInfo
from stowage_cli.main import main


def _forget(self: Cluster, pod: PodInfo) -> None:
    """A pod then counts only once the watch shows it bound."""


if __name__ == "__main__":
    Cluster.reserve = _forget  # type: ignore[method-assign]
    main()
