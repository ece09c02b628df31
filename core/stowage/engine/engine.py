"""One pod in, one decision out."""

import logging
from dataclasses import dataclass, field

from stowage.api.claim import FORMAT_VERSION, Claim, ClaimedSize, Hold
from stowage.api.objects import Pod
from stowage.cluster import Cluster, Host, Mask, PodInfo
from stowage.engine.chain import Chain
from stowage.engine.holds import new_hold
from stowage.engine.lookahead import Lookahead
from stowage.engine.own_rules import InitialSize, Stowage
from stowage.engine.ranking import Ranker, Ranking
from stowage.engine.verdict import Verdict
from stowage.filters.base import Check, Detail, Filter, Request, RequestError

log = logging.getLogger(__name__)

UNKNOWN_NODE = "Stowage: the node is not known yet, or has been deleted"


@dataclass(frozen=True, slots=True)
class Decision:
    cluster: Cluster
    # None if the pod could not be parsed.
    request: Request | None
    verdict: Verdict
    ranking: Ranking

    def feasible_names(self) -> list[str]:
        """Best first."""
        return [self.cluster.hosts.names[row] for row in self.ranking.ordered().tolist()]


@dataclass(frozen=True, slots=True)
class Placement:
    """A node and the claim on it, or the reason why there is none."""

    node: str | None
    reason: str = ""
    claim: Claim | None = None
    # Set when no host passed.
    verdict: Verdict | None = field(default=None, compare=False)


