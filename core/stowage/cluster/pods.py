"""The pods that occupy hosts, indexed so that no decision has to look at all of them."""

from collections import OrderedDict
from collections.abc import Callable, Container, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from stowage.api.affinity import PodTerm
from stowage.api.selectors import Labels
from stowage.cluster.index import ANY, NAMESPACE, OWNER, Postings, Token, Watchlist, anchor_choices
from stowage.cluster.podinfo import PodInfo
from stowage.cluster.query import PodQuery
from stowage.cluster.table import HostTable

Counts = NDArray[np.int32]
# Row -> number of pods.
Tally = dict[int, int]

_MAX_COUNTS = 1024


class TermIndex:
    """The affinity terms of placed pods, and where their owners are."""

    def __init__(self, anchors: Callable[[PodQuery], list[Token]], label_keys: Container[str]) -> None:
        self._anchors = anchors
        self._label_keys = label_keys
        self._tallies: dict[PodTerm, Tally] = {}
        self._watchlist: Watchlist[PodTerm] = Watchlist()

    def count(self, terms: Iterable[PodTerm], row: int, step: int) -> None:
        for term in terms:
            tally = self._tallies.get(term)
            if tally is None:
                tally = self._tallies[term] = {}
                self._watchlist.add(term, self._anchors(PodQuery.matching_all([term])))
            tally[row] = tally.get(row, 0) + step
            if not tally[row]:
                del tally[row]
                if not tally:
                    del self._tallies[term]
                    self._watchlist.discard(term)

    def matching(self, pod: PodInfo, namespace_labels: Labels) -> Iterator[tuple[PodTerm, Tally]]:
        for term in self._watchlist.candidates(pod.tokens()):
            # A term on a label that no node has can affect nothing, and would cost every pod a column.
            if term.topology_key not in self._label_keys:
                continue
            if term.selector.matches(pod.labels) and term.scope.matches(pod.namespace, namespace_labels):
                yield term, self._tallies[term]


class PodIndex:
    def __init__(self, table: HostTable, namespace_labels: Callable[[str], Labels], held: bool = False) -> None:
        """With `held`, the pods are the stand-ins of holds."""
        self.by_uid: dict[str, PodInfo] = {}
        self._repelling = TermIndex(self.anchors, table.label_keys)
        self._influencing = TermIndex(self.anchors, table.label_keys)
        # Other indexes whose pods count as this one's, for now.
        self.layers: tuple[PodIndex, ...] = ()
        self._held = held
        self._table = table
        self._namespace_labels = namespace_labels
        self._by_name: Postings[str, PodInfo] = Postings()
        self._postings: Postings[Token, PodInfo] = Postings()
        self._counts: OrderedDict[PodQuery, Counts] = OrderedDict()
        self._counted: Watchlist[PodQuery] = Watchlist()

    def __len__(self) -> int:
        return len(self.by_uid)

    def __iter__(self) -> Iterator[PodInfo]:
        return iter(self.by_uid.values())

    def add(self, pod: PodInfo) -> None:
        self.by_uid[pod.uid] = pod
        self._by_name.add(pod.name, pod)
        tokens = pod.tokens()
        for token in tokens:
            self._postings.add(token, pod)
        self._count(pod, tokens, self._table.add_pod(pod, self._held), 1)

    def remove(self, uid: str) -> PodInfo | None:
        pod = self.by_uid.pop(uid, None)
        if pod is None:
            return None
        self._by_name.remove(pod.name, pod)
        tokens = pod.tokens()
        for token in tokens:
            self._postings.remove(token, pod)
        self._count(pod, tokens, self._table.remove_pod(pod, self._held), -1)
        return pod

    def named(self, namespace: str, name: str) -> list[PodInfo]:
        """More than one only while a pod's successor is known before the pod's own deletion is."""
        return [pod for index in (self, *self.layers) for pod in index._by_name.get(name) if pod.namespace == namespace]

    def with_token(self, token: Token) -> list[PodInfo]:
        return [pod for index in (self, *self.layers) for pod in index._postings.get(token)]

    def repelling(self, pod: PodInfo) -> list[tuple[PodTerm, Tally]]:
        """The required anti-affinity terms that match the pod, and where their owners are."""
        labels = self._namespace_labels(pod.namespace)
        return [found for index in (self, *self.layers) for found in index._repelling.matching(pod, labels)]

    def influencing(self, pod: PodInfo) -> list[tuple[PodTerm, Tally]]:
        """The same for the terms that add to the pod's scores."""
        labels = self._namespace_labels(pod.namespace)
        return [found for index in (self, *self.layers) for found in index._influencing.matching(pod, labels)]

    def matches(self, query: PodQuery, pod: PodInfo) -> bool:
        return query.matches(pod, self._namespace_labels(pod.namespace))

    def select(self, query: PodQuery) -> list[PodInfo]:
        """The pods that match, in no particular order."""
        return [pod for index in (self, *self.layers) for pod in index._select(query)]

    def counts(self, query: PodQuery) -> Counts:
        """How many pods match on each row. Once asked for, it is kept current by events. Do not modify it."""
        counts = self._own_counts(query)
        for layer in self.layers:
            counts = counts + layer._own_counts(query)
        return counts

    def _select(self, query: PodQuery) -> list[PodInfo]:
        anchors = self.anchors(query)
        candidates = self._postings.get(anchors[0]) if len(anchors) == 1 else self._postings.union(anchors)
        # Counted without stopping, since this is also called halfway through a change.
        self._table.meter.spent += len(candidates)
        return [pod for pod in candidates if self.matches(query, pod)]

    def _own_counts(self, query: PodQuery) -> Counts:
        counts = self._counts.get(query)
        if counts is not None:
            self._counts.move_to_end(query)
            return self._fitted(query, counts)
        rows = np.array([self._table.rows[pod.node] for pod in self._select(query)], dtype=np.int64)
        counts = self._counts[query] = np.bincount(rows, minlength=self._table.size).astype(np.int32)
        self._counted.add(query, self.anchors(query))
        if len(self._counts) > _MAX_COUNTS:
            self._counted.discard(self._counts.popitem(last=False)[0])
        self._table.meter.spend(0)
        return counts

    def namespaces_changed(self) -> None:
        for query in [query for query in self._counts if any(scope.selector for scope in query.scopes)]:
            del self._counts[query]
            self._counted.discard(query)

    def anchors(self, query: PodQuery) -> list[Token]:
        """Tokens that cover the query, chosen to be shared by as few pods as possible."""
        if query.owner:
            return [(OWNER, query.owner)]
        scopes = [[(NAMESPACE, name) for name in scope.names] for scope in query.scopes if scope.selector is None]
        return [
            token
            for selector in query.selectors
            for token in min([*anchor_choices(selector), *scopes, [ANY]], key=self._popularity)
        ]

    def _popularity(self, tokens: list[Token]) -> int:
        return sum(len(self._postings.get(token)) for token in tokens)

    def _fitted(self, query: PodQuery, counts: Counts) -> Counts:
        if len(counts) < self._table.size:
            counts = self._counts[query] = np.pad(counts, (0, self._table.size - len(counts)))
        return counts

    def _count(self, pod: PodInfo, tokens: list[Token], row: int, step: int) -> None:
        for query in self._counted.candidates(tokens):
            if self.matches(query, pod):
                self._fitted(query, self._counts[query])[row] += step
        self._repelling.count(pod.rules.anti_affinity, row, step)
        self._influencing.count(pod.rules.influence, row, step)
