"""Moving one pod."""

from collections.abc import Sequence

from stowage.api.plans import Step
from stowage.cluster import Mask, PodInfo
from stowage.planner.board import Board, Stage
from stowage.planner.choosers import ranked
from stowage.planner.exhaustive import is_small, shortest
from stowage.planner.goals.base import Goal, Outcome
from stowage.planner.relocation import hopeful, relocate
from stowage.planner.stuck import blocked, why_stuck

_REASON = "it was asked for"


class MovePod(Goal):
    name = "move"

    def __init__(self, pod: PodInfo, to: str | None = None) -> None:
        self._pod, self._to = pod, to

    def search(self, board: Board) -> list[Stage]:
        pod, within = self._pod, self._within(board)
        if self._is_met(board) or relocate(board, pod, _REASON, ranked(board), within) or board.why_fixed(pod):
            return [Stage(board.hops)]
        with board.mover.lifted(pod):
            hope = hopeful(board, pod, board.mover.judge(pod), within).any()
        if hope and is_small(board):
            reasons = {pod.uid: _REASON}
            shortest(board, lambda: int(not self._is_met(board)), lambda uid: reasons.get(uid, f"makes room for {pod}"))
        return [Stage(board.hops)]

    def assess(self, board: Board, steps: Sequence[Step]) -> Outcome:
        pod = board.now(self._pod)
        if self._is_met(board):
            return Outcome(True, f"Moves {pod} to {pod.node}" if steps else f"{pod} is on {pod.node} already")
        why = why_stuck(board, pod, self._within(board)) or "no order of moves was found for it"
        return Outcome(False, f"Leaves {pod} on {pod.node}", [blocked(pod, why)])

    def _within(self, board: Board) -> Mask:
        return board.mask([self._to]) if self._to else ~board.mask([self._pod.node])

    def _is_met(self, board: Board) -> bool:
        return bool(self._within(board)[board.row(board.now(self._pod))])
