"""The places of pods that have gone while their local volume stays. A run keeps them for longer than it lasts."""

from collections.abc import Iterator

from chaos.checker.resources import is_allowed
from chaos.checker.rules import competes
from chaos.checker.state import Object, State, claim_of, full_name, priority_of


class Places:
    def __init__(self) -> None:
        self.kept = 0
        # The pod that has gone, by the namespace and name of its claim.
        self._gone: dict[str, Object] = {}

    def pod_went(self, state: State, pod: Object) -> None:
        claim = claim_of(state, pod)
        if claim and "deletionTimestamp" not in claim["metadata"]:
            self._gone[full_name(claim)] = pod
            self.kept += 1

    def claim_went(self, claim: Object) -> None:
        self._gone.pop(full_name(claim), None)

    def forfeit(self, state: State, intruder: Object, priority: float) -> None:
        """Drop the places that a pod of this priority had the right to take."""
        self._gone = {
            key: pod
            for key, pod in self._gone.items()
            if priority <= priority_of(pod) or not competes(state, intruder, pod, {pod["spec"]["nodeName"]})
        }

    def taken_by(self, state: State, pod: Object, node: Object) -> Iterator[str]:
        """For a pod that has just been bound."""
        if claim := claim_of(state, pod):
            self.claim_went(claim)
        self.forfeit(state, pod, priority_of(pod))
        rivals = [each for each in self._gone.values() if priority_of(each) >= priority_of(pod)]
        with state.including(rivals):
            allowed = not rivals or is_allowed(state, pod, node)
        if not allowed and is_allowed(state, pod, node):
            yield f"it took room that was kept for one of {', '.join(map(full_name, rivals))}"
