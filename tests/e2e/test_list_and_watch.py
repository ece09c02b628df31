"""The Reflector against the real API server, through a proxy that can fail."""

import asyncio
import threading
from contextlib import suppress

import pytest

from stowage.api import kinds
from stowage.errors import StowageError
from stowage.kube import Reflector, connect
from tests.e2e.harness import node, wait_for, wait_until_equal
from tests.e2e.harness.nesting import nested_deeply
from tests.e2e.harness.proxy import Proxy


class Follower:
    """Follows the nodes in a thread of its own. `seen` is name -> uid, and `log` is every report."""

    def __init__(self, kubeconfig):
        self.seen, self.log, self.reflector = {}, [], None
        self._kubeconfig = str(kubeconfig)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()))

    async def _run(self):
        self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        with suppress(asyncio.CancelledError):
            async with connect(self._kubeconfig) as client:
                self._client = client
                self.reflector = Reflector(client, kinds.NODE, self._set, self._delete, page_size=2, watch_seconds=1)
                await self.reflector.run()

    def _set(self, obj):
        if obj.metadata.name == "bad":
            raise StowageError("this one is bad")
        self.seen[obj.metadata.name] = obj.metadata.uid
        self.log.append(("set", obj.metadata.name))

    def _delete(self, meta):
        self.log.append(("delete", meta.name, self.seen.pop(meta.name, None) == meta.uid))

    def start(self):
        self._thread.start()
        wait_for(lambda: self.reflector and self.reflector.synced.is_set(), "the first list")

    def catch_up(self, version=""):
        asyncio.run_coroutine_threadsafe(self.reflector.catch_up(version), self._loop).result(60)

    def fill_pool(self, connections):
        async def fill():
            await asyncio.gather(*(self._client.request("GET", "/version") for _ in range(connections)))

        asyncio.run_coroutine_threadsafe(fill(), self._loop).result(60)

    def stop(self):
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()


@pytest.fixture
def proxy(cluster):
    proxy = Proxy(cluster.sandbox.server)
    yield proxy
    proxy.close()


@pytest.fixture
def follower(cluster, proxy):
    cluster.create(*map(node, "abcde"))
    follower = Follower(cluster.sandbox.write_kubeconfig("follower", cluster.sandbox.token, server=proxy.url))
    follower.start()
    yield follower
    follower.stop()


def stored(cluster):
    return {each["metadata"]["name"]: each["metadata"]["uid"] for each in cluster.api.items("Node")}


def test_a_list_of_several_pages_is_whole(cluster, follower):
    assert follower.seen == stored(cluster)


def test_a_bad_object_stops_no_other(cluster, follower):
    cluster.create(node("bad"), node("good"))
    wait_for(lambda: "good" in follower.seen, "the next node")
    assert "bad" not in follower.seen


def test_a_deeply_nested_object_stops_neither_a_watch_nor_a_list(cluster, follower):
    with nested_deeply(cluster, "/api/v1/nodes/a", "node"):
        cluster.create(node("after"))
        wait_for(lambda: "after" in follower.seen, "the next node")
        assert follower.reflector.lists == 1
        follower.catch_up("9" * 18)
        assert follower.reflector.lists == 2


def test_a_dropped_connection_resumes_without_a_list(cluster, proxy, follower):
    proxy.cut()
    wait_for(lambda: follower.reflector.behind_since, "the loss to be noticed")
    cluster.api.delete("Node", "a")
    proxy.restore()
    wait_until_equal(lambda: follower.seen, stored(cluster))
    assert (follower.reflector.lists, follower.reflector.behind_since) == (1, None)


def test_a_silent_connection_is_given_up_with_the_idle_ones(cluster, proxy, follower):
    follower.fill_pool(50)
    proxy.mute()
    cluster.create(node("late"))
    wait_until_equal(lambda: follower.seen, stored(cluster))


def test_catching_up_does_not_trust_a_quiet_watch(cluster, proxy, follower):
    proxy.mute()
    cluster.create(node("late"))
    follower.catch_up()
    assert follower.seen == stored(cluster)


def test_after_a_410_the_deletions_that_were_missed_are_reported(cluster, proxy, follower):
    proxy.cut()
    cluster.api.delete("Node", "a")
    cluster.api.delete("Node", "b")
    cluster.create(node("b"))
    # A restarted API server has no history to resume from.
    cluster.sandbox["apiserver"].kill()
    cluster.sandbox["apiserver"].start()
    follower.log.clear()
    proxy.restore()
    wait_until_equal(lambda: follower.seen, stored(cluster))
    assert follower.log == [("delete", "b", True), ("set", "b"), ("delete", "a", True)]
    assert follower.reflector.lists == 2
