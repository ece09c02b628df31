"""Plans: one eviction for each move, only towards a node that has room, and every replacement on its target."""

from collections.abc import Iterator

from chaos.checker.resources import is_allowed
from chaos.checker.state import Object, State, full_name, labels_of, name_of, uid_of

# On the pods that plans move, and that nothing else evicts. Each one's name begins with its label `app`.
MOVED_BY_PLANS = "moved-by-plans"
ENDED = ("Succeeded", "Failed")


class Moves:
    """It reads a plan's spec, phase and step, and not the operator's own record of the moves."""

    def __init__(self) -> None:
        self.arrived = 0
        # The uid that each move has evicted, by a plan's name, a step and an index.
        self._used: dict[tuple[str, int, int], str] = {}
        # By `app`: the plan and the target of the replacement that is due.
        self._due: dict[str, tuple[str, str]] = {}

    def evicted(self, state: State, pod: Object) -> Iterator[str]:
        app, name = labels_of(pod)["app"], full_name(pod)
        for plan in (each for each in state.all("MovePlan") if _phase(each) == "Running"):
            step = plan["status"]["step"]
            for index, move in enumerate(plan["spec"]["steps"][step]["moves"]):
                if move["pod"].startswith(app) and move["from"] == pod["spec"]["nodeName"]:
                    if self._used.setdefault((name_of(plan), step, index), uid_of(pod)) != uid_of(pod):
                        yield f"{name} is the second pod to be evicted for one move"
                    self._due[app], node = (name_of(plan), move["to"]), state.get("Node", move["to"])
                    with state.excluding([pod]):
                        fits = node is not None and is_allowed(state, pod, node)
                    if not fits:
                        yield f"{name} was evicted towards {move['to']}, where it does not fit"
                    return
        yield f"{name} was evicted for no move"

    def placed(self, state: State, pod: Object) -> Iterator[str]:
        if due := self._due.pop(labels_of(pod)["app"], None):
            if pod["spec"]["nodeName"] == due[1]:
                self.arrived += 1
            else:
                said = (state.get("MovePlan", due[0]) or {}).get("status", {}).get("message", "")
                yield f"{full_name(pod)} went to {pod['spec']['nodeName']}, and {due[0]} sent it to {due[1]}: {said}"

    def unfinished(self, state: State) -> Iterator[str]:
        """At a quiet point. A plan may fail, when the churn has taken the target of a later step."""
        yield from (f"{plan} evicted a pod of {app}, which was not replaced" for app, (plan, _) in self._due.items())
        for plan in state.all("MovePlan"):
            name, moves = name_of(plan), sum(len(step["moves"]) for step in plan["spec"]["steps"])
            if _phase(plan) not in ENDED:
                yield f"{name} has not ended: {plan.get('status', {}).get('message', 'it has no status')}"
            elif _phase(plan) == "Succeeded" and moves != sum(each[0] == name for each in self._used):
                yield f"{name} succeeded with moves left out"


def _phase(plan: Object) -> str:
    return str(plan.get("status", {}).get("phase", ""))
