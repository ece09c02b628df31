"""Getting pods off the nodes that are closed."""

from collections.abc import Callable, Sequence

from stowage.cluster import Mask, PodInfo
from stowage.planner.board import Board, Chooser
from stowage.planner.choosers import tightest
from stowage.planner.exhaustive import is_small, shortest
from stowage.planner.mover import largest_first
from stowage.planner.relocation import EFFORT, hopeful, relocate

Reason = Callable[[PodInfo], str]


def evacuate(
    board: Board,
    pods: Sequence[PodInfo],
    reason: Reason,
    choose: Chooser,
    within: Mask | None = None,
    effort: int = EFFORT,
    all_or_none: bool = False,
) -> list[PodInfo]:
    """One try. Returns the pods that are left, with the moves of the others made."""

    def stay(some: Sequence[PodInfo]) -> list[PodInfo]:
        return [pod for pod in some if board.cluster.pods.by_uid.get(pod.uid) is pod]

    left, before = sorted(map(board.now, pods), key=largest_first), None
    # One pod's move may be what lets another follow it.
    while left and len(left) != before:
        before, hopeless = len(left), set[str]()
        for pod in left:
            if not stay([pod]):
                continue
            kin = pod.owner or pod.uid
            if not relocate(board, pod, reason(pod), choose, within, 0 if kin in hopeless else effort):
                hopeless.add(kin)
                if all_or_none and not (pod.rules.affinity or board.bystanders.of(pod)):
                    return [pod]
        left = stay(left)
    return left


def evacuate_thoroughly(board: Board, pods: Sequence[PodInfo], reason: Reason, choose: Chooser) -> list[PodInfo]:
    """The same, with further tries while a pod is left for want of room."""
    start = board.mark()
    left = evacuate(board, pods, reason, choose)
    lost = [pod for pod in left if _is_lost(board, pod)]
    if len(left) == len(lost) or board.out_of_time():
        return left
    best, wanted = board.undo(start), [pod for pod in pods if pod not in lost]
    # Those that found no room choose first.
    hard = evacuate(board, [pod for pod in left if pod not in lost], reason, tightest(board))
    rest = evacuate(board, [pod for pod in wanted if pod not in left], reason, tightest(board))
    if len(again := [*lost, *hard, *rest]) < len(left):
        left, best = again, board.hops[start.hops :]
    board.undo(start)
    if len(left) > len(lost) and is_small(board):
        evacuate(board, [pod for pod in wanted if not pod.owner_kind], reason, choose)
        reasons = {pod.uid: reason(pod) for pod in wanted}

        def distance() -> int:
            return sum(board.cluster.pods.by_uid.get(pod.uid) is pod for pod in wanted)

        if shortest(board, distance, lambda uid: reasons.get(uid, "makes room")):
            return lost
        board.undo(start)
    board.redo(best)
    return left


def _is_lost(board: Board, pod: PodInfo) -> bool:
    """Whether no amount of room would help."""
    if board.why_fixed(pod) or board.out_of_time():
        return True
    with board.mover.lifted(pod):
        return not hopeful(board, pod, board.mover.judge(pod)).any()
