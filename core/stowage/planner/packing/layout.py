"""Where the model's pods are, with hosts allowed to be too full for a while."""

import numpy as np

from stowage.cluster import Floats, Ints, Mask
from stowage.planner.packing.model import Model

# Sums of the model's fractions are not exact.
_SLACK = 1e-9
# Costs are in moves. This is what an overflow of a mean pod's size costs, before a host's weight has grown.
_OVERFLOW = 4.0
_SIBLING = 1.0
_PARTNERS = 512
_GROWTH = 1.5


class Layout:
    def __init__(self, model: Model, seed: int) -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        self.at, self.free, self.places = model.home.copy(), model.free + _SLACK, model.places.copy()
        self.open = model.usable.copy()
        self.open[model.home] = True
        # Each pod that has been put somewhere, and where it was.
        self.log: list[tuple[int, int]] = []
        self._unit = _OVERFLOW / model.size.mean(axis=1).max()
        self._weights = np.full(len(self.open), self._unit)

    @property
    def moves(self) -> int:
        return int(np.count_nonzero(self.at != self.model.home))

    def on(self, host: int) -> Ints:
        return np.flatnonzero(self.at == host)

    def put(self, pod: int, host: int) -> None:
        self.log.append((pod, self.at.item(pod)))
        self._put(pod, host)

    def undo(self, length: int) -> None:
        while len(self.log) > length:
            self._put(*self.log.pop())

    def overfull(self) -> Ints:
        return np.flatnonzero((self.free < 0).any(axis=0))

    def close(self, host: int, reluctance: Floats) -> bool:
        """Put the host's pods where they overflow least. `reluctance` is a cost for each target."""
        model, hosts = self.model, np.arange(len(self.open))
        self.open[host] = False
        self._weights[:] = self._unit
        pods = self.on(host)
        for pod in pods[np.argsort(-model.size[:, pods].sum(axis=0), kind="stable")].tolist():
            left = self.free - model.size[:, pod, None]
            costs = self._unit * (np.minimum(self.free, 0) - np.minimum(left, 0)).sum(axis=0) + reluctance
            costs += self._arrival(np.array([[pod]]), hosts[None, :])[0]
            if not np.isfinite(costs[target := int(costs.argmin())]):
                return False
            self.put(pod, target)
        return True

    def relieve(self, host: int) -> None:
        """Make the best move or swap that takes a pod off an overfull host. If none pays, it matters more next time."""
        model, pods = self.model, self.on(host)
        # A move is a swap with nothing.
        hosts = (self.open & (self.free > 0).all(axis=0)).nonzero()[0]
        if len(hosts) > _PARTNERS:
            hosts = self.random.choice(hosts, _PARTNERS)
        partners = self._partners(host)
        others = np.concatenate([self.at[partners], hosts])
        theirs = np.concatenate([model.size[:, partners], np.zeros((len(model.size), len(hosts)))], axis=1)
        here, there = np.zeros((2, len(pods), len(others)), np.float32)
        for size, their, free in zip(model.size, theirs, self.free, strict=True):
            change = size[pods, None] - their
            if free[host] < their.max(initial=0):
                here -= np.minimum(free[host] + change, 0) - min(free[host], 0)
            if (left := free[others]).min(initial=np.inf) < size[pods].max():
                there -= np.minimum(left - change, 0) - np.minimum(left, 0)
        costs = here * self._weights[host] + there * self._weights[others]
        costs += self._arrival(pods[:, None], others[None, :])
        costs[:, : len(partners)] += self._arrival(partners[None, :], np.array([[host]]))
        costs[(here >= 0) | (others == host)] = np.inf
        if not costs.size or costs.min() >= 0:
            self._weights[host] *= _GROWTH
            return
        pod, other = np.unravel_index(costs.argmin(), costs.shape)
        self.put(pods.item(pod), others.item(other))
        if other < len(partners):
            self.put(partners.item(other), host)

    def send_home(self, pod: int) -> bool:
        """Undo the pod's move, if need be by swapping it with another pod that has moved, where that saves a move."""
        model, home, host = self.model, self.model.home.item(pod), self.at.item(pod)
        if home == host or not self.open[home]:
            return False
        size, one = model.size[:, pod], np.array([[pod]])
        if (self.free[:, home] >= size).all() and self._arrival(one, np.array([[home]])) < 0:
            self.put(pod, home)
            return True
        others = ((self.at == home) & (model.home != home)).nonzero()[0]
        change = size[:, None] - model.size[:, others]
        fits = ((self.free[:, home, None] >= change) & (self.free[:, host, None] >= -change)).all(axis=0)
        for other in others[fits].tolist():
            # Two of one set only trade places in it.
            shared = model.sets[:, pod] == model.sets[:, other]
            there = self._arrival(np.array([[other]]), np.array([[host]]), shared)
            if there + self._arrival(one, np.array([[home]]), shared) < 0:
                self.put(other, host)
                self.put(pod, home)
                return True
        return False

    def _partners(self, host: int) -> Ints:
        """Some pods of other hosts. Half have moved already, since moving those again costs nothing."""
        moved = (self.at != self.model.home).nonzero()[0]
        if len(self.at) <= 2 * _PARTNERS:
            return np.flatnonzero(self.at != host)
        some = moved[self.random.integers(len(moved), size=_PARTNERS // 2)] if len(moved) else moved
        return np.concatenate([some, self.random.integers(len(self.at), size=_PARTNERS // 2)])

    def _arrival(self, pods: Ints, hosts: Ints, ignored: Mask | None = None) -> Floats:
        """The cost of putting pods on hosts, room aside: infinite where a rule forbids it. The arrays broadcast."""
        model, at, home = self.model, self.at[pods], self.model.home[pods]
        goes_home = home == hosts
        passes = (model.masks[model.allowed[pods], hosts] | goes_home) & self.open[hosts]
        costs: Floats = (at == home) - goes_home.astype(np.float64)
        for number, sets in enumerate(model.sets[:, pods]):
            if ignored is not None and ignored[number]:
                continue
            places = self.places[sets, hosts]
            if len(model.domains) > 1:
                topology = model.topology[sets]
                places = places + (model.domains[topology, hosts] == model.domains[topology, at])
            if number < len(model.sets) - 1:
                passes &= places > 0
            else:
                costs += _SIBLING * (sets > 0) * (self.places[sets, at] + 1 - places)
        return np.where(passes, costs, np.inf)

    def _put(self, pod: int, host: int) -> None:
        model, source = self.model, self.at.item(pod)
        self.at[pod] = host
        self.free[:, source] += model.size[:, pod]
        self.free[:, host] -= model.size[:, pod]
        for number in filter(None, model.sets[:, pod].tolist()):
            if topology := model.topology.item(number):
                domains = model.domains[topology]
                self.places[number] += domains == domains[source]
                self.places[number] -= domains == domains[host]
            else:
                self.places[number, source] += 1
                self.places[number, host] -= 1
