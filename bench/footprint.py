"""Memory and time to ready on the largest cluster, one program at a time."""

from functools import partial

from bench.processes import cpu_seconds, memory_mib, seconds_to_ready, wait_until
from bench.run import Run
from bench.samples import Samples, require
from bench.site import Site
from bench.throughput import STOCK, configuration
from stowage_cli.sandbox import Component


def _check_cache(site: Site, scheduler: Component) -> None:
    def cached() -> float:
        # The metric was renamed in 1.33.
        names = ("scheduler_cache_size", "scheduler_scheduler_cache_size")
        return max(site.metric(scheduler, name, type="pods") for name in names)

    # It is updated once a second.
    wait_until(lambda: cached() == site.pods, "the scheduler to report every pod")


def measure(run: Run) -> Samples:
    scale, site, samples = run.scale, run.site(run.scale.most_pods), Samples()
    box = site.box
    for _ in range(scale.rounds):
        for start in (
            partial(box.start_scheduler, configuration(STOCK, None)),
            partial(box.start_extender, None),
        ):
            site.wait_quiet()
            served, program = cpu_seconds(box["apiserver"]), start(wait=False)
            samples.add(f"{program.name}/ready s", seconds_to_ready(program))
            samples.add(f"{program.name}/own CPU s", cpu_seconds(program))
            samples.add(f"{program.name}/API server CPU s", cpu_seconds(box["apiserver"]) - served)
            site.wait_quiet()
            samples.add(f"{program.name}/peak MiB", memory_mib(program, peak=True))
            samples.add(f"{program.name}/settled MiB", memory_mib(program))
            if program.name == "extender":
                synced = f"{scale.nodes} nodes and {scale.most_pods} pods"
                require(synced in program.log(last=20), f"the extender was ready without {synced}")
            else:
                _check_cache(site, program)
            box.remove(program.name)
    operator = box.start_operator(wait=False)
    samples.add("operator/ready s", seconds_to_ready(operator))
    site.wait_quiet()
    samples.add("operator/peak MiB", memory_mib(operator, peak=True))
    box.remove("operator")
    return samples
