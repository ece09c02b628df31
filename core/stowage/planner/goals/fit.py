"""Making room for pods that wait."""

from collections.abc import Sequence

from stowage.analysis import simulate
from stowage.api.objects import Pod
from stowage.api.plans import Step
from stowage.cluster import PodInfo
from stowage.planner.board import Board, Stage
from stowage.planner.exhaustive import is_small, shortest
from stowage.planner.goals.base import Goal, Outcome, portion
from stowage.planner.relocation import hopeful, seat
from stowage.planner.stuck import blocked, why_stopped

_MOST_ROUNDS = 3


class Fit(Goal):
    """The plan does not place the pods. It has succeeded if a simulation then does."""

    name = "fit"

    def __init__(self, pods: Sequence[Pod]) -> None:
        self._pods = pods
        self._before = 0

    def search(self, board: Board) -> list[Stage]:
        start, started = board.mark(), board.timer.now()
        fewest = self._before = len(self._unplaced(board))
        board.timer.set_aside(2 * (board.timer.now() - started))
        pods, best = [PodInfo.of(pod, board.cluster.flavors) for pod in self._pods], board.hops[:]
        # A simulation may place the pods otherwise than they were seated, and leave one out.
        for _ in range(_MOST_ROUNDS):
            if not fewest or board.out_of_time():
                break
            seats = []
            for pod in pods:
                seats.append(seat(board, pod))
                if board.out_of_time() or (seats[-1] is None and len({each.size for each in pods}) == 1):
                    break
            for each in filter(None, seats):
                board.snapshot.remove_pod(each.uid)
            if (left := len(self._unplaced(board))) < fewest:
                fewest, best = left, board.hops[:]
            elif None in seats:
                break
        board.undo(start)
        if (fewest or len(best) > 1) and is_small(board) and all(self._has_hope(board, pod) for pod in pods):
            reason, bound = f"makes room for {pods[0]}", None if fewest else len(best)
            if shortest(board, lambda: int(bool(self._unplaced(board))), lambda uid: reason, bound):
                best = board.hops
        return [Stage(best)]

    def assess(self, board: Board, steps: Sequence[Step]) -> Outcome:
        with simulate.simulated(board.mover.engine, self._pods) as outcomes:
            left = [each for each in outcomes if not each.node]
        what = portion(len(outcomes) - len(left), len(outcomes), "pod")
        if len(outcomes) == 1:
            what = str(outcomes[0].pod) + (f" on {outcomes[0].node}" if outcomes[0].node else "")
        summary = f"Makes room for {what}" if steps else f"Finds no room to make for {what}"
        if not self._before:
            summary = f"There is room already for {what}" if outcomes else "No pod of it is waiting"
        reasons = [blocked(PodInfo.of(each.pod, {}), why_stopped(board) or each.reason or "") for each in left]
        gaps = list(dict.fromkeys(gap for each in outcomes for gap in each.unchecked))
        return Outcome(not left, summary, reasons, {"Without room": (self._before, len(left))}, gaps)

    def _unplaced(self, board: Board) -> list[Pod]:
        with simulate.simulated(board.mover.engine, self._pods) as outcomes:
            return [each.pod for each in outcomes if not each.node]

    def _has_hope(self, board: Board, pod: PodInfo) -> bool:
        return bool(pod.rules.affinity) or bool(hopeful(board, pod, board.mover.judge(pod)).any())
