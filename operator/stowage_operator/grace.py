"""When a label or taint that is no longer wanted may go.

Taking a label away deletes the DaemonSet pods that select it. So a removal waits a moment, in case the next edit of the
same `kubectl apply` gives the label back.
"""

from collections.abc import Collection

from stowage_operator.desired import is_group_label
from stowage_operator.patches import Mark

GRACE_SECONDS = 1.0


class Grace:
    def __init__(self) -> None:
        self._ends: dict[str, dict[Mark, float]] = {}

    def held(self, node: str, unwanted: Collection[Mark], now: float, aggregates_read_at: float) -> dict[Mark, float]:
        """Those of the marks that may not go yet, with the end of their grace.

        An aggregate's marks also wait until the aggregates have been read after that, as their watch may be lagging.
        """
        before = self._ends.pop(node, {})
        if not unwanted:
            return {}
        ends = self._ends[node] = {mark: before.get(mark, now + GRACE_SECONDS) for mark in unwanted}
        return {
            mark: end
            for mark, end in ends.items()
            if end > (now if isinstance(mark, str) and is_group_label(mark) else aggregates_read_at)
        }

    def forget(self, node: str) -> None:
        self._ends.pop(node, None)