class Engine:
    """Nothing here awaits, so a check and the reservation that follows it are one step."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._chain = Chain(cluster)
        self._ranker = Ranker(cluster)
        self._lookahead = Lookahead(cluster, self._chain, self._ranker)
        # The last decision, and the cluster's revision at the time.
        self._last: tuple[Request, Mask, int] | None = None

    @property
    def filters(self) -> list[Filter]:
        return self._chain.filters

    def decide(self, pod: Pod, offered: Mask | None = None, final: bool = False) -> Decision:
        """Filter and rank the hosts that kube-scheduler `offered`, or else every host with its own filters modelled.

        A pod never conflicts with itself, so this also works for one that is reserved or running. `final`
        says that the best host will be taken as it is.
        """
        with self.cluster.snapshot(without=[pod.metadata.uid]):
            request, verdict, _ = self._judge(pod, offered)
            # A look-ahead and held room also depend on the pending pods and the time, which the revision leaves out.
            if request and not self.cluster.pods.holders and not any(each.spec.initial_size for each in request.groups):
                self._last = request, verdict.feasible, self.cluster.revision
            return Decision(self.cluster, request, verdict, self._ranker.rank(request, verdict.feasible, final))

    def check(self, pod: Pod, offered: Mask | None = None) -> Verdict:
        """The hard rules alone."""
        with self.cluster.snapshot(without=[pod.metadata.uid]):
            return self._judge(pod, offered, waive=True)[1]

    def rank(self, pod: Pod, hosts: Mask) -> Ranking:
        """Rank hosts without filtering them."""
        with self.cluster.snapshot(without=[pod.metadata.uid]):
            try:
                request = Request.of(pod, self.cluster)
            except RequestError:
                request = None
            return self._ranker.rank(request, hosts & self.cluster.hosts.live)

    def reserve(self, pod: Pod, node: str) -> Placement:
        """Check that the pod may go on the node now and, if so, count it there in place of any earlier reservation."""
        cluster, host = self.cluster, self.cluster.hosts.get(node)
        if host is None:
            return Placement(None, UNKNOWN_NODE)
        earlier = cluster.pods.by_uid.get(pod.metadata.uid)
        with cluster.snapshot(without=[pod.metadata.uid]):
            request = self._just_passed(pod, host)
            holds: tuple[Hold, ...] = ()
            if request is None:
                # Reserved here before, it has had its look-ahead: its volume and siblings may have followed it since.
                kept = earlier.claim.holds if earlier and earlier.claim and earlier.node == node else ()
                request, verdict, holds = self._judge(pod, cluster.hosts.mask_of([host.row]), waive=True, plan=not kept)
                if (step := verdict.refusal(host.row)) or request is None:
                    return Placement(None, (step or verdict.steps[0]).message)
                holds = holds or tuple(new_hold(each.group, each.slots, cluster) for each in kept)
            placement = self._claim(request, host, holds)
        if placement.claim:
            cluster.reserve(request.info.on(node, placement.claim))
        return placement

    def place(self, pod: Pod) -> Placement:
        """Decide, and reserve the best host: what the scheduler and the extender do together."""
        decision = self.decide(pod, final=True)
        if not len(decision.ranking.rows):
            return Placement(None, decision.verdict.summary(), verdict=decision.verdict)
        return self.reserve(pod, self.cluster.hosts.names[decision.ranking.shortlist(1)[0]])

    def attracts(self, request: Request, other: PodInfo) -> bool:
        """Whether some rule wants the pod near the other one."""
        return any(each.attracts(request, self.cluster, other) for each in self.filters)

    def _just_passed(self, pod: Pod, host: Host) -> Request | None:
        """The pod's request, if the last decision passed it on this host and nothing has changed since."""
        if self._last is None:
            return None
        request, feasible, revision = self._last
        return request if request.pod is pod and revision == self.cluster.revision and feasible[host.row] else None

    def _judge(
        self, pod: Pod, offered: Mask | None, waive: bool = False, plan: bool = True
    ) -> tuple[Request | None, Verdict, tuple[Hold, ...]]:
        try:
            return self._filter(Request.of(pod, self.cluster), offered, waive, plan)
        except RequestError as error:
            reason = str(error)
        # One pod must not take the extender down, least of all from a background task.
        except Exception as error:
            log.exception("cannot judge pod %s", pod)
            reason = f"judging the pod failed with {type(error).__name__}; see the extender's log"
        live = self.cluster.hosts.live
        return (
            None,
            Verdict.failed(live.copy() if offered is None else offered & live, Stowage(self.cluster.config), reason),
            (),
        )

    def _filter(
        self, request: Request, offered: Mask | None, waive: bool, plan: bool
    ) -> tuple[Request, Verdict, tuple[Hold, ...]]:
        groups = self._lookahead.starting(request) if plan else []
        # A host that the pod would rather avoid may be the only one where its group has room.
        verdict = self._chain.run(request, offered, waive or bool(groups))
        if not groups or not verdict.feasible.any():
            return request, verdict, ()
        found = self._lookahead.plan(request, groups, verdict.feasible)
        passes, blockers = ~verdict.feasible, (groups[0],)
        if found.row is None:
            reason, fix = found.reason, f"make room for the whole group, or lower the initialSize of {groups[0].name}"
        else:
            passes[found.row] = True
            reason, fix = f"server group {groups[0].name} starts on the best host that leaves room for the rest", ""
        verdict.apply(
            InitialSize(self.cluster.config), Check(passes, reason, lambda host: Detail(reason, fix, blockers, 0.5))
        )
        return request, verdict, found.holds

    def _claim(self, request: Request, host: Host, holds: tuple[Hold, ...]) -> Placement:
        pod = request.info
        flavor = pod.flavor if pod.flavor in self.cluster.flavors else ""
        claim = Claim(FORMAT_VERSION, pod.uid, host.name, ClaimedSize(*pod.size), flavor, holds=holds)
        for each in self.filters:
            if each.daemons or not pod.daemon:
                try:
                    claim = each.claim(request, self.cluster, host, claim)
                except Exception as error:
                    log.exception("%s failed to claim for pod %s", each.name, request.pod)
                    return Placement(None, f"{each.name}: the claim failed with {type(error).__name__}")
        return Placement(host.name, claim=claim)
