"""A description of a set of pods that can key a cache."""

from collections.abc import Iterable
from typing import NamedTuple

from stowage.api.affinity import PodTerm, Scope
from stowage.api.selectors import EVERYTHING, Labels, Selector
from stowage.cluster.podinfo import PodInfo


class PodQuery(NamedTuple):
    """Pods that lie in every one of the scopes and match any one of the selectors."""

    scopes: tuple[Scope, ...]
    selectors: tuple[Selector, ...] = (EVERYTHING,)
    # Only the pods of the controller with this uid.
    owner: str = ""
    skip_terminating: bool = False

    @classmethod
    def matching_all(cls, terms: Iterable[PodTerm]) -> "PodQuery":
        scopes, selector = [], EVERYTHING
        for term in terms:
            scopes.append(term.scope)
            selector = selector.narrowed(term.selector)
        return cls(tuple(scopes), (selector,))

    def matches(self, pod: PodInfo, namespace_labels: Labels) -> bool:
        if (self.owner and pod.owner != self.owner) or (self.skip_terminating and pod.terminating):
            return False
        for scope in self.scopes:
            if not scope.matches(pod.namespace, namespace_labels):
                return False
        for selector in self.selectors:  # noqa: SIM110 (a generator doubles the cost of this hot loop)
            if selector.matches(pod.labels):
                return True
        return False
