"""What a pod belongs to, as users know it."""

from stowage.api.objects import Pod

TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"


def workload_of(pod: Pod) -> tuple[str, str]:
    """The workload's kind and name. A bare pod is its own."""
    owner = pod.metadata.controller
    if owner is None:
        return "Pod", pod.metadata.name
    deployment, _, revision = owner.name.rpartition("-")
    if owner.kind == "ReplicaSet" and revision == pod.metadata.labels.get(TEMPLATE_HASH):
        return "Deployment", deployment
    return owner.kind, owner.name


def are_revisions(a: Pod, b: Pod) -> bool:
    """Whether two pods of a namespace come from different revisions of one workload's template."""
    first, second = a.metadata.labels, b.metadata.labels
    differ = first.get(TEMPLATE_HASH) != second.get(TEMPLATE_HASH) or first.get(REVISION_HASH) != second.get(
        REVISION_HASH
    )
    return differ and workload_of(a) == workload_of(b)
