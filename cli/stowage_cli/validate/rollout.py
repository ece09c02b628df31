"""Finds rolling updates that deadlock: a new pod waits for an old one's place, and no old one may leave first."""

from collections.abc import Iterator
from typing import NamedTuple

from stowage.api import keys
from stowage.api.affinity import pod_rules
from stowage.api.objects import Pod
from stowage.cluster import Cluster, Group
from stowage.engine import Engine
from stowage_cli.inputs.problems import Field
from stowage_cli.inputs.workloads import TEMPLATE_HASH
from stowage_cli.validate.syntax import Problems


class _Rule(NamedTuple):
    name: str
    topology_key: str
    per_domain: int
    native: bool


def check_rollout(spec: Field, pod: Pod, groups: list[Group], cluster: Cluster) -> Problems:
    """Check a Deployment's `spec`, given one of its pods."""
    replicas = spec.at("replicas").number
    replicas = 1 if replicas is None else replicas
    if not 0 < replicas < 2**31 or spec.at("strategy", "type").text == "Recreate" or _may_lose_a_pod(spec, replicas):
        return
    for rule in _rules_between_revisions(pod, groups):
        key = rule.topology_key
        domains = _domains(rule, pod, cluster)
        if replicas < (len(domains) * rule.per_domain if domains else max(2, rule.per_domain)):
            continue
        places = "hosts" if key == keys.HOSTNAME else f"values of {key}"
        when = (
            f"since its replicas fill all {len(domains)} {places}" if domains else f"if its replicas fill all {places}"
        )
        message = (
            f"a rolling update will deadlock {when}: {rule.name} keeps a new pod out until an old one leaves, "
            "and maxUnavailable comes to 0"
        )
        fix = (
            f"Add matchLabelKeys: [{TEMPLATE_HASH}] to {'the term' if rule.native else 'the ServerGroup'}, "
            "or set strategy.rollingUpdate to {maxSurge: 0, maxUnavailable: 1}."
        )
        where = spec.at("strategy") if spec.at("strategy").given else spec.at("replicas")
        yield where.warning("rollout-deadlock", message, fix)


def _may_lose_a_pod(spec: Field, replicas: int) -> bool:
    """Whether an old pod may leave first. Surge rounds up, unavailability down, and both at 0 allow one."""

    def hundredths(name: str) -> int:
        amount = spec.at("strategy", "rollingUpdate", name)
        if amount.number is not None:
            return 100 * amount.number
        percent = amount.text.removesuffix("%")
        return replicas * (int(percent) if percent.isdecimal() and len(percent) < 10 else 25)

    return hundredths("maxUnavailable") >= 100 or hundredths("maxSurge") == 0


def _rules_between_revisions(pod: Pod, groups: list[Group]) -> Iterator[_Rule]:
    meta = pod.metadata
    for group in groups:
        one_member = group.spec.member_key in meta.labels
        if group.spec.policy == "anti-affinity" and TEMPLATE_HASH not in group.spec.match_label_keys and not one_member:
            yield _Rule(f"ServerGroup {group.name}", group.spec.topology_key, group.spec.max_per_domain, False)
    rules = pod_rules(pod.spec, meta.namespace)
    side = pod.spec.affinity.pod_anti_affinity if pod.spec.affinity and not rules.error else None
    for term, written in zip(rules.anti_affinity, side.required if side else (), strict=False):
        in_scope = term.scope.matches(meta.namespace, {keys.NAMESPACE_NAME: meta.namespace})
        if in_scope and term.selector.matches(meta.labels) and TEMPLATE_HASH not in written.match_label_keys:
            yield _Rule("its podAntiAffinity", term.topology_key, 1, True)


def _domains(rule: _Rule, pod: Pod, cluster: Cluster) -> set[str]:
    """The rule's topology domains that the filters leave open to the pod."""
    verdict, key = Engine(cluster).check(pod), rule.topology_key
    fixed = [step for step in verdict.steps if not step.cleared_by and not verdict.error]
    hosts = (host for host in cluster.hosts if all(step.passes[host.row] for step in fixed))
    found = ((host.labels.get(key) if rule.native else None) or host.domain(key) for host in hosts)
    return {domain for domain in found if domain is not None}
