"""Emptying some nodes for good."""

from collections.abc import Sequence

from stowage.api.plans import Step
from stowage.planner.board import Board, Stage
from stowage.planner.choosers import ranked
from stowage.planner.evacuation import evacuate_thoroughly
from stowage.planner.goals.base import Goal, Outcome, portion
from stowage.planner.movable import DrainOptions
from stowage.planner.stuck import blocked, why_stuck


class Drain(Goal):
    """The nodes are cordoned, and every pod that can leave does."""

    name = "drain"

    def __init__(self, nodes: Sequence[str], options: DrainOptions) -> None:
        self._nodes, self._options = nodes, options

    def search(self, board: Board) -> list[Stage]:
        cordon = tuple(name for name in self._nodes if not board.cluster.nodes[name].spec.unschedulable)
        board.drain = self._options
        board.cordon(self._nodes)
        evacuate_thoroughly(board, board.tenants(self._nodes), lambda pod: f"{pod.node} is drained", ranked(board))
        return [Stage(board.hops, cordon)]

    def assess(self, board: Board, steps: Sequence[Step]) -> Outcome:
        board.closed = board.mask(self._nodes)
        left = board.tenants(self._nodes)
        empty = len(self._nodes) - len({pod.node for pod in left})
        reasons = [blocked(pod, why_stuck(board, pod) or "no order of moves was found for it") for pod in left]
        return Outcome(not left, f"Empties {portion(empty, len(self._nodes), 'node')}", reasons)
