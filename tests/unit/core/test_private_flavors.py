import pytest

from stowage.api import keys
from tests.builders import engine, flavor, node, pod


@pytest.mark.parametrize(("namespaces", "admitted"), [(None, {"bank", "shop"}), (["bank"], {"bank"}), ([], set())])
def test_a_flavor_is_open_only_to_its_namespaces(namespaces, admitted):
    world = engine(node("a"), flavor("gold", namespaces=namespaces))
    for name in ("bank", "shop"):
        placement = world.place(pod(namespace=name, annotations={keys.FLAVOR: "gold"}))
        closed = f"Stowage: Flavor 'gold' is private, and closed to namespace {name}"
        assert (placement.node, placement.reason) == (("a", "") if name in admitted else (None, closed))
