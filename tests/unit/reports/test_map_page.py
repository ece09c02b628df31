"""`map --html` in headless Chromium. STOWAGE_SCREENSHOT=docs/images/map.png renews the README's picture."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.e2e.harness import aggregate, group, node, pod
from tests.unit.reports.support import fleet, gpu_hosts, owned, stowage

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert found, "these tests need Chromium on PATH; on Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_map(browser, tmp_path):
    """Every page must run without an error, and ask for nothing but itself."""
    file, errors, requests = tmp_path / "map.html", [], set()
    page = browser.new_page(viewport={"width": 1280, "height": 700}, offline=True)
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def open_map(objects, flags=("--simulate",), command="map"):
        assert stowage(command, *flags, "--html", file, given=objects).exit_code == 0
        page.goto(file.as_uri())
        return page

    yield open_map
    page.close()
    assert errors == []
    assert requests == {file.as_uri()}


def shown(page, which=".host"):
    return page.locator(which).evaluate_all("hosts => hosts.map(host => host.dataset.name)")


def test_a_click_highlights_a_groups_hosts_and_a_reload_keeps_it(open_map):
    page = open_map(fleet(12))
    assert shown(page, ".host.broken") == ["node-01"]
    page.locator("#groups").get_by_text("shop/kafka").click()
    members = shown(page, ".host:has-text('shop/kafka')")
    assert len(members) == 4
    assert shown(page, ".host.member") == members
    expect(page.locator(".host:not(.member)").first).to_have_css("opacity", "0.45")
    if picture := os.environ.get("STOWAGE_SCREENSHOT"):
        page.screenshot(path=picture)
    page.reload()
    assert shown(page, ".host.member") == members
    page.keyboard.press("Escape")
    assert shown(page, ".host.member") == []


def test_filters_combine(open_map):
    page = open_map(fleet(12))
    page.get_by_label("Zone").select_option("eu-1c")
    assert shown(page) == ["node-09", "node-10", "node-11", "node-12"]
    page.locator("#aggregates").get_by_text("bank", exact=True).click()
    assert shown(page) == ["node-11", "node-12"]
    page.get_by_label("Filter hosts").fill("disk=ssd")
    assert shown(page) == ["node-11"]
    page.get_by_label("Filter hosts").fill("nothing")
    expect(page.get_by_text("No host matches.")).to_be_visible()


def test_a_thousand_hosts_are_tiles_until_a_filter_leaves_few(open_map):
    page = open_map(fleet(1000))
    expect(page.locator(".dense .host")).to_have_count(1000)
    assert page.locator("main").evaluate("main => main.scrollHeight < 2 * main.clientHeight")
    page.locator("[data-name=node-0001]").click()
    expect(page.locator("#details")).to_contain_text("shop/cache: cache-0, cache-1")
    page.get_by_label("Arrange by").select_option("rack")
    expect(page.locator("main h2")).to_have_count(40)
    page.get_by_label("Filter hosts").fill("rack=r1")
    expect(page.locator("#summary")).to_contain_text("25 of 1,000 hosts")
    expect(page.locator(".host").first).to_contain_text("node-0001")


def test_gpus_and_held_room_are_shown_and_a_dead_host_is_not_free(open_map):
    page = open_map([*gpu_hosts(), node("dead", cpu=64, ready=False)], flags=())
    expect(page.locator("main h2")).to_contain_text("3 hosts, 1 out of service · CPU 25% · RAM 0% · GPU 75% · vGPU 25%")
    expect(page.locator("[data-name=whole] .load").last).to_have_text("GPU1+2/4")
    assert shown(page, ".host:has(.held)") == ["whole"]
    assert shown(page, ".host:has(.unavailable)") == ["dead"]
    page.locator("[data-name=whole]").click()
    expect(page.locator("#details")).to_contain_text("default/urgent (preemptor)")


def test_users_text_stays_text(open_map):
    text = "</script><!-- <b id=stray>zoné $data ✓"
    page = open_map([node("a"), aggregate("odd", hosts=["a"], metadata={"note": text})])
    expect(page.locator("#aggregates")).to_contain_text(f"note={text}")
    expect(page.locator("#stray")).to_have_count(0)
    assert shown(page) == ["a"]


def test_a_plan_is_drawn_before_and_after(open_map):
    members = [owned(pod(f"db-{n}", nodeName="a", group="db", cpu=2)) for n in (0, 1)]
    page = open_map([node("a"), node("b"), group("db", "anti-affinity"), *members], ["repair"], "plan")

    expect(page.locator("#plan h2")).to_have_text("Repairs 1 violation.")
    assert shown(page) == ["a", "b", "a", "b"]
    assert shown(page, ".host.broken") == ["a"]
    assert page.locator(".chip.moved").all_inner_texts() == ["1 out", "1 in"]
    page.locator(".host").last.click()
    expect(page.locator("#details")).to_contain_text("a -> b")
