"""Seeded random volumes, claims and the pods that mount them."""

from tests.e2e.differential.random_cluster import NODES, RandomCluster
from tests.e2e.differential.recorder import SCHEDULER
from tests.e2e.harness import node, pod
from tests.storage import HOST, ZONE, bound, claim, ephemeral, mounting, storage_class, volume

OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
LABELS = {ZONE: ["a", "b", "c"], REGION: ["east", "west"], "rack": ["r1", "r2"]}
SIZES = [1, 5, 10]
MODES = ["ReadWriteOnce", "ReadWriteMany"]
CLASSES = [
    storage_class("disks"),
    storage_class("pool"),
    storage_class("zonal", "example.com/zonal", allowed={ZONE: ["a", "b"], "rack": ["r1"]}),
    storage_class("anywhere", "example.com/anywhere"),
    storage_class("prompt", "example.com/prompt", waits=False),
]


class RandomVolumes(RandomCluster):
    def storage(self):
        """Everything but the pods to place. `self.claims` then has the names that they may mount."""
        nodes = [node(name, labels=self.node_labels()) for name in NODES]
        free = [self.free(f"disk-{n}", "disks", on=self.choice(NODES)) for n in range(30)]
        for n in range(8):
            free.append(self.free(f"pool-{n}", self.choice(["pool", "pool", "zonal"]), terms=self.terms()))
            free.append(self.free(f"spare-{n}", self.choice(["pool", "zonal"]), on=self.choice(NODES)))
        pairs = [each for n in range(25) for each in bound(f"bound-{n}", labels=self.zones(), terms=self.terms())]
        pairs += [each for n in range(3) for each in bound(f"single-{n}", modes=["ReadWriteOncePod"])]
        for each in pairs:
            # The controller completes the binding. A claim that said so already would be taken for lost.
            each["metadata"].pop("annotations", None)
        unbound = [claim(f"unbound-{n}", **self.wish()) for n in range(40)]
        for n in range(3):
            selected = {"volume.kubernetes.io/selected-node": self.choice(NODES)}
            unbound.append(claim(f"selected-{n}", self.choice(["zonal", "anywhere"]), size=99, annotations=selected))
        unbound += [claim("prompt", "prompt"), claim("classless", ""), claim("misnamed", "nothing")]
        lost = bound("lost")[1]
        made = [*pairs[::2], *unbound, lost, *pairs[1::2]]
        self.claims = ["missing", *(each["metadata"]["name"] for each in made if each["kind"].endswith("Claim"))]
        user = pod("user", nodeName=NODES[0], volumes=mounting("single-0", "bound-0"))
        return [*nodes, *CLASSES, *free, *made, user]

    def mounter(self, name):
        volumes = mounting(*self.sample(self.claims, self.choice([1, 1, 2, 3])))
        if self.chance(0.1):
            volumes.append(ephemeral("scratch", **self.wish()))
        return pod(name, schedulerName=SCHEDULER, volumes=volumes)

    def node_labels(self):
        if self.chance(0.15):
            return {}
        return self.labels(LABELS) | ({OLD_ZONE: self.choice(LABELS[ZONE])} if self.chance(0.2) else {})

    def free(self, name, storage_class, **where):
        # No two are of one size: kube-scheduler breaks a tie by the order of a Go map.
        size = round(self.choice(SIZES) + self.random(), 6)
        modes = MODES if self.chance(0.6) else MODES[:1]
        labels = {"speed": self.choice(["fast", "slow"])}
        mode = "Block" if self.chance(0.15) else "Filesystem"
        return volume(name, storage_class, size=size, labels=labels, accessModes=modes, volumeMode=mode, **where)

    def wish(self):
        return {
            "storage_class": self.choice(["disks", "disks", "disks", "pool", "pool", "zonal", "anywhere"]),
            "size": self.choice(SIZES),
            "accessModes": [MODES[self.chance(0.2)]],
            "volumeMode": "Block" if self.chance(0.1) else "Filesystem",
            **({"selector": {"matchLabels": {"speed": "fast"}}} if self.chance(0.2) else {}),
        }

    def terms(self):
        if self.chance(0.3):
            return None
        if self.chance(0.1):
            return [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [self.choice(NODES)]}]}]
        return self.some(lambda: {"matchExpressions": self.some(lambda: self.expression(LABELS | {HOST: NODES}))})

    def zones(self):
        values = {ZONE: ["a", "b", "a__c", "a____b"], OLD_ZONE: ["a", "b__c"], REGION: ["east"]}
        return {key: self.choice(choices) for key, choices in values.items() if self.chance(0.25)}
