"""Plans that move the pods of a real Deployment and StatefulSet, while the operator and the extender are killed."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random

from chaos.checker import MOVED_BY_PLANS, State
from chaos.checker.moves import ENDED
from chaos.checker.resources import is_allowed
from chaos.faults import Faults
from chaos.history import current_version, state_at
from chaos.scene import RACK, manifest, rule
from chaos.workload import App
from stowage_cli.sandbox import ApiError, Client, Object

_NAMESPACE = "lab"
_SIZE = 3
# One more than the pods, so that the first moves twice.
_STEPS = _SIZE + 1
_APPS = {
    kind: App(
        kind.lower(),
        _NAMESPACE,
        _SIZE,
        cpu="250m",
        group={"policy": "anti-affinity", "topologyKey": RACK},
        labels={MOVED_BY_PLANS: "yes"},
        # Nothing may take their room, or evict them but a plan.
        spec={"priorityClassName": "urgent"},
        min_available=_SIZE - 1,
    )
    for kind in ("Deployment", "StatefulSet")
}


def workloads() -> list[Object]:
    objects = []
    for kind, app in _APPS.items():
        pod = app.pod(0)
        template = {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}
        spec = {"replicas": _SIZE, "selector": {"matchLabels": {"app": app.name}}, "template": template}
        spec |= {"serviceName": app.name} if kind == "StatefulSet" else {}
        objects += [*app.server_groups(), *app.budgets(), manifest("apps/v1", kind, app.name, _NAMESPACE, spec=spec)]
    return objects


class Plans:
    def __init__(self, api: Client, faults: Faults, random: Random, patience: float) -> None:
        self._api, self._faults, self._random, self._patience = api, faults, random, patience
        self._count = 0

    def begin(self, create: Callable[[Object], None]) -> None:
        """Start a plan, and kill each program while a move is under way. The rest of it runs through the churn."""
        self._count += 1
        self._until(
            lambda: len(self._api.items("Pod", labels=MOVED_BY_PLANS, fields="status.phase=Running")) == 2 * _SIZE
        )
        steps = self._steps(state_at(self._api, current_version(self._api)))
        create(rule("MovePlan", f"plan-{self._count}", goal="move", steps=steps))
        for step, program in enumerate(self._random.sample(["operator", "extender"], 2)):
            self._until(partial(self._has_reached, step))
            time.sleep(self._random.random() * 0.15)
            self._faults.kill(program)

    def finish(self) -> None:
        """One that does not end is for the checker to judge."""
        self._until(lambda: self._has_reached(_STEPS))

    def _has_reached(self, step: int) -> bool:
        status = self._api.get("MovePlan", f"plan-{self._count}").get("status", {})
        moving = status.get("step", 0) >= step and bool(status.get("progress", {}).get("started"))
        return moving or status.get("phase") in ENDED

    def _steps(self, state: State) -> list[Object]:
        """Each moves one pod of each workload to a node that the checker allows."""
        pods = {
            app.name: [pod for pod in state.placed.values() if pod["metadata"]["labels"]["app"] == app.name]
            for app in _APPS.values()
        }
        return [
            {"moves": [self._move(state, each, step % len(each)) for each in pods.values()]} for step in range(_STEPS)
        ]

    def _move(self, state: State, pods: list[Object], index: int) -> Object:
        pod, nodes = pods[index], state.all("Node")
        meta, source = pod["metadata"], pod["spec"]["nodeName"]
        state.apply(pod, deleted=True)
        names = (
            each["metadata"]["name"] for each in self._random.sample(nodes, len(nodes)) if is_allowed(state, pod, each)
        )
        target = next(name for name in names if name != source)
        pods[index] = pod | {"spec": pod["spec"] | {"nodeName": target}}
        state.apply(pods[index])
        return {"namespace": _NAMESPACE, "pod": meta["name"], "uid": meta["uid"], "from": source, "to": target}

    def _until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            self._faults.revive()
            with suppress(ApiError):
                if condition():
                    return
            time.sleep(0.03)
