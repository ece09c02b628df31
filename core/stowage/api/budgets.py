"""PodDisruptionBudget, as `policy/v1` has it."""

import msgspec

from stowage.api.objects import Condition, LabelSelector, Object, Wire


class BudgetSpec(Wire):
    selector: LabelSelector | None = None
    # A number of pods, or a percentage such as "25%".
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class BudgetStatus(Wire):
    observed_generation: int = 0
    expected_pods: int = 0
    desired_healthy: int = 0
    current_healthy: int = 0
    disruptions_allowed: int = 0
    conditions: tuple[Condition, ...] = ()


class PodDisruptionBudget(Object):
    spec: BudgetSpec = msgspec.field(default_factory=BudgetSpec)
    status: BudgetStatus = msgspec.field(default_factory=BudgetStatus)

    def __str__(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"
