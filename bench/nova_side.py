"""Real Nova's default filters and weighers, timed. Runs in Nova's environment, and answers each line with seconds.

Placement, the database and RPC are left out, all in Nova's favour.
"""

import gc
import json
import sys
import time
from typing import Any

# First: it prepares Nova for import.
from tests.conformance import nova_side as nova

_DECISIONS = 5


def _host(number: int, instances: int) -> dict[str, Any]:
    guest = {"vcpus": 1, "ram_mb": 256 * (1 + number % 7), "disk_gb": 1, "extra_specs": {}, "building": False}
    return {
        "name": f"node-{number:05}",
        "ip": "10.0.0.1",
        "alive": True,
        "disabled": False,
        "vcpus": 64,
        "ram_mb": 256 * 1024,
        "disk_gb": 900,
        "hypervisor_type": "qemu",
        "hypervisor_version": 8_000_000,
        "arch": "x86_64",
        "vm_modes": ["hvm"],
        "cpu_info": {},
        "stats": {},
        "failed_builds": 0,
        "numa": [],
        "pci": {},
        "instances": [{**guest, "name": f"{number}-{n}", "member": number < 2 and n == 0} for n in range(instances)],
    }


def main(nodes: int, instances: int) -> None:
    request = {"vcpus": 1, "ram_mb": 384, "disk_gb": 1, "extra_specs": {}, "tenant": "default", "hints": {}}
    request |= {"group": {"policy": "anti-affinity"}, "image": nova.identity("image"), "image_properties": {}}
    hosts = [_host(number, instances) for number in range(nodes)]
    ratios = {"cpu_allocation_ratio": 1.0, "ram_allocation_ratio": 1.0}
    case = {"hosts": hosts, "aggregates": [], "config": ratios, "request": request}
    states = [nova.host_state(host, case) for host in hosts]
    for host, state in zip(hosts, states, strict=True):
        for guest in host["instances"]:
            state.instances[nova.identity(guest["name"])] = None
            state.num_instances += 1
            state.vcpus_used += guest["vcpus"]
            state.free_ram_mb -= guest["ram_mb"]
    spec = nova.request_spec(case, {guest["name"] for host in hosts for guest in host["instances"]})
    # Nothing reports a heartbeat here.
    nova.CONF.set_override("service_down_time", 86400)
    filters = [nova.FILTERS[name] for name in nova.CONF.filter_scheduler.enabled_filters]
    weighers = [weigher() for weigher in nova.weights.all_weighers()]
    handler = nova.filters.HostFilterHandler()
    gc.freeze()
    for _ in sys.stdin:
        seconds = []
        for _ in range(_DECISIONS):
            started = time.perf_counter()
            ranked = nova.HANDLER.get_weighed_objects(
                weighers, handler.get_filtered_objects(filters, states, spec), spec
            )
            seconds.append(time.perf_counter() - started)
            if len(ranked) != nodes - 2:
                sys.exit(f"Nova passed {len(ranked)} of {nodes} hosts, and two hold a member")
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
